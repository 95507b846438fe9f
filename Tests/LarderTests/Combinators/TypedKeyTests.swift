import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct TypedKeyTests {
    enum Tab: String { case home }
    enum Theme: String, Codable { case dark }
    enum Level: Int, Codable { case high = 3 }
    enum Route: Codable, Hashable { case user(id: Int) }

    struct Search: Codable, Hashable {
        var text: String
        var tags: Set<String> = []
        var weights: [Double: Bool] = [:]
        var page: Int?
    }

    struct Mixed: Codable, Hashable {
        var url: URL?
        var data = Data([1, 2])
        var date = Date(timeIntervalSinceReferenceDate: 0.25)
        var price = Decimal(125) / 100
        var reals: [Float] = [-0.0, 0.1, .infinity]
    }

    private func expect<Key>(
        _ key: Key, isSpelled spelling: String, at location: SourceLocation = #_sourceLocation,
        by map: (Storage<String, Int>) -> Storage<Key, Int>
    ) async throws {
        let strings = MemoryStorage<String, Int>().asStorage()
        try await map(strings).set(1, forKey: key)
        #expect(try await strings.keys().collect() == [spelling], sourceLocation: location)
        #expect(try await map(strings).keys().collect() == [key], sourceLocation: location)
    }

    // Each run has its own hash seed, so a spelling that matches a literal is the same in every process.
    @Test("Keys have fixed spellings, and are listed as they were given")
    func spellings() async throws {
        let uuid = try #require(UUID(uuidString: "e621e1f8-c36c-495a-93fc-0c247a3e6e5f"))
        let url = try #require(URL(string: "https://example.com/a%20b?q=1"))
        try await expect(-42, isSpelled: "-42") { $0.mapKeys(to: Int.self) }
        try await expect(.max, isSpelled: "18446744073709551615") { $0.mapKeys(to: UInt64.self) }
        try await expect(uuid, isSpelled: "E621E1F8-C36C-495A-93FC-0C247A3E6E5F") { $0.mapKeys(to: UUID.self) }
        try await expect(url, isSpelled: "https://example.com/a%20b?q=1") { $0.mapKeys(to: URL.self) }
        try await expect(.home, isSpelled: "home") { $0.mapKeys(to: Tab.self) }
        try await expect(.dark, isSpelled: "dark") { $0.mapKeys(to: Theme.self) }
        try await expect(.high, isSpelled: "3") { $0.mapKeys(to: Level.self) }
        try await expect(.user(id: 7), isSpelled: #"{"user":{"id":7}}"#) { $0.mapKeys(to: Route.self) }
        try await expect(
            Search(text: "e\u{301}\"\n", tags: ["d", "b", "a", "e", "c"], weights: [2: true, 1: false, 3: true]),
            isSpelled:
                #"{"tags":["a","b","c","d","e"],"text":"\u00e9\"\u000a","weights":[1.0,false,2.0,true,3.0,true]}"#
        ) { $0.mapKeys(to: Search.self) }
        try await expect(
            Mixed(url: url),
            isSpelled: #"{"data":"AQI=","date":0.25,"price":1.25,"reals":[0.0,0.1,"inf"],"url":"\#(url)"}"#
        ) { $0.mapKeys(to: Mixed.self) }
    }

    @Test("Stored keys with any other spelling are neither listed nor cleared")
    func foreignKeys() async throws {
        let strings = MemoryStorage<String, Int>()
        try await strings.set(contentsOf: ["1": 1, "01": 2, "+1": 3, "one": 4])
        #expect(try await strings.asReadOnlyStorage().mapKeys(to: Int8.self).keys().collect() == [1])
        try await strings.asWriteOnlyStorage().mapKeys(to: Int.self).removeAll()
        #expect(try await strings.keys().collect().sorted() == ["+1", "01", "one"])
    }
}
