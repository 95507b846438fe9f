import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: eviction", .throttled)
struct EvictionTests {
    private typealias Checks = EvictionChecks

    /// The key, the metadata and the value.
    private static let entrySize = 9 + 9 + 100

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("A database hits and misses just as a memory of its size does", arguments: [false, true])
    func samePolicy(isInMemory: Bool) async throws {
        let requests = Checks.mixedRequests(count: 1_500)
        let storage = try isInMemory ? .inMemory(sizeLimit: 40 * Self.entrySize) : open(capacity: 40)
        let hits = try await Checks.replay(requests, on: storage)
        #expect(try await hits == Checks.hitsInMemory(of: requests, capacity: 40, entrySize: Self.entrySize))
    }

    @Test("Restarts cost hardly any hits, unless the record is lost at each")
    func restarts() async throws {
        let requests = Checks.mixedRequests(count: 2_000)
        func hits(losingRecord: Bool) async throws -> Int {
            var count = 0
            for start in stride(from: 0, to: requests.count, by: 50) {
                let storage = try open(capacity: 40, name: "\(losingRecord)")
                count += try await Checks.replay(requests[start..<start + 50], on: storage).count { $0 }
                await storage.close()
                if losingRecord { try scratch.execute("DROP TABLE IF EXISTS use_records") }
            }
            return count
        }
        let unbroken = try await Checks.hitsInMemory(of: requests, capacity: 40, entrySize: Self.entrySize).count { $0 }
        let (withRecord, without) = try await (hits(losingRecord: false), hits(losingRecord: true))
        #expect(withRecord > unbroken * 99 / 100 && without < unbroken * 95 / 100)
    }

    @Test("Reads alone are recorded, on closing", arguments: [Durability.crash, .powerLoss])
    func readsOnly(durability: Durability) async throws {
        try await fill()
        let reader = try SQLiteStorage(url: scratch.url, sizeLimit: 10 * Self.entrySize, durability: durability)
        _ = try await reader.retrieve(forKeys: [Checks.key(0), Checks.key(1)])
        await reader.close()
        #expect(try await firstVictim() == Checks.key(2))
    }

    @Test("Reads are recorded while the storage stays open")
    func lazyRecord() async throws {
        try await fill()
        let reader = try open(capacity: 10)
        _ = try await reader.retrieve(forKey: Checks.key(0))
        try await eventually { (try? scratch.execute("SELECT record FROM use_records")) != nil }
        await reader.close()
    }

    @Test(
        "A record of version 1 is followed, and one that is damaged or newer costs no entry",
        arguments: [
            ("SELECT 1", 5), ("UPDATE use_records SET record = substr(record, 1, 40)", 0),
            ("UPDATE use_records SET record = 'text'", 0), ("UPDATE use_records SET version = 2", 0),
        ])
    func fixture(change: String, victim: Int) async throws {
        // In the fixture, every key but the sixth has been read.
        let fixture = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/uses-1.sqlite")
        try FileManager.default.copyItem(at: fixture, to: scratch.url)
        try scratch.execute(change)
        #expect(try await firstVictim() == Checks.key(victim))
    }

    @Test("The limit holds from the first write to a storage that is too large to survey at once")
    func largeStorage() async throws {
        try await fill(count: 12_000)
        let storage = try open(capacity: 12_000)
        for number in 12_000..<12_010 {
            try await storage.set(Checks.value, forKey: Checks.key(number))
            #expect(try await storage.count() == 12_000)
            #expect(try await storage.contains(Checks.key(number)))
        }
    }

    @Test("What another process writes is evicted before the entries that this one reads")
    func otherProcess() async throws {
        let storage = try open(capacity: 100)
        let favourites = (0..<10).map(Checks.key)
        try await Checks.replay(favourites + favourites, on: storage)
        try await scratch.run("flood", "another", "value")
        try await storage.set(Checks.value, forKey: "newcomer")
        #expect(try await storage.size() <= 100 * Self.entrySize)
        #expect(try await storage.retrieve(forKeys: favourites).count == 10)
    }

    private func open(capacity: Int, name: String = "default") throws -> SQLiteStorage {
        try SQLiteStorage(url: scratch.url, name: name, sizeLimit: capacity * Self.entrySize)
    }

    private func fill(count: Int = 10) async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        if count > 10 {
            try await storage.set(
                contentsOf: Dictionary(uniqueKeysWithValues: (0..<count).map { (Checks.key($0), Checks.value) }))
        } else {
            try await Checks.replay((0..<count).map(Checks.key), on: storage)
        }
        await storage.close()
    }

    /// Writes to a full storage of ten, and returns the one key that goes.
    private func firstVictim() async throws -> String {
        let failures = Recorder<any Error>()
        let storage = try open(capacity: 10).onBackgroundFailure(failures.add)
        try await storage.set(Checks.value, forKey: "newcomer")
        let gone = Set((0..<10).map(Checks.key)).subtracting(try await storage.sortedKeys())
        #expect(gone.count == 1 && failures.all.isEmpty)
        return try #require(gone.first)
    }
}
