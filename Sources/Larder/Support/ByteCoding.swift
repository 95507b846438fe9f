import Foundation

// Both types are inlinable. Run unspecialized from another module, a record's few fields cost more than its JSON.

/// Builds the bytes of a stored format. Integers are little-endian.
@usableFromInline
package struct ByteWriter {
    @usableFromInline var written: [UInt8] = []

    @inlinable package var bytes: [UInt8] { written }

    @inlinable
    package init() {}

    /// Makes room for about as many bytes as will be written.
    @inlinable
    package init(capacity: Int) { written.reserveCapacity(capacity) }

    @inlinable
    package mutating func write(_ integer: some FixedWidthInteger) {
        // The pointer does not outlive the closure.
        withUnsafeBytes(of: integer.littleEndian) { written.append(contentsOf: $0) }
    }

    @inlinable
    package mutating func write(bytes raw: some Sequence<UInt8>) {
        written.append(contentsOf: raw)
    }

    mutating func overwrite(at offset: Int, with integer: UInt32) {
        for index in 0..<4 { written[offset + index] = UInt8(truncatingIfNeeded: integer >> (8 * index)) }
    }

    /// Writes a 32-bit length, then the UTF-8.
    package mutating func write(_ string: String) {
        write(UInt32(clamping: string.utf8.count))
        write(bytes: string.utf8)
    }
}

/// Takes apart what ``ByteWriter`` built. No input makes it trap, or allocate more than the input's size.
@usableFromInline
package struct ByteReader<Bytes: RandomAccessCollection<UInt8>> {
    @usableFromInline var unread: Bytes.SubSequence

    /// What has not been read yet.
    @inlinable package var rest: Bytes.SubSequence { unread }

    @inlinable
    package init(_ bytes: Bytes) { unread = bytes[...] }

    @inlinable
    package mutating func readBytes(_ count: Int) throws(MalformedBytes) -> Bytes.SubSequence {
        guard count >= 0, count <= unread.count else { throw MalformedBytes("it is cut short") }
        let end = unread.index(unread.startIndex, offsetBy: count)
        defer { unread = unread[end...] }
        return unread[..<end]
    }

    @inlinable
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

    @inlinable
    package mutating func readString() throws(MalformedBytes) -> String {
        let bytes = try readBytes(Int(clamping: read(UInt32.self)))
        guard let string = String(validating: bytes, as: UTF8.self) else {
            throw MalformedBytes("it holds text that is not UTF-8")
        }
        return string
    }
}

extension ByteReader<UnsafeRawBufferPointer> {
    /// For other modules, whose calls of the generic initializer are not specialized.
    package mutating func readMetadata() throws(MalformedBytes) -> EntryMetadata { try EntryMetadata(from: &self) }
}

/// Stored bytes do not follow their format.
@usableFromInline
package struct MalformedBytes: Error, CustomStringConvertible {
    @usableFromInline package let description: String

    @usableFromInline
    package init(_ description: String) { self.description = description }
}
