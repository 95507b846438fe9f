import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// `entry`, `refresh`, `invalidate`, `modify` and `contains`.
@Suite(.throttled)
struct CopyOperationTests {
    let memory = MemoryStorage<String, Int>()
    let middle = ScriptedStorage<String, Int>()
    let origin = ScriptedStorage(["a": 1], isOrigin: true)
    var stack: Storage<String, Int> { memory.combined(with: middle).backed(by: origin) }

    @Test("An entry has its value's deadline and tags")
    func entry() async throws {
        let clock = TestStorageClock()
        let stack = stack.withClock(clock)
        try await stack.set(5, forKey: "b", expiresIn: .seconds(60), tags: ["t"])

        let entry = try #require(try await stack.entry(forKey: "b"))

        #expect(entry.value == 5 && entry.metadata.tags == ["t"] && entry.metadata.expiresAt == clock.now + 60)
        #expect(try await stack.entry(forKey: "c") == nil)
    }

    @Test("A refresh replaces every copy, and observers see it", arguments: [2, nil])
    func refresh(latest: Int?) async throws {
        let stack = stack
        var values = stack.values(forKey: "a").makeAsyncIterator()
        #expect(try await values.next() == 1)
        origin.contents["a"] = latest

        #expect(try await stack.refresh(forKey: "a") == latest)

        #expect(memory.peek(forKey: "a") == latest && middle.contents["a"] == latest)
        #expect(try await values.next() == .some(latest))
    }

    @Test("A refresh through a one-way mapping drops the copies of another stack over that mapping")
    func refreshThroughOneWayMapping() async throws {
        let origin = ScriptedStorage(["key-1": "new"])
        let mapped = MemoryStorage().backed(by: origin).mapKeys(to: Int.self) { "key-\($0)" }
        let cached = MemoryStorage().combined(with: mapped)
        try await cached.set("old", forKey: 1)

        #expect(try await mapped.refresh(forKey: 1) == "new")
        #expect(try await cached.retrieve(forKey: 1) == "new")
    }

    @Test("A refresh that is cancelled, and still replaces a value behind a copy, drops that copy")
    func cancelledRefresh() async throws {
        let (middle, origin) = (ScriptedStorage<Int, String>(), ScriptedStorage([1: "new"]))
        let cached = MemoryStorage().combined(with: middle.backed(by: origin))
        try await cached.set("old", forKey: 1)
        let filling = middle.pauseNextWrite(.afterEffect)
        let refresh = Task { try await cached.refresh(forKey: 1) }
        try await filling.waitUntilReached()
        refresh.cancel()
        _ = await refresh.result
        filling.release()

        try await eventually { try await cached.retrieve(forKey: 1) == "new" }
    }

    @Test("A refresh that fails leaves the copies")
    func failedRefresh() async throws {
        _ = try await stack.retrieve(forKey: "a")
        origin.failNextRead(with: TestFailure())

        await #expect(throws: StorageError.self) { try await stack.refresh(forKey: "a") }
        #expect(memory.peek(forKey: "a") == 1 && middle.contents == ["a": 1])
    }

    @Test("A refresh whose result cannot be kept drops the old copy, or else throws", arguments: [1, 2])
    func unkeptRefresh(failures: Int) async throws {
        _ = try await stack.retrieve(forKey: "a")
        origin.contents["a"] = 2
        for _ in 0..<failures { middle.failNextWrite(with: TestFailure()) }

        #expect((try? await stack.refresh(forKey: "a")) == (failures == 1 ? 2 : nil))
        #expect(middle.contents == (failures == 1 ? [:] : ["a": 1]))
    }

    @Test("A copy that cannot be evicted is not read once its original is gone", arguments: [false, true])
    func unevictedCopy(isInvalidation: Bool) async throws {
        let front = PuppetTier("front")
        let stack = front.combined(with: middle.backed(by: origin))
        _ = try await stack.retrieve(forKey: "a")
        origin.contents["a"] = 2
        for _ in 0..<3 { front.failNext(.beforeWrite) }

        await #expect(throws: StorageError.self) {
            try await isInvalidation ? stack.invalidate(forKey: "a") : stack.erased.evict([AnyKey("a")])
        }
        #expect(front.contents == ["a": 1] && middle.contents.isEmpty)
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }

    @Test("A refresh asks each origin of a chain, and past a remembered miss")
    func chain() async throws {
        let first = ScriptedStorage<String, Int>(isOrigin: true)
        let stack = memory.backed(by: first.rememberingMisses(for: .seconds(600))).backed(by: origin)
        #expect(try await stack.retrieve(forKey: "a") == 1)
        first.contents = ["a": 7]

        #expect(try await stack.refresh(forKey: "a") == 7)
        memory.evict(fraction: 1)
        #expect(try await stack.retrieve(forKey: "a") == 7)
    }

    @Test("Invalidating drops the copies, and never the last tier's own value")
    func invalidate() async throws {
        let (server, pair) = (ScriptedStorage<String, Int>(), memory.combined(with: middle))
        try await pair.set(5, forKey: "a")

        try await pair.invalidate(forKey: "a")
        #expect(memory.count == 0 && middle.contents == ["a": 5])

        try await pair.pushing(to: server).backed(by: origin).invalidate(forKey: "a")
        #expect(middle.contents == [:] && origin.contents == ["a": 1] && server.calls == [])
    }

    @Test("It ends a remembered miss and a load under way, and observers read again")
    func invalidateWork() async throws {
        let stack = memory.backed(by: origin.rememberingMisses(for: .seconds(600)))
        var values = stack.values(forKey: "b").makeAsyncIterator()
        #expect(try await values.next() == .some(nil))
        let loading = origin.pauseNextRead(.afterEffect)
        async let early = stack.retrieve(forKey: "a")
        try await loading.waitUntilReached()
        origin.contents = ["a": 2, "b": 3]

        for key in ["a", "b"] { try await stack.invalidate(forKey: key) }
        loading.release()

        #expect(try await early == 1)
        #expect(try await stack.retrieve(forKey: "a") == 2)
        #expect(try await values.next() == 3)
    }

    @Test("Modifying creates, changes and removes, and writes nothing for a key that stays missing")
    func modify() async throws {
        let stack = memory.combined(with: middle)

        #expect(try await stack.modify(forKey: "a") { _ in } == nil)
        #expect(middle.calls.count == 1)
        #expect(try await stack.modify(forKey: "a") { $0 = ($0 ?? 0) + 1 } == 1)
        #expect(try await stack.modify(forKey: "a") { $0? += 1 } == 2)
        #expect(try await stack.modify(forKey: "a") { $0 = nil } == nil)
        #expect(memory.count == 0 && middle.contents == [:])
    }

    @Test("A stored nil is a value, and not a missing one")
    func optionalValues() async throws {
        let stack = MemoryStorage<Int?, Int?>().combined(with: MemoryStorage())

        #expect(try await stack.modify(forKey: nil) { $0 = .some(nil) } == .some(nil))
        #expect(try await stack.retrieve(forKeys: [nil, 1]) == [nil: nil])
        #expect(try await stack.refresh(forKey: nil) == .some(nil))
        #expect(try await stack.update(forKey: 1, default: nil) { _ in } == nil)
    }

    @Test("A copy that `contains` finds stale is confirmed with its bytes, though it was found without them")
    func contains() async throws {
        let folder = try TemporaryFolder()
        let disk = DiskStorage(directory: folder.url)
        var stale = Entry(Data(count: 100_000))
        (stale.metadata.freshUntil, stale.metadata.origin) = (.distantPast, ["etag": "1"])
        _ = try await disk.layer.apply([Mutation(key: "a", entry: stale)], Request())
        let confirming = ReadOnlyStorage<String, Data> { _ in throw NotModified(metadata: EntryMetadata()) }

        #expect(try await disk.backed(by: confirming).contains("a"))
        let confirmed = try #require(try await disk.entry(forKey: "a"))
        #expect(confirmed.value == stale.value && confirmed.metadata.freshUntil == nil)
    }

    @Test("One cold read is counted once in each tier")
    func counts() async throws {
        let stack = stack
        _ = try await stack.retrieve(forKey: "a")

        #expect(stack.statistics.map { [$0.hits, $0.misses, $0.loads] } == [[0, 1, 1], [0, 1, 1], [1, 0, 0]])
    }
}
