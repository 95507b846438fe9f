import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: files", .throttled)
struct FileTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("A database in format version 1 opens, with its deadlines, tags and order of use")
    func fixture() async throws {
        let fixture = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/version-1.sqlite")
        try FileManager.default.copyItem(at: fixture, to: scratch.url)
        let (clock, storage) = (TestStorageClock(), try SQLiteStorage(url: scratch.url))
        _ = storage.withClock(clock)
        #expect(try await SQLiteStorage.names(at: scratch.url) == ["bounded", "default"])
        #expect(
            try await storage.retrieve(forKeys: ["caf\u{E9}", "empty"]) == [
                "caf\u{E9}": bytes("au lait"), "empty": Data(),
            ])
        #expect(try await storage.verify().isEmpty)

        try await storage.removeAll(tagged: "drinks")
        #expect(try await storage.sortedKeys() == ["brief", "empty"])
        clock.advance(by: .seconds(60))
        #expect(try await storage.sortedKeys() == ["empty"])

        let bounded = try SQLiteStorage(url: scratch.url, name: "bounded", sizeLimit: 250)
        try await bounded.set(Data(count: 100), forKey: "third")
        #expect(try await bounded.sortedKeys() == ["second", "third"])
    }

    @Test(
        "A newer format and another program's database are refused untouched, even when rebuilding",
        arguments: [
            ("PRAGMA user_version = 2", true, "Update Larder"),
            ("CREATE TABLE entries (note TEXT); INSERT INTO entries VALUES ('mine')", false, "another program"),
            ("PRAGMA journal_mode = WAL; PRAGMA application_id = 7", false, "another program"),
        ])
    func refused(sql: String, wasLarders: Bool, advice: String) async throws {
        if wasLarders { try await fill() }
        try scratch.execute(sql)
        let before = try scratch.files()
        for readOnly in [false, true] {
            let error = try await storageError {
                try SQLiteStorage(url: scratch.url, isReadOnly: readOnly, rebuildingIfCorrupt: !readOnly)
            }
            #expect(error?.code == .undecodable && error?.message.contains(advice) == true)
        }
        #expect(try scratch.files() == before)
    }

    @Test(
        "A damaged file is left alone, unless rebuilding sets it aside",
        arguments: [
            ("garbage", "not a database"), ("one byte", "not a database"), ("cut", "cut short"), ("page", "damaged"),
        ])
    func damaged(kind: String, cause: String) async throws {
        try await fill()
        var damaged = try Data(contentsOf: scratch.url)
        switch kind {
        case "garbage": damaged = Data(repeating: 0x41, count: 10_000)
        case "one byte": damaged = Data([0x0A])
        case "cut": damaged = damaged.prefix(damaged.count / 2)
        default: damaged.resetBytes(in: damaged.count - 40_960..<damaged.count)
        }
        try damaged.write(to: scratch.url)

        let error = try await storageError {
            let storage = try SQLiteStorage(url: scratch.url)
            let outcome = await Result.of { try await storage.retrieve(forKeys: Array(numbered(0..<200).keys)) }
            #expect(try await storage.verify().first?.code == .corrupt)
            await storage.close()
            _ = try outcome.get()
        }
        #expect(error?.code == .corrupt && error?.message.contains(cause) == true)
        #expect(try scratch.files() == ["test.sqlite": damaged])

        let rebuilt = try SQLiteStorage(url: scratch.url, rebuildingIfCorrupt: true)
        try await rebuilt.set(Data(), forKey: "a")
        #expect(try await rebuilt.sortedKeys() == ["a"])
        await rebuilt.close()
        #expect(try scratch.files().filter { $0.key.hasPrefix("test.sqlite.corrupt-") }.map(\.value) == [damaged])
    }

    @Test("A damaged entry is an error that names it, and can be replaced")
    func damagedEntry() async throws {
        try await fill()
        try scratch.execute("UPDATE entries SET metadata = x'FF' WHERE key = CAST('key-1' AS BLOB)")
        let storage = try SQLiteStorage(url: scratch.url, rebuildingIfCorrupt: true)
        #expect(try await storageError { try await storage.retrieve(forKey: "key-1") }?.code == .corrupt)
        #expect(try await storage.verify().map(\.key) == ["key-1"])
        try await storage.set(Data(), forKey: "key-1")
        #expect(try await storage.verify().isEmpty)
        #expect(try await storage.count() == 200)
    }

    @Test("A file that may not be written is refused, and can be opened read-only")
    func withoutPermission() async throws {
        try await scratch.run("set", "a", "1")
        chmod(scratch.url.path, 0o444)
        chmod(scratch.folder.url.path, 0o555)
        defer { chmod(scratch.folder.url.path, 0o755) }
        #expect(try await scratch.run("unprivileged") == ["accessDenied", "ok"])
    }

    @Test("A read-only storage creates and changes nothing, and sees later writes")
    func readOnly() async throws {
        #expect(
            try await storageError { try SQLiteStorage(url: scratch.folder["typo/a"], isReadOnly: true) }?.code
                == .unavailable)
        #expect(try scratch.files().isEmpty)
        try await fill()
        try FileManager.default.setAttributes([.modificationDate: Date() - 60], ofItemAtPath: scratch.url.path)
        let before = try scratch.files()

        let storage = try SQLiteStorage(url: scratch.url, isReadOnly: true)
        #expect(try await storage.sortedKeys().count == 200)
        #expect(try await storage.verify().isEmpty)
        #expect(try await SQLiteStorage.names(at: scratch.url) == ["default"])
        #expect(try await storageError { try await storage.remove(forKey: "key-1") }?.code == .accessDenied)
        #expect(try await storageError { try await storage.prune() }?.code == .accessDenied)
        #expect(try scratch.files() == before)

        try await scratch.run("set", "key-1", "new")
        #expect(try await storage.retrieve(forKey: "key-1") == bytes("new"))
    }

    @Test("New files and folders are private, whatever their names hold")
    func privateFiles() async throws {
        let url = scratch.folder["a b/c%41/d?mode=memory#é.sqlite"]
        let storage = try SQLiteStorage(url: url)
        try await storage.set(Data(), forKey: "a")
        let paths = [
            scratch.folder["a b"].path, scratch.folder["a b/c%41"].path, url.path, url.path + "-wal", url.path + "-shm",
        ]
        let modes = try paths.map { try FileManager.default.attributesOfItem(atPath: $0)[.posixPermissions] as? Int }
        #expect(modes == [0o700, 0o700, 0o600, 0o600, 0o600])
        await storage.close()
        #expect(try await SQLiteStorage(url: url, isReadOnly: true).contains("a"))
    }

    @Test("Arguments that cannot work are refused before anything is created")
    func invalidArguments() async throws {
        let (url, remote) = (scratch.url, try #require(URL(string: "app:test.sqlite")))
        let attempts: [() throws -> SQLiteStorage] = [
            { try SQLiteStorage(url: remote) }, { try SQLiteStorage(url: url, name: "") },
            { try SQLiteStorage(url: url, name: "a\0b") }, { try SQLiteStorage(url: url, sizeLimit: -1) },
            { try SQLiteStorage(url: url, lockTimeout: .seconds(-1)) },
            { try SQLiteStorage(url: url, isReadOnly: true, rebuildingIfCorrupt: true) },
        ]
        for attempt in attempts { #expect(try await storageError { try attempt() }?.code == .invalidArgument) }
        #expect(
            try await storageError { try SQLiteStorage(url: scratch.folder.url) }?.message.contains("folder") == true)
        #expect(try scratch.files().isEmpty)
    }

    private func fill() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        try await storage.set(contentsOf: numbered(0..<200, size: 1_000))
        await storage.close()
    }
}
