import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CompressionTests {
    let bytes = MemoryStorage<String, Data>()

    private func fixture(_ name: String) throws -> Data {
        try Data(contentsOf: Programs.packageRoot.appending(path: "Tests/LarderTests/Fixtures/Compressed/\(name)"))
    }

    private func code(reading stored: Data, limit: Int = 1_000) async throws -> StorageError.Code? {
        try await bytes.set(stored, forKey: "k")
        return try await storageError { try await bytes.compressed(valueSizeLimit: limit).retrieve(forKey: "k") }?.code
    }

    @Test("The fixtures of version 1 are read")
    func fixtures() async throws {
        try await bytes.set(contentsOf: ["zlib": fixture("zlib-v1.bin"), "verbatim": fixture("verbatim-v1.bin")])
        let read = try await bytes.asReadOnlyStorage().compressed().mapString().retrieve(forKeys: ["zlib", "verbatim"])
        #expect(read == ["zlib": String(repeating: "larder ", count: 100), "verbatim": "larder"])
    }

    @Test("A repetitive value shrinks, and a random one is stored as it is")
    func sizes() async throws {
        var generator = SeededGenerator(seed: 1)
        let noise = Data((0..<4_096).map { _ in UInt8.random(in: 0...255, using: &generator) })
        let values = ["noise": noise, "zeros": Data(count: 8 << 20)]
        try await bytes.asWriteOnlyStorage().compressed().set(contentsOf: values)

        #expect(try await bytes.retrieve(forKey: "zeros").count < 10_000)
        #expect(try await bytes.retrieve(forKey: "noise").dropFirst(5) == noise)
        let read = try await bytes.compressed().retrieve(forKeys: ["noise", "zeros"])
        #expect(read == values && read.values.allSatisfy { $0.startIndex == 0 })
    }

    @Test("A value past the limit is neither written nor inflated, even if its header lies")
    func limit() async throws {
        let error = try await storageError {
            try await bytes.compressed(valueSizeLimit: 9).set(Data(count: 10), forKey: "k")
        }
        #expect(error?.code == .limitExceeded && error?.key == "k" && error?.layer == "memory")

        var stored = try fixture("zlib-v1.bin")
        #expect(try await code(reading: stored, limit: 700) == nil)
        #expect(try await code(reading: stored, limit: 699) == .limitExceeded)
        stored[6] = 0
        #expect(try await code(reading: stored, limit: 699) == .corrupt)
        stored[12] = 0x7F
        #expect(try await code(reading: stored, limit: .max) == .corrupt)
    }

    @Test("Damage is corrupt, and another format or a newer one is undecodable")
    func damage() async throws {
        let stored = try fixture("zlib-v1.bin")
        for count in 3..<stored.count { #expect(try await code(reading: stored.prefix(count)) == .corrupt) }
        var (flipped, newer) = (stored, stored)
        flipped[stored.count - 1] ^= 1
        newer[3] = 2
        var codes: [StorageError.Code?] = []
        for data in [flipped, stored + [0], newer, Data("plain".utf8), Data()] {
            codes.append(try await code(reading: data))
        }
        #expect(codes == [.corrupt, .corrupt, .undecodable, .undecodable, .undecodable])
    }

    @Test("Values from before compression was added can be adopted")
    func adopting() async throws {
        try await bytes.mapString().set("old", forKey: "k")
        let adopting = bytes.compressed(adoptingUncompressed: true).mapString()
        try await adopting.update(forKey: "k") { $0 += "er" }
        #expect(try await bytes.compressed().mapString().retrieve(forKey: "k") == "older")
    }
}
