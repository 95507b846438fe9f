import Foundation
import Larder
import LarderLens
import LarderSQLite
import LarderSecure
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Saving and loading through lenses", .throttled)
struct SavingTests {
    @Test("Any storage can be the root", arguments: ["memory", "file", "sqlite", "defaults", "encrypted", "custom"])
    func roots(kind: String) async throws {
        let folder = try TemporaryFolder()
        let disk = DiskStorage(directory: folder["disk"])
        let box = Locked<Data?>(nil)
        let bytes: Storage<String, Data> =
            switch kind {
            case "memory": MemoryStorage<String, Data>().asStorage()
            case "file": disk.asStorage()
            case "sqlite": try SQLiteStorage(url: folder["store.sqlite"]).asStorage()
            case "defaults": UserDefaultsStorage(suiteName: "larder.tests.lens").namespaced(UUID().uuidString)
            case "encrypted": disk.encrypted(using: .random())
            default:
                Storage(
                    retrieve: { _ in box.withLock { $0 } }, set: { data, _ in box.withLock { $0 = data } },
                    remove: { _ in box.withLock { $0 = nil } })
            }
        let single: Storage<SingleKey, Account> = bytes.mapJSONObject(Account.self).singleKey("account")
        let account = try await Lens(single, default: Account())
        try await account.lens(\.visits).set(3)
        #expect(try await Lens(single, default: Account()).value == Account(visits: 3))
        try await account.remove()
        #expect(try await !bytes.contains("account"))
        withExtendedLifetime(folder) {}
    }

    @Test("A write is saved before it shows, and the next one waits for it")
    func savedFirst() async throws {
        let fixture = try await Fixture()
        let visits = fixture.account.lens(\.visits)
        let pause = fixture.storage.pauseNextWrite(.afterEffect)
        async let first: Void = visits.set(1)
        try await pause.waitUntilReached()
        async let second = visits.update { $0 *= 10 }
        #expect(visits.value == 0 && fixture.stored?.visits == 1)
        pause.release()
        _ = try await (first, second)
        #expect(visits.value == 10)
    }

    @Test("A failed save or a throwing update changes nothing, and nobody hears of it")
    func allOrNothing() async throws {
        let fixture = try await Fixture(stored: Account(visits: 1))
        let visits = fixture.account.lens(\.visits)
        let values = visits.values.makeAsyncIterator()
        for _ in 0..<2 { fixture.storage.failNextWrite(with: StorageError(.outOfSpace)) }
        #expect(try await storageError { try await visits.set(2) }?.code == .outOfSpace)
        #expect(try await storageError { try await fixture.account.remove() }?.code == .outOfSpace)
        await #expect(throws: TestFailure()) {
            try await visits.update {
                $0 = 3
                throw TestFailure()
            }
        }
        #expect(visits.value == 1 && fixture.stored?.visits == 1)
        try await visits.set(4)
        #expect(try await values.take(2) == [1, 4])
    }

    @Test("A save that landed though it threw is found out")
    func doubtfulSave() async throws {
        let fixture = try await Fixture()
        fixture.storage.failNextWrite(with: TestFailure(), .afterEffect)
        #expect(try await storageError { try await fixture.account.lens(\.visits).set(2) } != nil)
        try await eventually { fixture.account.value.visits == 2 }
    }

    @Test("A value that cannot be read is neither replaced by the default nor overwritten")
    func unreadable() async throws {
        let fixture = try await Fixture(stored: Account(visits: 7))
        for _ in 0..<3 { fixture.storage.failNextRead(with: StorageError(.accessDenied)) }
        let errors = [
            try await storageError { try await Lens(fixture.storage.singleKey("account"), default: Account()) },
            try await storageError { try await fixture.account.lens(\.visits).update { $0 += 1 } },
            try await storageError { try await fixture.account.reload() },
        ]
        #expect(errors.allSatisfy { $0?.code == .accessDenied })
        #expect(fixture.storage.calls.allSatisfy { $0.operation == .retrieve })
        #expect(fixture.account.value.visits == 7)
    }

    @Test("A root that has become undecodable can still be removed")
    func undecodable() async throws {
        let bytes = ScriptedStorage<String, Data>()
        let account = try await Lens(bytes.mapJSONObject(Account.self).singleKey("a"), default: Account())
        bytes.contents = ["a": Data("{".utf8)]
        #expect(try await storageError { try await account.lens(\.visits).set(1) }?.code == .undecodable)
        try await account.remove()
        #expect(bytes.contents.isEmpty)
    }

    @Test("Reloading reads past a cache in front, and an update starts from the storage even without it")
    func reload() async throws {
        let back = ScriptedStorage(["n": 1])
        let number = try await Lens(MemoryStorage<String, Int>().combined(with: back).singleKey("n"), default: 0)
        back.contents = ["n": 2]
        #expect(number.value == 1)
        try await number.reload()
        #expect(number.value == 2)
        back.contents = ["n": 5]
        #expect(try await number.update { $0 += 1 } == 6)
    }

    @Test("Removing a part that has already gone from the storage shows it gone")
    func alreadyRemoved() async throws {
        let fixture = try await Fixture(stored: Account(flags: ["a": 1]))
        let flag = fixture.account.lens(\.flags).lens(key: "a")
        fixture.storage.contents = ["account": Account()]
        try await flag.remove()
        #expect(flag.value == nil)
    }

    @Test("Writes, clearing and expiry in the storage arrive by themselves")
    func following() async throws {
        let clock = TestStorageClock()
        let memory = MemoryStorage<String, Int>().withClock(clock)
        let number = try await Lens(memory.singleKey("n"), default: 0)
        var values = number.values.dropFirst().makeAsyncIterator()
        try await memory.set(1, forKey: "n")
        #expect(await values.next() == 1)
        try await memory.removeAll()
        #expect(await values.next() == 0)
        try await memory.set(2, forKey: "n", expiresIn: .seconds(5))
        #expect(await values.next() == 2)
        clock.advance(by: .seconds(5))
        #expect(await values.next() == 0)
    }

    @Test("A value that another reader loads arrives too, and causes no read even if it cannot be kept")
    func fills() async throws {
        let origin = ScriptedStorage(["n": 1], isOrigin: true)
        let stack = MemoryStorage<String, Int>(costLimit: 1) { _ in 2 }.backed(by: origin)
        let lenses = [
            try await Lens(stack.singleKey("n"), default: 0), try await Lens(stack.singleKey("n"), default: 0),
        ]
        origin.contents = ["n": 2]
        #expect(try await stack.retrieve(forKey: "n") == 2)
        try await eventually { lenses.allSatisfy { $0.value == 2 } }
        #expect(origin.calls.count == 3)
    }

    @Test("A slow read of an outside change does not undo a later write")
    func neverBackInTime() async throws {
        let fixture = try await Fixture()
        let visits = fixture.account.lens(\.visits)
        let values = visits.values.makeAsyncIterator()
        let pause = fixture.storage.pauseNextRead(.afterEffect)
        try await fixture.storage.set(Account(visits: 1), forKey: "account")
        try await pause.waitUntilReached()
        async let write: Void = fixture.account.set(Account(visits: 2))
        pause.release()
        try await write
        try await visits.update { $0 += 1 }
        #expect(try await values.take(4) == [0, 1, 2, 3])
    }

    @Test("A failed read of an outside change is reported, and the value stays until the next")
    func failedFollowing() async throws {
        let (storage, failures) = (ScriptedStorage(["n": 1]), Recorder<any Error>())
        let number = try await Lens(storage.onBackgroundFailure { failures.add($0) }.singleKey("n"), default: 0)
        storage.failNextRead(with: TestFailure())
        try await storage.set(2, forKey: "n")
        try await eventually { failures.all.count == 1 }
        #expect(number.value == 1)
        try await storage.set(3, forKey: "n")
        try await eventually { number.value == 3 }
    }

    @Test("After a removal, the root shows what its storage shows from behind")
    func overlay() async throws {
        let stack = MemoryStorage<String, Int>().backed(by: ScriptedStorage(["n": 7]))
        let number = try await Lens(stack.singleKey("n"), default: 0)
        try await number.set(1)
        try await number.remove()
        #expect(number.value == 7)
    }

    @Test("1,000 concurrent updates through sibling lenses of two roots all survive")
    func siblings() async throws {
        let single: Storage<SingleKey, [Int: Int]> = MemoryStorage<String, [Int: Int]>().singleKey("counts")
        let roots = [try await Lens(single, default: [:]), try await Lens(single, default: [:])]
        try await concurrently(1_000) { index in
            try await roots[index % 2].lens(key: index % 5).unwrapped(default: 0).update { $0 += 1 }
        }
        let expected = [0: 200, 1: 200, 2: 200, 3: 200, 4: 200]
        #expect(try await single.retrieve() == expected)
        try await eventually { roots.allSatisfy { $0.value == expected } }
    }

    @Test("1,000 concurrent updates from two processes on one file all survive, and reach a lens that watches")
    func processes() async throws {
        let folder = try TemporaryFolder()
        let disk = DiskStorage(directory: folder.url, watching: true)
        let counts = try await Lens(disk.mapJSONObject([String: Int].self).singleKey("counts"), default: [:])
        let children = try ["left", "right"].map {
            try ChildProcess(Programs.built("LensChild"), [folder.url.path, $0, "500"])
        }
        try await eventually { children.allSatisfy { !$0.output.isEmpty || !$0.isRunning } }
        try await disk.set(Data(), forKey: "start")
        for child in children { try await child.waitForSuccess() }
        let expected = ["left": 500, "right": 500]
        try #require(try await disk.mapJSONObject([String: Int].self).retrieve(forKey: "counts") == expected)
        try await eventually { counts.value == expected }
        withExtendedLifetime(folder) {}
    }
}
