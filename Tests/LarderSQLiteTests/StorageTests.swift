import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: entries", .throttled)
struct StorageTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("The laws hold", arguments: ["plain", "memory", "bounded", "watching", "durable", "combined", "namespaced"])
    func laws(kind: String) async throws {
        try await checkStorageLaws(keys: ["a", "a\0b", "", "caf\u{E9}"], values: [bytes("1"), Data(), bytes("three")]) {
            let (url, name) = (scratch.url, UUID().uuidString)
            let storage = try SQLiteStorage(
                url: url, name: name, sizeLimit: kind == "bounded" ? 10_000 : nil,
                durability: kind == "durable" ? .powerLoss : .crash, watching: kind == "watching")
            return switch kind {
            case "memory": try SQLiteStorage.inMemory().asStorage()
            case "combined": MemoryStorage<String, Data>().combined(with: storage)
            case "namespaced": storage.namespaced("app")
            default: storage.asStorage()
            }
        }
    }

    @Test("Keys that SQL would confuse stay distinct, and an empty value is a hit")
    func awkwardKeys() async throws {
        let keys = [
            "a", "A", "a\0b", "1", "01", "1.0", "%", "_", "", "'; DROP TABLE entries; --",
            String(repeating: "é", count: 8_000),
        ]
        let values = Dictionary(uniqueKeysWithValues: keys.enumerated().map { ($1, Data(count: $0)) })
        let storage = try SQLiteStorage(url: scratch.url)
        for (key, value) in values { try await storage.set(value, forKey: key) }

        #expect(try await storage.retrieve(forKeys: keys + ["absent"]) == values)
        #expect(try await storage.sortedKeys() == keys.sorted())
        #expect(try await storage.keys(withPrefix: "%").collect() == ["%"])
        #expect(try await storage.keys(withPrefix: "a").collect() == ["a", "a\0b"])
    }

    @Test("Equal spellings of a key or a tag are the same")
    func normalization() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        try await storage.set(bytes("1"), forKey: "cafe\u{301}", tags: ["e\u{301}"])
        #expect(try await storage.retrieve(forKey: "caf\u{E9}") == bytes("1"))
        try await storage.removeAll(tagged: "\u{E9}")
        #expect(try await storage.sortedKeys() == [])
    }

    @Test("Listing and clearing cross pages, and keep to their prefix, tag and storage")
    func selections() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        let sibling = try SQLiteStorage(url: scratch.url, name: "default2")
        let (app, app2) = (storage.namespaced("app"), storage.namespaced("app2"))
        let values = numbered(0..<1_000)
        try await app.set(contentsOf: values)
        try await app2.set(bytes("1"), forKey: "tagged", tags: ["t"])
        try await sibling.set(bytes("2"), forKey: "app:key-1", tags: ["t"])
        for index in 0..<600 { try await app.set(Data(), forKey: "tagged-\(index)", tags: ["t", "u"]) }
        try await app.set(Data(), forKey: "tagged-0")

        try await app.removeAll(tagged: "t")
        #expect(try await app.sortedKeys() == values.keys.sorted() + ["tagged-0"])
        try await app.removeAll()
        #expect(try await storage.sortedKeys() == ["app2:tagged"])
        try await storage.removeAll()
        #expect(try await sibling.sortedKeys() == ["app:key-1"])
        #expect(try await SQLiteStorage.names(at: scratch.url) == ["default", "default2"])
    }

    @Test("An abandoned listing keeps neither the log from being reused nor space from coming back")
    func abandonedListing() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        try await storage.set(contentsOf: numbered(0..<1_000))
        var listing = storage.keys().makeAsyncIterator()
        #expect(try await listing.next() != nil)

        for start in stride(from: 0, to: 50_000, by: 250) {
            try await storage.set(contentsOf: numbered(start..<start + 250, size: 400))
        }
        #expect(try scratch.size(ofFileEndingIn: "") > 15 << 20)
        #expect(try scratch.size(ofFileEndingIn: "-wal") <= 8 << 20)
        try await storage.removeAll()
        #expect(try await storage.fileSize() < 100_000)
        withExtendedLifetime(listing) {}
    }

    @Test("An expired entry is absent, and its space comes back without a read")
    func expiry() async throws {
        let (clock, sqlite) = (TestStorageClock(), try SQLiteStorage(url: scratch.url))
        let storage = sqlite.expiring(after: .seconds(10)).withClock(clock)
        try await storage.set(bytes("later"), forKey: "later", expiresIn: .seconds(100))
        try await storage.set(contentsOf: numbered(0..<1_200, size: 1_000))
        try await sqlite.set(bytes("kept"), forKey: "kept")

        clock.advance(by: .seconds(11))
        #expect(try await storage.contains("key-1") == false)
        #expect(try await storage.sortedKeys() == ["kept", "later"])
        try await eventually { try await sqlite.fileSize() < 100_000 }
        #expect(sqlite.statistics[0].evictions == 1_200)
        clock.advance(by: .seconds(100))
        try await eventually { try await sqlite.count() == 1 }
    }

    @Test("A rewritten entry ends exactly at its last deadline, and is reclaimed within its slack", arguments: 0..<3)
    func rewrittenExpiry(way: Int) async throws {
        let (clock, sqlite) = (TestStorageClock(), try SQLiteStorage(url: scratch.url))
        let storage = sqlite.withClock(clock)
        for lifetime in way == 2 ? [600, 9_000, 604] : [600, 602, 604] {
            try await storage.set(Data(), forKey: "a", expiresIn: .seconds(lifetime), tags: ["t"])
        }

        clock.advance(by: .seconds(603))
        try await sqlite.prune()
        #expect(try await storage.sortedKeys() == ["a"])
        clock.advance(by: .seconds(1))
        #expect(try await storage.contains("a") == false)
        #expect(try await storage.sortedKeys() == [])
        #expect(try await storage.keys(from: "").collect() == [])
        if way == 0 { try await sqlite.prune() }
        if way == 1 { clock.advance(by: .seconds(11)) }
        try await eventually { try await sqlite.count() == 0 }
    }

    @Test("What expired while the file was closed is reclaimed")
    func expiryAfterReopening() async throws {
        let (clock, first) = (TestStorageClock(now: Date() + 86_400), try SQLiteStorage(url: scratch.url))
        try await first.withClock(clock).set(Data(), forKey: "a", expiresIn: .seconds(10))
        await first.close()
        clock.advance(by: .seconds(11))

        let second = try SQLiteStorage(url: scratch.url)
        #expect(try await second.count() == 1)
        _ = second.withClock(clock)
        try await eventually { try await second.count() == 0 }
    }

    @Test("Pruning removes the expired entries, and no others")
    func pruning() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        try await storage.set(Data(), forKey: "later", expiresIn: .seconds(3_600))
        try await storage.set(Data(), forKey: "over", expiresIn: .zero)
        try await storage.prune()
        #expect(try await storage.count() == 1)
        #expect(try await storage.sortedKeys() == ["later"])
    }

    @Test("Oversized keys and values are refused, and take their whole batch with them")
    func limits() async throws {
        let storage = try SQLiteStorage(url: scratch.url, limits: StorageLimits(keySize: 4, valueSize: 4))
        for batch in [["a": Data(), "12345": Data()], ["a": Data(), "b": Data(count: 5)]] {
            #expect(try await storageError { try await storage.set(contentsOf: batch) }?.code == .limitExceeded)
        }
        #expect(try await storage.sortedKeys() == [])
    }

    @Test("Databases in memory are separate, and do not claim to persist")
    func inMemory() async throws {
        let (first, second) = (try SQLiteStorage.inMemory(), try SQLiteStorage.inMemory())
        try await first.set(Data(), forKey: "a")
        #expect(try await second.contains("a") == false)
        #expect(!first.capabilities.contains(.persistence))
        await first.close()
        #expect(try await storageError { try await first.contains("a") }?.code == .unavailable)
    }
}
