import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct EncodedMetadataTests {
    let stored: Data
    var metadata = EntryMetadata()

    init() throws {
        stored = try Data(
            contentsOf: URL(filePath: #filePath).appending(path: "../../Fixtures/metadata-1").standardized)
        metadata.version = 7
        metadata.freshUntil = Date(timeIntervalSinceReferenceDate: 1.5)
        metadata.expiresAt = Date(timeIntervalSinceReferenceDate: 60)
        metadata.slidingLifetime = .seconds(30)
        metadata.tags = ["b", "a"]
        metadata.origin = ["etag": "v1"]
    }

    @Test("Version 1 is read and written byte for byte")
    func fixture() throws {
        #expect(try EntryMetadata(encoded: stored) == metadata)
        #expect(metadata.encoded == stored)
        #expect(try EntryMetadata(encoded: (Data([9]) + stored).dropFirst()) == metadata)
    }

    @Test("Cut or lengthened bytes are corrupt, and a later version is refused")
    func refusals() async throws {
        let cut: [Data] = (0..<stored.count).map { stored.prefix($0) }
        for bytes in cut + [stored + Data([0])] {
            #expect(try await storageError { try EntryMetadata(encoded: bytes) }?.code == .corrupt)
        }
        #expect(
            try await storageError { try EntryMetadata(encoded: Data([2]) + stored.dropFirst()) }?.code == .undecodable)
    }
}
