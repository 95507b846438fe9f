import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskFormatTests {
    private static let longKey = String(repeating: "long", count: 50)

    @Test("A folder of format version 1 opens, and the same entries are still written as the same bytes")
    func version1() async throws {
        let folder = try DiskFolder(copying: "standard-v1", .standard)
        let clock = TestStorageClock()
        let disk = folder.open().withClock(clock)
        #expect(try await disk.diskKeys() == ["", "caf\u{E9}", "city", Self.longKey])
        #expect(
            try await [disk.diskText(""), disk.diskText("cafe\u{301}"), disk.diskText(Self.longKey)] == ["", "1", "2"])

        var expected = EntryMetadata()
        expected.version = 0x0102_0304_0506_0708
        (expected.freshUntil, expected.expiresAt) = (clock.now + 60, clock.now + 3_600.5)
        expected.slidingLifetime = .seconds(3_600.5)
        (expected.tags, expected.origin) = (["europe", "big"], ["etag": "\"7\""])
        let entry = try #require(await disk.layer.read("city", Request()))
        #expect(entry.value == Data("Kharkiv".utf8) && entry.metadata == expected)
        let file = try Data(contentsOf: folder[#require(folder.names().first { $0.hasPrefix("Y2l0eQ_") })])
        #expect(EntryHeader(key: Array("city".utf8), entry: entry).bytes + entry.value == Array(file))
    }

    @Test("A file of a newer format is refused, and no update, fill or upkeep touches it")
    func newerVersion() async throws {
        let folder = try DiskFolder(copying: "standard-v2", .standard)
        let (disk, before) = (folder.open(), try Data(contentsOf: folder.onlyFile()))
        let errors = [
            try await storageError { try await disk.retrieve(forKey: "city") },
            try await storageError { try await disk.update(forKey: "city", default: Data()) { _ in } },
            try await storageError { try await disk.retrieve(forKey: "city") { Data() } },
        ]
        #expect(errors.allSatisfy { $0?.code == .undecodable && $0?.message.contains("format version 2") == true })
        let origin = MemoryStorage<String, Data>()
        try await origin.set(Data("origin".utf8), forKey: "city")
        #expect(try await disk.combined(with: origin).diskText("city") == "origin")
        _ = try await disk.prune()
        #expect(try Data(contentsOf: folder.onlyFile()) == before)
    }

    @Test("A plain folder opens, gives file URLs, and refuses deadlines and tags")
    func plain() async throws {
        let folder = try DiskFolder(copying: "plain-v1", .plain)
        let disk = folder.open()
        #expect(try await disk.diskKeys() == ["city", Self.longKey])
        #expect(try await Data(contentsOf: #require(disk.fileURL(forKey: "city"))) == Data("Kharkiv".utf8))
        #expect(try await disk.fileURL(forKey: "absent") == nil)
        #expect(try await DiskStorage.layout(of: folder.url) == .plain)
        let errors = [
            try await storageError { try await disk.set(Data(), forKey: "a", expiresIn: .seconds(1)) },
            try await storageError { try await disk.set(Data(), forKey: "a", tags: ["tag"]) },
            try await storageError { try await DiskStorage(directory: folder.url).fileURL(forKey: "city") },
        ]
        #expect(errors.map(\.?.code) == [.unsupported, .unsupported, .unsupported])

        try await FileManager.default.removeItem(at: #require(disk.fileURL(forKey: Self.longKey)))
        _ = try await disk.prune()
        #expect(try folder.names().count == 1)
    }

    /// In the fixture each file holds its own key. The names cover both alphabets, subfolders and a dropped last slash.
    private static let shallowsKeys = ["Kharkiv", "a?b>c?", "ab?cd>", "ab?cd?ef", "why???", "cafe\u{301}", "\u{212B}"]

    @Test("A folder that Shallows wrote is read and listed in place")
    func shallows() async throws {
        let folder = try DiskFolder(copying: "shallows", .plain)
        let (disk, names) = (folder.open(), try folder.names())
        let values = Dictionary(uniqueKeysWithValues: Self.shallowsKeys.map { ($0, Data($0.utf8)) })
        #expect(try await disk.retrieve(forKeys: Self.shallowsKeys + ["ab?", "ab?cd?", "Kharkiv?x", ""]) == values)
        #expect(try await disk.retrieve(forKeys: disk.diskKeys()) == values)
        #expect(try await disk.diskText("caf\u{E9}") == "caf\u{E9}")
        #expect(try await Data(contentsOf: #require(disk.fileURL(forKey: "ab?cd?ef"))) == values["ab?cd?ef"])
        #expect(try await disk.size() == values.values.reduce(0) { $0 + $1.count })
        #expect(try folder.names() == names)
    }

    @Test("A write or removal replaces the file that Shallows wrote, so the old value never comes back")
    func leavingShallows() async throws {
        let folder = try DiskFolder(copying: "shallows", .plain)
        let disk = folder.open()
        for key in Self.shallowsKeys {
            #expect(try await disk.update(forKey: key) { $0 += [33] } == Data(key.utf8) + [33])
        }
        #expect(try folder.names().map { $0.hasSuffix(".value") } == Self.shallowsKeys.map { _ in true })

        let (removed, cleared) = (
            try DiskFolder(copying: "shallows", .plain), try DiskFolder(copying: "shallows", .plain)
        )
        try await removed.open().remove(forKeys: Self.shallowsKeys)
        try await cleared.open().removeAll()
        #expect(try removed.names() + cleared.names() == [])
    }
}
