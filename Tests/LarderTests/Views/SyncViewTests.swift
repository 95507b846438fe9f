import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct SyncViewTests {
    @Test("Every operation works without await")
    func operations() throws {
        let clock = TestStorageClock()
        let storage: SyncStorage<String, Int> = MemoryStorage<String, Int>().combined(with: MemoryStorage())
            .withClock(clock).makeSyncStorage()

        try storage.set(1, forKey: "a")
        try storage.set(contentsOf: ["b": 2, "c": 3, "d": 4, "e": 5])
        try storage.set(6, forKey: "brief", expiresIn: .seconds(1))
        try storage.set(7, forKey: "tagged", tags: ["old"])
        #expect(try storage.keys(withPrefix: "b").sorted() == ["b", "brief"])
        clock.advance(by: .seconds(1))
        try storage.removeAll(tagged: "old")
        try storage.remove(forKey: "c")
        try storage.remove(forKeys: ["d", "e"])
        let results: [Int?] = [
            try storage.update(forKey: "a") { $0 += 10 }, try storage.update(forKey: "f", default: 7) { $0 += 1 },
            try storage.retrieve(forKey: "g") { 9 }, try storage.retrieve(forKey: "g") { 0 },
            try storage.retrieve(forKey: "b"), try storage.retrieveIfPresent(forKey: "c"), storage.peek(forKey: "a"),
        ]

        #expect(results == [11, 8, 9, 9, 2, nil, 11])
        #expect(try storage.retrieve(forKeys: storage.keys()) == ["a": 11, "b": 2, "f": 8, "g": 9])
        #expect(try storage.contains("a"))
        try storage.removeAll()
        #expect(try !storage.contains("a"))
    }

    @Test("A single key has keyless operations")
    func keyless() throws {
        let storage = MemoryStorage<String, Int>().singleKey("a").makeSyncStorage()

        var results: [Int?] = [try storage.retrieveIfPresent(), try storage.update(default: 1) { $0 += 1 }]
        try storage.set(3)
        results += [try storage.update { $0 += 1 }, storage.peek()]
        try storage.remove()
        results.append(try storage.retrieve { 5 })
        try storage.set(6, tags: ["old"])
        results.append(try storage.retrieve())
        try storage.removeAll(tagged: "old")
        results.append(storage.peek())

        #expect(results == [nil, 2, 4, 4, 5, 6, nil])
    }

    @Test("Read-only and write-only storages have their halves")
    func halves() throws {
        let memory = MemoryStorage<String, Int>()
        try memory.asWriteOnlyStorage().makeSyncStorage().set(1, forKey: "a")
        #expect(try memory.asReadOnlyStorage().makeSyncStorage().retrieve(forKey: "a") == 1)
    }

    @Test("A stored nil is a value, and a miss throws")
    func storedNil() throws {
        let storage = MemoryStorage<String, Int?>().makeSyncStorage()
        try storage.set(nil, forKey: "a")

        #expect(try storage.retrieve(forKey: "a") == nil)
        #expect(try storage.retrieveIfPresent(forKey: "a") == .some(nil))
        let error = #expect(throws: StorageError.self) { try storage.retrieve(forKey: "b") }
        #expect(error?.code == .notFound)
    }

    @Test("A loader can read another key synchronously, and reading its own throws")
    func nestedLoads() throws {
        let storage = MemoryStorage<Int, Int>().makeSyncStorage()
        @Sendable func depth(_ key: Int) throws -> Int {
            try storage.retrieve(forKey: key) { key == 0 ? 0 : try depth(key - 1) + 1 }
        }

        #expect(try depth(20) == 20)
        let error = #expect(throws: StorageError.self) {
            try storage.retrieve(forKey: -1) { try storage.retrieve(forKey: -1) { 0 } }
        }
        #expect(error?.code == .circularLoad)
    }

    @Test("A transform that blocks on a read of its own key, during a promotion, throws")
    func circularTransform() async throws {
        let own = Locked<SyncStorage<String, Int>?>(nil)
        defer { _ = own.withLock { $0.take() } }
        let back = MemoryStorage<String, Int>()
        try await back.set(1, forKey: "a")
        let mapped = back.mapValues(to: Int.self) { value in
            try own.withLock { $0 }?.retrieve(forKey: "a") ?? value
        } transformOut: {
            $0
        }
        let stack = MemoryStorage().combined(with: mapped)
        own.withLock { $0 = stack.makeSyncStorage() }

        #expect(try await storageError { try await stack.retrieve(forKey: "a") }?.code == .circularLoad)
    }
}
