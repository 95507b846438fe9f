import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskUpkeepTests {
    @Test(
        "A size limit holds after every write, and reopening with a larger one evicts nothing", arguments: diskLayouts)
    func sizeLimit(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        do {
            let disks = [folder.open(sizeLimit: 1_000_000), folder.open(sizeLimit: 1_000_000)]
            var largest = 0
            for index in 0..<160 {
                try await disks[index % 2].set(Data(count: 50_000 + index), forKey: "key-\(min(index, 60))")
                largest = max(largest, try await disks[0].size())
            }
            #expect((950_000...1_000_000).contains(largest))
            #expect(disks[0].statistics.map(\.evictions) == [61 - 19])
        }
        let reopened = folder.open(sizeLimit: 10_000_000)
        try await reopened.set(Data(), forKey: "another")
        #expect(try await reopened.count() == 20)
        #expect(try await reopened.size() == folder.recount())
    }

    @Test("Concurrent writers end within the limit, and do not evict more than they must")
    func concurrentWriters() async throws {
        let folder = try DiskFolder(.plain)
        let disk = folder.open(sizeLimit: 20_000)
        try await concurrently(200) { try await disk.set(Data(count: 1_000), forKey: "key-\($0)") }
        #expect(try folder.recount() == 20_000)
    }

    @Test("Without a record of uses the oldest file goes first, and later a newcomer that nobody has read")
    func evictionOrder() async throws {
        let folder = try DiskFolder(.plain)
        for key in ["a", "b", "c", "d"] { try await folder.open().set(Data(count: 1_000), forKey: key) }
        let disk = folder.open(sizeLimit: 4_000)
        try await disk.set(Data(count: 1_000), forKey: "e")
        _ = try await disk.retrieve(forKey: "b")
        try await disk.set(Data(count: 1_000), forKey: "f")
        #expect(try await disk.diskKeys() == ["b", "c", "d", "f"])
    }

    @Test("A large folder is listed in pages, and brought within a smaller limit in the background")
    func largeFolder() async throws {
        let folder = try DiskFolder()
        let keys = (1_000..<3_100).map(String.init)
        try await folder.open().set(contentsOf: Dictionary(uniqueKeysWithValues: keys.map { ($0, Data()) }))
        #expect(try await folder.open().diskKeys() == keys)
        let limit = try await folder.open().size() / 21
        let disk = folder.open(sizeLimit: limit)
        try await eventually { try folder.names().count == 100 }
        #expect(try await disk.size() == limit)
    }

    @Test("An expired entry is absent, and its file goes without a sweep or another read")
    func expiry() async throws {
        let (folder, clock) = (try DiskFolder(), TestStorageClock())
        let disk = folder.open().withClock(clock)
        for key in ["short", "renewed"] { try await disk.set(Data(), forKey: key, expiresIn: .seconds(10)) }
        try await disk.set(Data(), forKey: "long", expiresIn: .seconds(100))
        // This process's timer knows nothing of the new entry, which has no deadline.
        try await folder.inAnotherProcess("set", "renewed", "for ever")
        clock.advance(by: .seconds(11))
        #expect(try await disk.diskKeys() == ["long", "renewed"])
        try await eventually { try folder.names().count == 2 }
        #expect(try await disk.contains("short") == false && disk.peek(forKey: "short") == nil)
        clock.advance(by: .seconds(90))
        try await eventually { disk.statistics.map(\.evictions) == [2] }
        #expect(try await disk.diskText("renewed") == "for ever")
        #expect(try folder.names().count == 1)
    }

    @Test("Deadlines survive a copy without file dates, and the copy reclaims its files unread")
    func copiedFolder() async throws {
        let (folder, copy, clock) = (try DiskFolder(), try DiskFolder(), TestStorageClock())
        let original = folder.open().withClock(clock)
        try await original.set(Data(), forKey: "short", expiresIn: .seconds(10))
        try await original.set(Data(), forKey: "long", expiresIn: .seconds(20))
        try FileManager.default.createDirectory(at: copy.url, withIntermediateDirectories: true)
        for name in try folder.names() { try Data(contentsOf: folder[name]).write(to: copy[name]) }

        let disk = copy.open().withClock(clock)
        clock.advance(by: .seconds(9))
        #expect(try await disk.diskKeys() == ["long", "short"])
        clock.advance(by: .seconds(1))
        try await eventually { try copy.names().count == 1 }
        #expect(try await disk.diskKeys() == ["long"])
    }

    @Test("Inspecting changes nothing, verifying names each bad file, and pruning deletes what is dead")
    func tools() async throws {
        let folder = try DiskFolder()
        #expect(try await DiskStorage.layout(of: folder.url) == nil && !folder.exists)
        do {
            let past = folder.open().withClock(TestStorageClock(now: Date(timeIntervalSince1970: 0)))
            try await past.set(contentsOf: ["a": Data([1]), "b": Data([2])])
            try await past.set(Data(), forKey: "c", expiresIn: .seconds(1))
        }
        try Data("junk".utf8).write(to: folder[folder.names()[0]])
        let names = try folder.names()

        let inspected = DiskStorage(inspecting: folder.url)
        let result = try await inspected.verify()
        #expect(result.fileCount == 3 && result.expiredCount == 1)
        #expect(result.problems.map { "\($0.error.code) \($0.error.key ?? "")" } == ["corrupt a"])
        #expect(try await inspected.contains("c") == false)
        #expect(try await storageError { try await inspected.remove(forKey: "b") }?.code == .accessDenied)
        #expect(try await storageError { try await inspected.prune() }?.code == .accessDenied)
        #expect(try await DiskStorage.layout(of: folder.url) == .standard && folder.names() == names)

        #expect(try await folder.open().prune().expiredCount == 1)
        #expect(try folder.names().count == 2)
    }
}
