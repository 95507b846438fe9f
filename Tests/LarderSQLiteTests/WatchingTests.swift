import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: watching", .throttled)
struct WatchingTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("Other processes' changes are reported by key, and drop only those copies")
    func byKey() async throws {
        let (memory, sqlite) = (MemoryStorage<String, Data>(), try SQLiteStorage(url: scratch.url, watching: true))
        let stack = memory.combined(with: sqlite)
        try await stack.set(contentsOf: ["a": bytes("old"), "b": bytes("old")])
        var changes = stack.changes().makeAsyncIterator()

        try await scratch.run("set", "a", "new")
        let change = await changes.next()
        #expect(change?.key == "a" && change?.kind == .invalidated)
        #expect(memory.peek(forKey: "b") == bytes("old"))
        #expect(try await stack.retrieve(forKey: "a") == bytes("new"))

        try await scratch.run("remove", "a")
        #expect(await changes.next()?.key == "a")
        try await scratch.run("clear")
        #expect(await changes.next()?.key == "b")
        #expect(try await stack.retrieve(forKeys: ["a", "b"]).isEmpty)
    }

    @Test("A copy goes when another process removes a key that the file has evicted", arguments: ["remove", "clear"])
    func evictedKey(command: String) async throws {
        let sqlite = try SQLiteStorage(url: scratch.url, sizeLimit: 1_500, watching: true)
        let stack = MemoryStorage<String, Data>().combined(with: sqlite)
        for key in ["a", "b"] { try await stack.set(Data(count: 1_000), forKey: key) }
        #expect(try await sqlite.sortedKeys() == ["b"] && stack.peek(forKey: "a") != nil)
        try await scratch.run(command, "a")
        try await eventually { stack.peek(forKey: "a") == nil }
    }

    @Test("More changes than the log holds drop every copy")
    func overflow() async throws {
        let stack = MemoryStorage<String, Data>().combined(with: try SQLiteStorage(url: scratch.url, watching: true))
        try await stack.set(bytes("old"), forKey: "a")
        var changes = stack.changes().makeAsyncIterator()
        try await scratch.run("flood", "a", "new")
        #expect(await changes.next().map { $0.key == nil } == true)
        #expect(try await stack.retrieve(forKey: "a") == bytes("new"))
    }

    @Test("A removal that a full file has no room to log by key drops every copy")
    func fullFile() async throws {
        let stack = MemoryStorage<String, Data>().combined(with: try SQLiteStorage(url: scratch.url, watching: true))
        let key = String(repeating: "k", count: 10_000)
        try await stack.set(contentsOf: ["a": Data(), "b": Data()])
        try await scratch.run("remove-from-full-file", key)
        try await eventually { stack.peek(forKey: "a") == nil && stack.peek(forKey: "b") == nil }
        #expect(try await stack.sortedKeys() == ["a", "b"])
    }

    @Test("A watch that starts on a locked file keeps no copies until it holds")
    func lockedAtFirst() async throws {
        let plain = try SQLiteStorage(url: scratch.url)
        try await plain.set(bytes("old"), forKey: "a")
        let holder = try await scratch.lock()
        let watching = try SQLiteStorage(url: scratch.url, watching: true)
        let stack = MemoryStorage<String, Data>().combined(with: watching)
        #expect(watching.capabilities.contains(.watching))
        _ = try await stack.retrieve(forKey: "a")
        #expect(stack.peek(forKey: "a") == nil)

        holder.send(SIGKILL)
        try await eventually { try await stack.retrieve(forKey: "a") == stack.peek(forKey: "a") }
        try await scratch.run("set", "a", "new")
        try await eventually { try await stack.retrieve(forKey: "a") == bytes("new") }
        await plain.close()
    }

    @Test("A read-only storage can watch once a writer has started the log")
    func readOnly() async throws {
        try await scratch.run("set", "a", "old")
        #expect(
            try await storageError { try SQLiteStorage(url: scratch.url, watching: true, isReadOnly: true) }?.code
                == .unsupported)
        try await SQLiteStorage(url: scratch.url, watching: true).close()

        var values = try SQLiteStorage(url: scratch.url, watching: true, isReadOnly: true).values(forKey: "a")
            .makeAsyncIterator()
        #expect(try await values.next() == bytes("old"))
        try await scratch.run("set", "a", "new")
        #expect(try await values.next() == bytes("new"))
    }
}
