import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct VersionedModelTests {
    struct CityV1: Codable { var name: String }

    struct CityV2: Codable {
        var name: String
        var foundationYear: Int
    }

    struct City: Codable, Equatable {
        var names: [String]
        var founded: Int
    }

    static let second = ModelVersions(CityV1.self).adoptingUnversionedJSON().migrating(to: CityV2.self) {
        guard !$0.name.isEmpty else { throw TestFailure() }
        return CityV2(name: $0.name, foundationYear: 0)
    }
    static let third = second.migrating(to: City.self) { City(names: [$0.name], founded: $0.foundationYear) }

    let bytes = MemoryStorage<String, Data>()

    @Test(
        "Each stored version is migrated, and reading leaves the bytes alone",
        arguments: [
            ("unversioned", City(names: ["Kharkiv"], founded: 0)), ("model-1", City(names: ["Kharkiv"], founded: 0)),
            ("model-2", City(names: ["Kharkiv"], founded: 1654)),
            ("model-3", City(names: ["Kharkiv", "Харків"], founded: 1654)),
        ])
    func fixtures(name: String, expected: City) async throws {
        let stored = try Data(
            contentsOf: Programs.packageRoot.appending(path: "Tests/LarderTests/Fixtures/Versioned/\(name).json"))
        try await bytes.set(stored, forKey: "k")
        #expect(try await bytes.mapVersionedJSON(Self.third).retrieve(forKey: "k") == expected)
        #expect(try await bytes.retrieve(forKey: "k") == stored)
    }

    @Test("An update of an old value writes the current version")
    func upgrading() async throws {
        try await bytes.mapJSONObject(CityV1.self).set(CityV1(name: "Lviv"), forKey: "k")
        try await bytes.mapVersionedJSON(Self.third).update(forKey: "k") { $0.founded = 1256 }
        let expected: JSONValue = ["$larder": 1, "version": 3, "value": ["names": ["Lviv"], "founded": 1256]]
        #expect(try await bytes.mapJSON().retrieve(forKey: "k") == expected)
    }

    @Test(
        "What cannot be migrated is undecodable, and an update leaves it untouched",
        arguments: [
            (#"{"$larder":1,"version":3,"value":{"name":"a","foundationYear":1}}"#, "Update the program"),
            (#"{"$larder":2,"version":1,"value":{"name":"a"}}"#, "newer Larder"),
            (#"{"$larder":1,"version":0,"value":{"name":"a"}}"#, "Add a migration from"),
            (#"{"$larder":1,"version":2,"value":{"name":"a"}}"#, #"foundationYear" is missing"#),
            (#"{"$larder":1,"version":1,"value":{"name":""}}"#, "TestFailure"),
            (#"{"$larder":1,"version":1}"#, "no value"), ("[1, NaN]", "not valid JSON"), ("", "empty"),
        ])
    func refusing(stored: String, hint: String) async throws {
        try await bytes.mapString().set(stored, forKey: "k")
        let cities = bytes.mapVersionedJSON(Self.second).defaulting(to: CityV2(name: "", foundationYear: 0))
        let error = try #require(try await storageError { try await cities.update(forKey: "k") { $0.name = "b" } })
        #expect(error.code == .undecodable && error.message.contains(hint))
        #expect(try await bytes.mapString().retrieve(forKey: "k") == stored)
    }

    @Test("JSON without a version is read only if adopted, as the version that adopts it")
    func adopting() async throws {
        try await bytes.mapJSON().set(21, forKey: "k")
        let reader = bytes.asReadOnlyStorage()
        let doubled = ModelVersions(Int.self).migrating(to: Int.self) { $0 * 2 }
        #expect(
            try await storageError { try await reader.mapVersionedJSON(doubled).retrieve(forKey: "k") }?.code
                == .undecodable)
        #expect(try await reader.mapVersionedJSON(doubled.adoptingUnversionedJSON()).retrieve(forKey: "k") == 21)

        try await bytes.asWriteOnlyStorage().mapVersionedJSON(doubled).set(5, forKey: "k")
        #expect(try await reader.mapVersionedJSON(ModelVersions(Int.self, version: 2)).retrieve(forKey: "k") == 5)
    }

    @Test("The coders' own rule for URLs applies to a bare model")
    func bareModels() async throws {
        let url = try #require(URL(string: "https://example.com/a"))
        let urls = bytes.mapVersionedJSON(ModelVersions(URL.self))
        try await urls.set(url, forKey: "url")
        #expect(try await urls.retrieve(forKey: "url") == url)
    }

    @Test("One bad record in a hundred does not stop the others")
    func oneBadRecord() async throws {
        let cities = bytes.mapVersionedJSON(Self.third)
        for year in 0..<100 { try await cities.set(City(names: [], founded: year), forKey: "\(year)") }
        try await bytes.set(Data("?".utf8), forKey: "42")

        var failed: [String] = []
        let keys = try await cities.keys().collect()
        for key in keys where try await storageError({ try await cities.retrieve(forKey: key) }) != nil {
            failed.append(key)
        }
        #expect(keys.count == 100 && failed == ["42"])
        #expect(try await cities.treatingUndecodableAsMissing().retrieve(forKeys: keys).count == 99)
    }
}
