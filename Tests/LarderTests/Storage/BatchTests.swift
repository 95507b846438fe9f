import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// An origin that doubles its keys, knows no negative ones, and records its calls.
private final class Database: Sendable {
    let calls = Recorder<[Int]>()
    private let script = Locked<[@Sendable () async throws -> Void]>([])

    func pauseNextCall() -> Pause {
        let pause = Pause()
        script.withLock { $0.append(pause.hold) }
        return pause
    }

    func failNextCall() { script.withLock { $0.append { throw TestFailure() } } }

    func passNextCall() { script.withLock { $0.append {} } }

    @Sendable func load(_ keys: [Int]) async throws -> [Int: Int] {
        calls.add(keys.sorted())
        try await script.withLock { $0.isEmpty ? nil : $0.removeFirst() }?()
        return Dictionary(uniqueKeysWithValues: keys.filter { $0 >= 0 }.map { ($0, $0 * 2) })
    }

    func storage(upTo limit: Int = 10_000) -> ReadOnlyStorage<Int, Int> { .batched(upTo: limit, retrieve: load) }
}

@Suite(.throttled)
struct BatchTests {
    private let database = Database()
    private let memory = MemoryStorage<Int, Int>()

    private func doubles(_ keys: some Sequence<Int>) -> [Int: Int] {
        Dictionary(uniqueKeysWithValues: keys.map { ($0, $0 * 2) })
    }

    @Test("A half-warm page is one call through every combinator and guard", arguments: [500, 5_000])
    func page(size: Int) async throws {
        let middle = ScriptedStorage<Int, Int>(capabilities: [.metadata, .tags, .clearing, .atomicBatches])
        let origin = database.storage().timingOut(after: .seconds(600)).retrying().breakingCircuit()
            .limitingConcurrentLoads(to: 2).rememberingMisses(for: .seconds(600)).mapValues { $0 }
            .mapKeys { (key: Int) in key }.treatingUndecodableAsMissing()
        let stack = memory.combined(with: middle).backed(by: origin).expiring(after: .seconds(600))
            .tagging { _, _ in ["page"] }.staleOnError(for: .seconds(1)).fallback { throw $0 }
        try await stack.set(contentsOf: doubles(0..<size / 2))

        #expect(try await stack.retrieve(forKeys: -1..<size) == doubles(0..<size))

        #expect(database.calls.all == [[-1] + (size / 2..<size)])
        #expect(middle.contents == doubles(0..<size) && memory.count == size)
    }

    @Test("The halves of a zip are each asked once")
    func zipped() async throws {
        let other = Database()
        let pairs = try await zip(database.storage(), other.storage()).retrieve(forKeys: -1..<3)

        #expect(pairs.mapValues { $0.0 + $0.1 } == [0: 0, 1: 4, 2: 8])
        #expect(database.calls.all + other.calls.all == [[-1, 0, 1, 2], [-1, 0, 1, 2]])
    }

    @Test("Overlapping batches and single reads load each key once", arguments: [false, true])
    func sharing(withLoader: Bool) async throws {
        let stack = withLoader ? memory.asStorage() : memory.backed(by: database.storage())
        let page: @Sendable (Range<Int>) async throws -> [Int: Int] = { [database] in
            try await withLoader ? stack.retrieve(forKeys: $0, orLoad: database.load) : stack.retrieve(forKeys: $0)
        }
        let (first, second) = (database.pauseNextCall(), database.pauseNextCall())
        async let early = page(0..<4)
        try await first.waitUntilReached()
        async let late = page(2..<6)
        try await second.waitUntilReached()
        async let single = page(3..<4)

        first.release()
        second.release()

        #expect(try await [early, late, single] == [doubles(0..<4), doubles(2..<6), [3: 6]])
        #expect(database.calls.all == [[0, 1, 2, 3], [4, 5]])
    }

    @Test("A write during a batch keeps its key from being filled, and no other")
    func overtaken() async throws {
        let loading = database.pauseNextCall()
        async let page = memory.backed(by: database.storage()).retrieve(forKeys: 0..<4)
        try await loading.waitUntilReached()

        try await memory.set(-1, forKey: 1)
        try await memory.remove(forKey: 2)
        loading.release()

        #expect(try await page == doubles(0..<4))
        #expect(try await memory.retrieve(forKeys: 0..<4) == [0: 0, 1: -1, 3: 6])
    }

    @Test("Nor does a batch replace what another process wrote meanwhile")
    func sharedFront() async throws {
        let shared = PuppetTier(capabilities: [.metadata, .sharedUpdates])
        let loading = database.pauseNextCall()
        async let page = shared.mapKeys(to: Int.self).backed(by: database.storage()).retrieve(forKeys: 0..<3)
        try await loading.waitUntilReached()

        shared.tamper("1", Entry(-1))
        loading.release()

        #expect(try await page == doubles(0..<3))
        #expect(shared.contents == ["0": 0, "1": -1, "2": 4])
    }

    @Test("A batch whose caller is cancelled goes on for a reader of one of its keys")
    func cancelledLeader() async throws {
        let tier = BackedLayer(front: memory.erased, back: database.storage().erasedReads, fills: true)
        let (stack, loading) = (Storage<Int, Int>(tier), database.pauseNextCall())
        let page = Task { try await stack.retrieve(forKeys: 0..<3) }
        try await loading.waitUntilReached()
        async let single = stack.retrieve(forKey: 1)
        try await eventually { tier.overlay.loads.waiterCount(forKey: AnyKey(1)) == 4 }

        page.cancel()
        await #expect(throws: CancellationError.self) { try await page.value }
        loading.release()

        #expect(try await single == 2)
        #expect(database.calls.all.count == 1)
    }

    @Test("When a part fails, the call throws and the other parts are kept")
    func partialFailure() async throws {
        database.passNextCall()
        database.failNextCall()
        let stack = memory.backed(by: database.storage(upTo: 2))

        #expect(try await storageError { try await stack.retrieve(forKeys: 0..<6) }?.code == .unavailable)

        #expect(database.calls.all.map(\.count) == [2, 2, 2])
        #expect(try await Set(memory.keys().collect()) == Set(database.calls.all[0] + database.calls.all[2]))
    }

    @Test("Another try asks only for the keys that failed")
    func retry() async throws {
        database.failNextCall()
        let origin = database.storage(upTo: 2).retrying(backoff: Backoff(initial: .zero))

        #expect(try await origin.retrieve(forKeys: 0..<4) == doubles(0..<4))
        #expect(database.calls.all.count == 3 && database.calls.all[2] == database.calls.all[0])
    }

    @Test("An origin of single keys is not asked for the rest of a batch that has failed")
    func outage() async throws {
        let asked = Recorder<Int>()
        let origin = ReadOnlyStorage<Int, Int> { key in
            asked.add(key)
            throw TestFailure()
        }

        await #expect(throws: StorageError.self) { try await memory.backed(by: origin).retrieve(forKeys: 0..<5_000) }
        #expect(asked.all.count <= 64)
    }

    @Test("Single misses that meet a busy origin go to it together, up to its limit")
    func gathering() async throws {
        let stack = memory.backed(by: database.storage(upTo: 30))
        let busy = database.pauseNextCall()
        async let first = stack.retrieve(forKey: 100)
        try await busy.waitUntilReached()
        async let others = concurrently(50) { try await stack.retrieve(forKey: $0) }
        try await eventually { stack.statistics[0].loads == 51 }

        busy.release()

        #expect(try await [first] + others == [200] + (0..<50).map { $0 * 2 })
        let sizes = database.calls.all.map(\.count)
        #expect(sizes.prefix(2) == [1, 30] && sizes.reduce(0, +) == 51 && sizes.count <= 5)
    }

    @Test("A loader may read other keys, also those of its own batch, but not its own", arguments: [false, true])
    func nested(isCircular: Bool) async throws {
        let whole = Locked<Storage<Int, Int>?>(nil)
        defer { whole.withLock { $0 = nil } }
        let origin = ReadOnlyStorage<Int, Int>.batched(upTo: 10) { keys in
            let parents = keys.filter { $0 > 0 || isCircular }.map { max($0 - 1, 0) }
            let found = try await whole.withLock { $0 }?.retrieve(forKeys: parents) ?? [:]
            return Dictionary(uniqueKeysWithValues: keys.map { ($0, (found[$0 - 1] ?? 0) + 1) })
        }
        let stack = memory.backed(by: origin)
        whole.withLock { $0 = stack }

        if isCircular {
            #expect(try await storageError { try await stack.retrieve(forKeys: 0..<4) }?.code == .circularLoad)
        } else {
            #expect(try await stack.retrieve(forKeys: 0..<4) == [0: 1, 1: 2, 2: 3, 3: 4])
        }
    }

    @Test("A loader may read a key that was gathered with its own")
    func nestedInGroup() async throws {
        let (whole, busy) = (Locked<Storage<Int, Int>?>(nil), Pause())
        defer { whole.withLock { $0 = nil } }
        let origin = ReadOnlyStorage<Int, Int>.batched(upTo: 10) { keys in
            try await busy.hold()
            let parent = keys.contains(2) ? try await whole.withLock { $0 }?.retrieve(forKey: 1) : nil
            return Dictionary(uniqueKeysWithValues: keys.map { ($0, $0 == 2 ? (parent ?? 0) + 10 : $0) })
        }
        let stack = memory.backed(by: origin)
        whole.withLock { $0 = stack }
        async let first = stack.retrieve(forKey: 0)
        try await busy.waitUntilReached()
        async let others = concurrently(2) { try await stack.retrieve(forKey: $0 + 1) }
        try await eventually { stack.statistics[0].loads == 3 }

        busy.release()

        #expect(try await [first] + others == [0, 1, 11])
    }

    @Test("A backend that reads a batch key by key keeps to its load limit")
    func limitedBackend() async throws {
        let backend = ScriptedStorage(doubles(0..<10))
        let pauses = (0..<2).map { _ in backend.pauseNextRead() }
        async let page = backend.limitingConcurrentLoads(to: 2).retrieve(forKeys: 0..<10)
        for pause in pauses { try await pause.waitUntilReached() }

        #expect(backend.calls.count == 2)

        for pause in pauses { pause.release() }
        #expect(try await page == doubles(0..<10))
    }
}
