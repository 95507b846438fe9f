import Foundation

/// Builds the bytes of a stored format. Integers are little-endian.
package struct ByteWriter {
    package private(set) var bytes: [UInt8] = []

    package init() {}

    package mutating func write(_ integer: some FixedWidthInteger) {
        // The pointer does not outlive the closure.
        withUnsafeBytes(of: integer.littleEndian) { bytes.append(contentsOf: $0) }
    }

    package mutating func write(bytes raw: some Sequence<UInt8>) {
        bytes.append(contentsOf: raw)
    }

    /// Writes a 32-bit length, then the UTF-8.
    package mutating func write(_ string: String) {
        write(UInt32(clamping: string.utf8.count))
        write(bytes: string.utf8)
    }
}

/// Takes apart what ``ByteWriter`` built. No input makes it trap, or allocate more than the input's size.
package struct ByteReader<Bytes: RandomAccessCollection<UInt8>> {
    /// What has not been read yet.
    package private(set) var rest: Bytes.SubSequence

    package init(_ bytes: Bytes) { rest = bytes[...] }

    package mutating func readBytes(_ count: Int) throws(MalformedBytes) -> Bytes.SubSequence {
        guard count >= 0, count <= rest.count else { throw MalformedBytes("it is cut short") }
        let end = rest.index(rest.startIndex, offsetBy: count)
        defer { rest = rest[end...] }
        return rest[..<end]
    }

    package mutating func read<Integer: FixedWidthInteger & BitwiseCopyable>(_: Integer.Type) throws(MalformedBytes)
        -> Integer
    {
        let bytes = try readBytes(Integer.bitWidth / 8)
        // The buffer has just the integer's bytes, and does not outlive the closure.
        let loaded = bytes.withContiguousStorageIfAvailable {
            UnsafeRawBufferPointer($0).loadUnaligned(as: Integer.self)
        }
        return loaded.map(Integer.init(littleEndian:))
            ?? bytes.reversed().reduce(0) { $0 << 8 | Integer(truncatingIfNeeded: $1) }
    }

    package mutating func readString() throws(MalformedBytes) -> String {
        let bytes = try readBytes(Int(clamping: read(UInt32.self)))
        guard let string = String(validating: bytes, as: UTF8.self) else {
            throw MalformedBytes("it holds text that is not UTF-8")
        }
        return string
    }
}

/// Stored bytes do not follow their format.
package struct MalformedBytes: Error, CustomStringConvertible {
    package let description: String

    package init(_ description: String) { self.description = description }
}
