import CLarderZlib
import Foundation

/// What comes before the value in a file of the standard layout. `docs/file-format.md` gives the bytes.
package struct EntryHeader: Equatable {
    /// The file is whole, but a later version of Larder wrote it.
    package struct NewerFormat: Error {
        package let version: UInt32
    }

    private static let magic: UInt32 = 0x5244_524C  // "LRDR"
    private static let formatVersion: UInt32 = 1
    /// The magic, the header's checksum and length, and the format version: the same in every version.
    private static let preambleSize = 16
    /// The checksum covers all that follows it, from the length on.
    private static let (checksumOffset, lengthOffset) = (4, 8)
    /// Without the key, and with a version and a deadline for metadata.
    private static let usualSize = 49

    package var key: [UInt8]
    package var metadata: EntryMetadata
    package var valueSize: Int
    package var valueChecksum: UInt32

    package init(key: [UInt8], entry: Entry<Data>) {
        self.key = key
        metadata = entry.metadata
        valueSize = entry.value.count
        valueChecksum = Self.checksum(of: entry.value)
    }

    /// Parses a header from the start of `file`. The pointer is not kept.
    package init(parsing file: UnsafeRawBufferPointer) throws {
        let size = try Self.size(ofHeaderIn: file)
        guard size <= file.count else { throw MalformedBytes("it is cut short") }
        var reader = ByteReader(UnsafeRawBufferPointer(rebasing: file[Self.checksumOffset..<size]))
        guard try reader.read(UInt32.self) == Self.checksum(of: UnsafeRawBufferPointer(rebasing: reader.rest)) else {
            throw MalformedBytes("its header does not match its checksum")
        }
        _ = try reader.read(UInt32.self)
        let version = try reader.read(UInt32.self)
        guard version <= Self.formatVersion else { throw NewerFormat(version: version) }
        guard version > 0, let valueSize = Int(exactly: try reader.read(UInt64.self)) else {
            throw MalformedBytes("its header holds an impossible number")
        }
        self.valueSize = valueSize
        valueChecksum = try reader.read(UInt32.self)
        key = Array(try reader.readBytes(Int(clamping: reader.read(UInt32.self))))
        metadata = try EntryMetadata(from: &reader)
        guard reader.rest.isEmpty else { throw MalformedBytes("its header has bytes left over") }
    }

    /// The length that the header at the start of `file` claims to have.
    package static func size(ofHeaderIn file: UnsafeRawBufferPointer) throws(MalformedBytes) -> Int {
        var reader = ByteReader(file)
        guard try reader.read(UInt32.self) == magic else { throw MalformedBytes("it does not start as Larder's do") }
        _ = try reader.read(UInt32.self)
        let size = Int(clamping: try reader.read(UInt32.self))
        guard size >= preambleSize else { throw MalformedBytes("its header holds an impossible number") }
        return size
    }

    package var bytes: [UInt8] {
        var writer = ByteWriter(capacity: Self.usualSize + key.count)
        // The checksum and the length are only known at the end.
        for field in [Self.magic, 0, 0, Self.formatVersion] { writer.write(field) }
        writer.write(UInt64(valueSize))
        writer.write(valueChecksum)
        writer.write(UInt32(clamping: key.count))
        writer.write(bytes: key)
        metadata.write(to: &writer)
        writer.overwrite(at: Self.lengthOffset, with: UInt32(clamping: writer.bytes.count))
        writer.overwrite(at: Self.checksumOffset, with: Self.checksum(of: writer.bytes[Self.lengthOffset...]))
        return writer.bytes
    }

    /// zlib's CRC-32.
    package static func checksum(of bytes: some ContiguousBytes) -> UInt32 {
        // zlib only reads the bytes, and only during the call.
        bytes.withUnsafeBytes {
            UInt32(truncatingIfNeeded: crc32_z(0, $0.baseAddress?.assumingMemoryBound(to: UInt8.self), .init($0.count)))
        }
    }
}
