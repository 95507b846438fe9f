import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: transactions and shared tiers", .throttled)
struct TransactionTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("A transaction reaches observers and fronts, and keeps deadlines and tags")
    func likeAnyWrite() async throws {
        let (clock, sqlite) = (TestStorageClock(), try SQLiteStorage(url: scratch.url))
        let stack = MemoryStorage<String, Data>().combined(with: sqlite).withClock(clock)
        try await stack.set(contentsOf: ["gone": bytes("1"), "same": bytes("2")])
        try await stack.set(bytes("3"), forKey: "changed", expiresIn: .seconds(10), tags: ["t"])
        let changes = sqlite.changes()

        let moved = try await sqlite.transaction(forKeys: ["gone", "same", "changed", "new"]) { values in
            values["changed"] = bytes("4")
            values["new"] = values.removeValue(forKey: "gone")
            return values["new"]
        }
        #expect(moved == bytes("1"))
        let heard = try await changes.prefix(3).collect().map { "\($0.key ?? "") \($0.kind)" }
        #expect(heard == ["changed set", "gone removed", "new set"])
        #expect(try await stack.retrieve(forKeys: ["gone", "changed"]) == ["changed": bytes("4")])
        let metadata = try await sqlite.layer.read("changed", Request())?.metadata
        #expect(metadata?.tags == ["t"] && metadata?.expiresAt == clock.now + 10)
    }

    @Test("A transaction that throws, or sets a key that it did not name, writes nothing")
    func abandoned() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        await #expect(throws: TestFailure()) {
            try await storage.transaction(forKeys: ["a"]) { values in
                values["a"] = Data()
                throw TestFailure()
            }
        }
        let error = try await storageError {
            try await storage.transaction(forKeys: ["a"]) { $0 = ["a": Data(), "b": Data()] }
        }
        #expect(error?.code == .invalidArgument)
        #expect(try await storage.sortedKeys() == [])
    }

    @Test("A load that overlaps a transaction does not bring a removed value back")
    func supersedesLoads() async throws {
        let (storage, pause) = (try SQLiteStorage(url: scratch.url), Pause())
        async let loaded = storage.retrieve(forKey: "a") {
            try await pause.hold()
            return bytes("stale")
        }
        try await pause.waitUntilReached()
        try await storage.transaction(forKeys: ["a"]) { $0["a"] = Data() }
        try await storage.transaction(forKeys: ["a"]) { $0["a"] = nil }
        pause.release()
        _ = try await loaded
        #expect(try await storage.contains("a") == false)
    }

    @Test("A transaction runs again if another process changes a key that it only read")
    func readConflict() async throws {
        let (storage, runs) = (try SQLiteStorage(url: scratch.url), Recorder<Data?>())
        try await storage.set(bytes("old"), forKey: "source")
        try await storage.transaction(forKeys: ["source", "copy"]) { values in
            if runs.all.isEmpty { try scratch.execute("DELETE FROM entries") }
            runs.add(values["source"])
            values["copy"] = values["source"] ?? bytes("none")
        }
        #expect(runs.all == [bytes("old"), nil])
        #expect(try await storage.retrieve(forKey: "copy") == bytes("none"))
    }

    @Test("Transfers by several processes neither lose nor show a half")
    func transfers() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        try await storage.set(Data(count: 1_000), forKey: "from")
        let children = try (0..<3).map { _ in try scratch.start("transfer") }
        var totals: Set<Int> = []
        try await eventually {
            totals.insert(try await storage.retrieve(forKeys: ["from", "to"]).values.map(\.count).reduce(0, +))
            return !children.contains(where: \.isRunning)
        }
        for child in children { try await child.waitForSuccess() }
        #expect(totals == [1_000])
        #expect(try await storage.retrieve(forKey: "to").count == 300)
    }

    @Test("Two storages on one file and name are one tier, by whatever path")
    func oneTier() async throws {
        let first = try SQLiteStorage(url: scratch.url)
        try FileManager.default.createSymbolicLink(at: scratch.folder["link"], withDestinationURL: scratch.url)
        let second = try SQLiteStorage(url: scratch.folder["link"])
        let cached = MemoryStorage<String, Data>().combined(with: first)
        try await cached.set(Data(), forKey: "a")
        var changes = try SQLiteStorage(url: scratch.url, isReadOnly: true).changes().makeAsyncIterator()

        try await concurrently(40) { try await [first, second][$0 % 2].update(forKey: "a") { $0.append(0) } }
        #expect(try await cached.retrieve(forKey: "a").count == 40)
        #expect(await changes.next()?.key == "a")
    }

    @Test("Closing ends one storage, and closing the last leaves a single whole file")
    func closing() async throws {
        let (first, second) = (try SQLiteStorage(url: scratch.url, watching: true), try SQLiteStorage(url: scratch.url))
        await first.close()
        await first.close()
        #expect(try await storageError { try await first.set(Data(), forKey: "a") }?.code == .unavailable)
        try await second.set(Data(), forKey: "a", expiresIn: .seconds(3_600))
        #expect(try await second.contains("a"))
        await second.close()
        #expect(try Array(scratch.files().keys) == ["test.sqlite"])
    }

    @Test("A storage that is released closes its file")
    func releasing() async throws {
        try await SQLiteStorage(url: scratch.url, watching: true).set(Data(), forKey: "a", expiresIn: .seconds(3_600))
        try await eventually { !FileManager.default.fileExists(atPath: scratch.url.path + "-wal") }
    }
}
