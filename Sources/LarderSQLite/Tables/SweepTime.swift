import CLarderSQLite
import Foundation
import Larder

/// What the column `expires_at` holds: a time by which the entry has expired. The metadata has the deadline itself.
///
/// The two only differ after a rewrite. Moving a row in the index of deadlines costs a commit two more pages, which is as
/// much again as the write. So a rewrite that puts the deadline off goes a little further, and the next ones move nothing.
enum SweepTime {
    /// How much later than the deadline it can be. An entry gets a sixtieth of its lifetime, up to this.
    static let mostSlack: TimeInterval = 60

    /// The time for an entry that is rewritten with `deadline`. It is the `old` one if that will do.
    static func afterRewrite(_ old: Date?, deadline: Date?, at now: Date) -> Date? {
        guard let old, let deadline else { return deadline }
        let latest = deadline + min(max(deadline.timeIntervalSince(now) / 60, 0), mostSlack)
        return old < deadline ? latest : old <= latest ? old : deadline
    }

    /// Defines `deadline(expires_at, metadata)` in SQL. Where the metadata is damaged, the column stands.
    static func defineDeadline(on connection: OpaquePointer) -> Int32 {
        sqlite3_create_function_v2(
            connection, "deadline", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nil,
            { call, _, arguments in
                guard let arguments, sqlite3_value_type(arguments[0]) != SQLITE_NULL else { return }
                // SQLite's own memory, which lasts for this call.
                let start = sqlite3_value_blob(arguments[1])
                let bytes = UnsafeRawBufferPointer(start: start, count: Int(sqlite3_value_bytes(arguments[1])))
                let deadline = (try? EntryMetadata(bytes: bytes))?.expiresAt?.timeIntervalSinceReferenceDate
                sqlite3_result_double(call, deadline ?? sqlite3_value_double(arguments[0]))
            }, nil, nil, nil)
    }
}
