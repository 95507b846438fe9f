import Foundation

extension EntryMetadata {
    private static let encodingVersion: UInt8 = 1

    /// The metadata as bytes, for a backend of your own to store with the value. Later versions of Larder read them.
    public var encoded: Data {
        var writer = ByteWriter()
        writer.write(Self.encodingVersion)
        write(to: &writer)
        return Data(writer.bytes)
    }

    /// Reads what ``encoded`` gave. Throws `.corrupt` for damaged bytes, and `.undecodable` for a later version's.
    public init(encoded: Data) throws {
        if let version = encoded.first, version > Self.encodingVersion {
            throw StorageError(
                .undecodable, layer: "metadata",
                message:
                    "it has format version \(version), and this Larder reads \(Self.encodingVersion). Update Larder.")
        }
        do throws(MalformedBytes) {
            var reader = ByteReader(encoded)
            guard try reader.read(UInt8.self) == Self.encodingVersion else { throw MalformedBytes("it has no version") }
            self = try EntryMetadata(from: &reader)
            guard reader.rest.isEmpty else { throw MalformedBytes("it has bytes left over") }
        } catch {
            throw StorageError(.corrupt, layer: "metadata", message: "\(error). Remove the entry, or write it again.")
        }
    }
}
