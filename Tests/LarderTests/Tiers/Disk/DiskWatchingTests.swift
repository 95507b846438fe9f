import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskWatchingTests {
    private static let longKey = String(repeating: "k", count: 1_000)

    @Test("Another process's changes reach observers and drop the copy in memory", arguments: diskLayouts, [1, 1_000])
    func foreignChanges(layout: DiskLayout, keySize: Int) async throws {
        let (folder, key) = (try DiskFolder(layout), String(repeating: "k", count: keySize))
        let stack = MemoryStorage<String, Data>().combined(with: folder.open(watching: true))
        try await stack.set(Data("mine".utf8), forKey: key)
        try await stack.set(Data(), forKey: "other")
        var changes = stack.changes().makeAsyncIterator()

        try await folder.inAnotherProcess("set", key, "theirs")
        #expect(await changes.next()?.key == key)
        #expect(try await stack.diskText(key) == "theirs")
        try await folder.inAnotherProcess("remove", key)
        #expect(await changes.next()?.key == key)
        #expect(try await stack.diskText(key) == nil)
        #expect(stack.peek(forKey: "other") != nil)
    }

    @Test("This process's own changes are reported once", arguments: diskLayouts)
    func noEcho(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let (watched, unwatched) = (folder.open(watching: true), folder.open())
        #expect(watched.capabilities.subtracting(unwatched.capabilities) == .watching)
        var changes = watched.changes().makeAsyncIterator()
        for disk in [watched, unwatched] {
            try await disk.set(Data(), forKey: "a")
            for _ in 0..<2 { try await disk.remove(forKey: "a") }
        }
        try await folder.inAnotherProcess("set", "a", "theirs")
        var kinds: [StorageChangeKind?] = []
        for _ in 0..<7 { kinds.append(await changes.next()?.kind) }
        try await folder.inAnotherProcess("set", "end", "")
        #expect(kinds == [.set, .removed, .removed, .set, .removed, .removed, .invalidated])
        #expect(await changes.next()?.key == "end")
    }

    @Test("The removal of a long key that this process never saw is reported as a change to any key")
    func unseenLongKey() async throws {
        let folder = try DiskFolder()
        try await folder.inAnotherProcess("set", Self.longKey, "theirs")
        var changes = folder.open(watching: true).changes().makeAsyncIterator()
        try await folder.inAnotherProcess("remove", Self.longKey)
        let change = try #require(await changes.next())
        #expect(change.key == nil && change.kind == .invalidated)
    }

    @Test("The watch follows a folder that is made, deleted and made again by others")
    func changingFolder() async throws {
        let folder = try DiskFolder()
        let stack = MemoryStorage<String, Data>().combined(with: folder.open(watching: true))
        for round in ["1", "2"] {
            try await folder.inAnotherProcess("set", "key", round)
            try await eventually { try await stack.diskText("key") == round && stack.peek(forKey: "key") != nil }
            try FileManager.default.removeItem(at: folder.parent.url)
            try await eventually { try await stack.diskText("key") == nil }
        }
    }

    @Test("A watch that cannot be set up is tried again, and then memory is used again")
    func lostWatch() async throws {
        let folder = try DiskFolder()
        try FileManager.default.createSymbolicLink(at: folder.url, withDestinationURL: folder.url)
        let stack = MemoryStorage<String, Data>().combined(with: folder.open(watching: true))
        var changes = stack.changes().makeAsyncIterator()
        try FileManager.default.removeItem(at: folder.url)
        for round in ["1", "2"] {
            try await folder.inAnotherProcess("set", "key", round)
            try await eventually { try await stack.diskText("key") == round }
        }
        #expect(await changes.next()?.kind == .invalidated)
        try await eventually { try await stack.contains("key") && stack.peek(forKey: "key") != nil }
    }

    @Test("A watched file is reported when it appears and when it is written in place")
    func watchedFile() async throws {
        let (parent, events) = (try TemporaryFolder(), Recorder<String>())
        let watcher = FileWatcher(path: parent["log"].path) { events.add("\($0)") }
        #expect(FileManager.default.createFile(atPath: parent["log"].path, contents: nil))
        try await eventually { events.all.contains("unknown") }
        try FileHandle(forWritingTo: parent["log"]).write(contentsOf: [1])
        try await eventually { events.all.contains { $0.hasPrefix("changed") } }
        withExtendedLifetime(watcher) {}
    }

    #if os(Linux)
    @Test("When the system drops events, every copy in memory is dropped, and the watch goes on")
    func overflow() async throws {
        let folder = try DiskFolder()
        let disk = folder.open(watching: true)
        let stack = MemoryStorage<String, Data>().combined(with: disk)
        try await stack.set(Data("old".utf8), forKey: "key")

        // The watcher's thread is held inside an observer while the kernel's queue fills up.
        let (arrivals, release) = (Recorder<Bool>(), DispatchSemaphore(value: 0))
        let stall = disk.layer.observe(
            "stall",
            .immediate { event in
                guard event.key != nil else { return }
                arrivals.add(true)
                release.wait()
            })
        try await folder.inAnotherProcess("set", "stall", "")
        try await eventually { !arrivals.all.isEmpty }
        let setting = try String(contentsOfFile: "/proc/sys/fs/inotify/max_queued_events", encoding: .utf8)
        let capacity = try #require(Int(setting.trimmingCharacters(in: .newlines)))
        // The kernel merges an event with an equal one just before it, so two files take turns.
        let files = ["x", "y"].map { open(folder[$0].path, O_WRONLY | O_CREAT | O_CLOEXEC, 0o600) }
        for index in 0..<capacity { pwrite(files[index % 2], "1", 1, 0) }
        for file in files { close(file) }
        try await folder.inAnotherProcess("set", "key", "unheard")
        #expect(try await stack.diskText("key") == "old")
        release.signal()

        try await eventually { try await stack.diskText("key") == "unheard" && stack.peek(forKey: "key") != nil }
        try await folder.inAnotherProcess("set", "key", "heard")
        try await eventually { try await stack.diskText("key") == "heard" }
        withExtendedLifetime(stall) {}
    }
    #endif
}
