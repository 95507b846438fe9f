import Foundation
import Larder
import LarderTesting
import TestTraits
import Testing

@Suite(.throttled)
struct CodecLawTests {
    enum Theme: String { case light, dark, sepia }

    struct Tile: Codable, Hashable {
        var x: Int
        var layers: Set<String>
    }

    private func check<Value: Equatable>(
        _ values: [Value], _ codec: @escaping @Sendable (Storage<String, Data>) -> Storage<String, Value>
    ) async throws {
        try await checkStorageLaws(keys: ["a", "b", "c"], values: values) {
            codec(MemoryStorage<String, Data>().asStorage())
        }
    }

    private func check<Key: Codable & Hashable & Sendable>(keys: [Key]) async throws {
        try await checkStorageLaws(keys: keys, values: [1, 2, 3]) { MemoryStorage<String, Int>().mapKeys(to: Key.self) }
    }

    @Test("The text and raw-value codecs keep the laws")
    func text() async throws {
        try await check(["", "é", "\u{FEFF}"]) { $0.mapString() }
        try await check([.light, .dark, .sepia]) { $0.mapString().mapValues(to: Theme.self) }
    }

    @Test("The JSON codecs keep the laws")
    func json() async throws {
        try await check([nil, 1, 2]) { $0.mapJSONObject(Int?.self) }
        try await check([.null, 1.5, ["a": [true]]]) { $0.mapJSON() }
        try await check([[:], ["a": 1], ["b": .null]]) { $0.mapJSONDictionary() }
        try await check([nil, "", "a"]) {
            $0.mapVersionedJSON(ModelVersions(Int.self).migrating(to: String?.self) { "\($0)" })
        }
    }

    @Test("The property-list codecs keep the laws")
    func propertyLists() async throws {
        try await check([nil, 1, 2]) { $0.mapPlistObject(Int?.self) }
        try await check([true, 1, ["a": [""]]]) { $0.mapPlist() }
        try await check([[:], ["a": 1], ["b": "c"]]) { $0.mapPlistDictionary(format: .xml) }
    }

    @Test("Compression, and treating undecodable values as misses, keep the laws")
    func wrappers() async throws {
        try await check([Data(), Data([1]), Data(count: 5_000)]) { $0.compressed() }
        try await check([1, 2, 3]) { $0.mapJSONObject(Int.self).treatingUndecodableAsMissing() }
    }

    @Test("Typed keys keep the laws")
    func keys() async throws {
        try await check(keys: [-1, 0, 1])
        try await check(keys: [UUID(), UUID(), UUID()])
        try await check(keys: [Tile(x: 1, layers: []), Tile(x: 1, layers: ["a", "é"]), Tile(x: 2, layers: [""])])
        try await checkStorageLaws(keys: [.light, .dark, .sepia], values: [1, 2, 3]) {
            MemoryStorage<String, Int>().mapKeys(to: Theme.self)
        }
    }
}
