import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: size limits", .throttled)
struct SizeLimitTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("Writes stay within the limit, and a larger limit evicts nothing")
    func staysWithinLimit() async throws {
        let storage = try SQLiteStorage(url: scratch.url, sizeLimit: 100_000)
        for (key, value) in numbered(0..<300, size: 1_000) { try await storage.set(value, forKey: key) }
        for size in 0..<100 { try await storage.set(Data(count: size * 10), forKey: "again") }
        let (size, count) = try await (storage.size(), storage.count())
        #expect((98_000...100_000).contains(size))
        #expect(storage.statistics[0].evictions == 301 - count)
        await storage.close()

        let larger = try SQLiteStorage(url: scratch.url, sizeLimit: 1_000_000)
        try await larger.set(Data(count: 5_000), forKey: "more")
        #expect(try await larger.count() == count + 1)
    }

    @Test("The oldest entry that nobody has read goes first")
    func order() async throws {
        let storage = try SQLiteStorage(url: scratch.url, sizeLimit: 3_500)
        for key in ["a", "b", "c"] { try await storage.set(Data(count: 1_000), forKey: key) }
        _ = try await storage.retrieve(forKey: "a")
        try await storage.set(Data(count: 1_000), forKey: "d")
        #expect(try await storage.sortedKeys() == ["a", "c", "d"])
        #expect(
            try await storageError { try await storage.set(Data(count: 4_000), forKey: "a") }?.code == .limitExceeded)
        #expect(try await storage.sortedKeys() == ["a", "c", "d"])
    }

    @Test("Entries written without the limit count, and other storages in the file do not")
    func otherWriters() async throws {
        let sibling = try SQLiteStorage(url: scratch.url, name: "sibling")
        try await sibling.set(Data(count: 10_000), forKey: "large")
        let value = String(repeating: "x", count: 1_000)
        try await scratch.run("set", "before", value)
        let storage = try SQLiteStorage(url: scratch.url, sizeLimit: 2_500)
        try await storage.set(bytes(value), forKey: "a")
        try await scratch.run("set", "after", value)
        try await storage.set(bytes(value), forKey: "b")

        let kept = try await storage.sortedKeys()
        #expect(kept.count == 2 && kept.contains("b"))
        #expect(try await sibling.contains("large"))
    }

    @Test("A file at its limit keeps whole values, tells no observer, and can be emptied")
    func cappedFile() async throws {
        let storage = try SQLiteStorage(url: scratch.url, fileSizeLimit: 200_000)
        try await storage.set(Data(count: 100_000), forKey: "a")
        var changes = storage.changes().makeAsyncIterator()

        let error = try await storageError {
            try await storage.set(contentsOf: ["a": Data(count: 300_000), "b": Data()])
        }
        #expect(error?.code == .outOfSpace)
        #expect(try await storage.retrieve(forKeys: ["a", "b"]) == ["a": Data(count: 100_000)])
        try await storage.removeAll()
        #expect(await changes.next()?.kind == .cleared)
        try await storage.set(Data(count: 100_000), forKey: "b")
    }

    @Test("Every kind of removal works in a full file whose changes are logged", arguments: 0..<4)
    func removalsFromFullFile(kind: Int) async throws {
        let limit = 128 << 10
        let storage = try SQLiteStorage(url: scratch.url, fileSizeLimit: limit, watching: true)
        var count = 0
        while try await storageError({ try await storage.set(Data(count: 50), forKey: "key-\(count)") }) == nil {
            count += 1
        }
        // Removing a key that is absent frees nothing, and is logged all the same.
        let absent = (0..<100).map { String(repeating: "long", count: 500) + "\($0)" }
        for key in absent + ["key-0"] {
            switch kind {
            case 0: try await storage.remove(forKey: key)
            case 1: try await storage.remove(forKeys: [key, key + "+"])
            case 2: try await storage.transaction(forKeys: [key]) { $0[key] = nil }
            default: try await storage.removeAll(tagged: key)
            }
        }
        #expect(try await storage.count() == (kind < 3 ? count - 1 : count))
        await storage.close()
        #expect(try scratch.size(ofFileEndingIn: "") <= limit)
    }

    @Test("A write that the system has no room for leaves the old value")
    func systemRefusesWrite() async throws {
        try await scratch.run("set", "kept", "old")
        #expect(try await scratch.run("overflow") == ["outOfSpace", "ok"])
        let storage = try SQLiteStorage(url: scratch.url)
        #expect(
            try await storage.retrieve(forKeys: ["kept", "small"]) == ["kept": bytes("old"), "small": bytes("fits")])
        #expect(try await storage.verify().isEmpty)
    }

    @Test("Asking for a key does not read its value into memory")
    func presence() async throws {
        try await SQLiteStorage(url: scratch.url).set(Data(count: 30_000_000), forKey: "large")
        let lines = try await scratch.run("contains", "large")
        #expect(lines.first == "true")
        #expect(try #require(lines.last.flatMap { Int($0) }) * 1_024 < 15_000_000)
    }

    /// `LARDER_ENTRIES=1000000` runs it at full size.
    @Test("Writing, listing and clearing many entries takes under 100 MB")
    func boundedMemory() async throws {
        let count = ProcessInfo.processInfo.environment["LARDER_ENTRIES"] ?? "20000"
        let lines = try await scratch.run("bulk", count)
        #expect(lines.prefix(2) == [count, "0"])
        #expect(try #require(lines.last.flatMap { Int($0) }) * 1_024 < 100_000_000)
    }
}
