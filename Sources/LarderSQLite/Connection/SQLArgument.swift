import CLarderSQLite
import Foundation

/// A value for a statement's parameter.
enum SQLArgument {
    case null
    case integer(Int64)
    case real(Double)
    case text(String)
    case bytes([UInt8])
    case data(Data)

    static func count(_ count: Int) -> Self { .integer(Int64(count)) }

    /// Seconds since 2001, which is how `Date` counts, so that no deadline is rounded.
    static func date(_ date: Date?) -> Self { date.map { .real($0.timeIntervalSinceReferenceDate) } ?? .null }

    /// Binds the value without copying it, and calls `body` with SQLite's status.
    ///
    /// The pointer that SQLite keeps is only valid within `body`, so the statement must run and be reset there.
    func lend(to statement: OpaquePointer, at index: Int32, _ body: (Int32) throws -> Void) throws {
        func lendBlob(_ bytes: UnsafeRawBufferPointer) throws {
            // An empty buffer may have no address, which SQLite would take for NULL.
            guard !bytes.isEmpty else { return try body(sqlite3_bind_zeroblob(statement, index, 0)) }
            try body(sqlite3_bind_blob64(statement, index, bytes.baseAddress, UInt64(bytes.count), nil))
        }

        switch self {
        case .null: try body(sqlite3_bind_null(statement, index))
        case .integer(let integer): try body(sqlite3_bind_int64(statement, index, integer))
        case .real(let real): try body(sqlite3_bind_double(statement, index, real))
        case .text(let text):
            try text.withCString {
                try body(sqlite3_bind_text(statement, index, $0, Int32(clamping: text.utf8.count), nil))
            }
        case .bytes(let bytes): try bytes.withUnsafeBytes(lendBlob)
        case .data(let data): try data.withUnsafeBytes(lendBlob)
        }
    }
}
