import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskProcessTests {
    private struct Seat: Codable, Hashable {
        var row: Int
        var letter: String
    }

    @Test("Four processes that add 250 each reach 1,000", arguments: diskLayouts)
    func sharedCounter(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        #expect(try await ProcessChecks.countTogether(in: folder.open().asStorage(), launch: folder.launch) == 1_000)
        #expect(try folder.names().count == 2)
    }

    @Test(
        "Killed writers lose no acknowledged write, tear no value, and leave no file for good", arguments: diskLayouts)
    func kills(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let writes = try await ProcessChecks.killWriters(open: { folder.open().asStorage() }, launch: folder.launch)
        #expect(writes >= ProcessChecks.killCount)
        let disk = folder.open()
        try await eventually { try folder.names().count == 4 }
        #expect(try await disk.diskKeys() == ["key-0", "key-1", "key-2", "key-3"])
    }

    @Test("Integer, UUID and struct keys that one process wrote are hits in another")
    func typedKeys() async throws {
        let (folder, id) = (try DiskFolder(), UUID())
        try await folder.inAnotherProcess("set-typed-keys", id.uuidString)
        let texts = folder.open().mapString()
        let found = [
            try await texts.mapKeys(to: Int.self).retrieve(forKey: -7),
            try await texts.mapKeys(to: UUID.self).retrieve(forKey: id),
            try await texts.mapKeys(to: Seat.self).retrieve(forKey: Seat(row: 12, letter: "C")),
        ]
        #expect(found == ["integer", "uuid", "struct"])
    }

    @Test("A fill does not replace what another process wrote during the load", arguments: diskLayouts)
    func lateFill(layout: DiskLayout) async throws {
        let (folder, pause) = (try DiskFolder(layout), Pause())
        let disk = folder.open()
        async let loaded = disk.retrieve(forKey: "key") {
            try await pause.hold()
            return Data("loaded".utf8)
        }
        try await pause.waitUntilReached()
        try await folder.inAnotherProcess("set", "key", "newer")
        pause.release()
        _ = try await loaded
        #expect(try await disk.diskText("key") == "newer")
        #expect(try folder.names().count == 1)
    }

    @Test("The size limit comes to cover what another process wrote")
    func sharedLimit() async throws {
        let folder = try DiskFolder()
        let disk = folder.open(sizeLimit: 50_000)
        try await disk.set(Data(), forKey: "first")
        try await folder.inAnotherProcess("fill", "50000")
        for index in 0..<20 { try await disk.set(Data(count: 1_000), forKey: "parent-\(index)") }
        try await eventually { try await disk.size() <= 50_000 }
        #expect(try await disk.size() > 48_000)
    }

    @Test("A write to a locked folder that is over its limit does not wait for the eviction, which comes later")
    func impatientEviction() async throws {
        let folder = try DiskFolder()
        for index in 0..<10 { try await folder.open().set(Data(count: 1_000), forKey: "key-\(index)") }
        let holder = open(folder.url.path, O_RDONLY | O_CLOEXEC)
        defer { close(holder) }
        try #require(flock(holder, LOCK_EX) == 0)

        let (disk, failures) = (
            DiskStorage(directory: folder.url, sizeLimit: 5_000, lockTimeout: .zero), Recorder<any Error>()
        )
        let reporting = disk.onBackgroundFailure(failures.add)
        #expect(try await storageError { try await reporting.set(Data(), forKey: "new") }?.code == .unavailable)
        // Had the write waited for the eviction in the background, that would have given up and said so by now.
        #expect(failures.all.isEmpty)
        flock(holder, LOCK_UN)
        try await eventually { try await disk.size() <= 5_000 }
    }

    @Test(
        "While the folder is locked, reads go on, and writers wait without threads or files, give up or are cancelled")
    func heldLock() async throws {
        let folder = try DiskFolder()
        let patient = DiskStorage(directory: folder.url, lockTimeout: .seconds(300))
        try await patient.set(Data("old".utf8), forKey: "key")
        let holder = open(folder.url.path, O_RDONLY | O_CLOEXEC)
        defer { close(holder) }
        try #require(flock(holder, LOCK_EX) == 0)

        let hasty = DiskStorage(directory: folder.url, lockTimeout: .milliseconds(20))
        let error = try await storageError { try await hasty.set(Data(), forKey: "key") }
        #expect(error?.code == .unavailable && error?.message.contains("another process") == true)

        let cancelled = Task { try await patient.set(Data(), forKey: "key") }
        try await eventually { try folder.names().count == 2 }
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }

        // There are more writers than their process has threads, or may have open files.
        let crowd = try folder.launch(["crowd"])
        async let behind: Void = patient.set(Data(), forKey: "patient")
        try await eventually { try folder.names().count == 302 || !crowd.isRunning }
        #expect(try await patient.diskText("key") == "old")
        #expect(try await storageError { try await hasty.set(Data(), forKey: "key") }?.code == .unavailable)
        flock(holder, LOCK_UN)
        try await behind
        try await crowd.waitForSuccess()
        #expect(try await patient.count() == 302)
    }
}
