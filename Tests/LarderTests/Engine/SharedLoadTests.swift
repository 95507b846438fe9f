import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct SharedLoadTests {
    let origin = PuppetTier("origin", ["a": 1])
    let tier: BackedLayer
    let stack: Storage<String, Int>

    init() {
        tier = BackedLayer(front: MemoryStorage<String, Int>().erased, back: origin.erased, fills: true)
        stack = Storage<String, Int>(tier)
    }

    /// Starts readers one after another, so that the first leads the load.
    private func startReaders(_ count: Int) async throws -> [Task<Int, any Error>] {
        let first = Task { try await stack.retrieve(forKey: "a") }
        try await eventually { tier.overlay.loads.waiterCount(forKey: AnyKey("a")) == 1 }
        let others = (1..<count).map { _ in Task { try await stack.retrieve(forKey: "a") } }
        try await eventually { tier.overlay.loads.waiterCount(forKey: AnyKey("a")) == count }
        return [first] + others
    }

    @Test("Memory is filled from a local tier on the reader's own task, and concurrent readers share that read")
    func onTheSpot() async throws {
        let (local, ranOnWorker) = (MemoryStorage<String, Int>(), Locked<[Bool]>([]))
        let (decoding, mayEnd) = (Promise<Void>(), DispatchSemaphore(value: 0))
        try await local.set(1, forKey: "a")
        let decoded = local.mapValues(
            transformIn: { (value: Int) in
                ranOnWorker.withLock { $0.append(withUnsafeCurrentTask { $0?.unownedTaskExecutor != nil }) }
                decoding.resolve(.success(()))
                // This holds a thread of Swift's pool, so the follower comes on threads of its own.
                mayEnd.wait()
                return value
            }, transformOut: { $0 })
        let layer = CombinedLayer(front: MemoryStorage<String, Int>().erased, back: decoded.erased)
        let stack = Storage<String, Int>(layer)
        let followed = Promise<Int>()
        Thread.detachNewThread {
            while !decoding.isResolved { sched_yield() }
            Thread.detachNewThread { followed.resolve(Result { try stack.makeSyncStorage().retrieve(forKey: "a") }) }
            while layer.loads.waiterCount(forKey: AnyKey("a")) < 2 { sched_yield() }
            mayEnd.signal()
        }

        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(try await followed.value() == 1)
        #expect(ranOnWorker.withLock { $0 } == [false])
    }

    @Test("A write that overtakes a fill of memory at the last moment does not wait for it, and is not undone")
    func overtakenFill() async throws {
        let (back, overtake) = (MemoryStorage<String, Int>(), Locked<(@Sendable () throws -> Void)?>(nil))
        try await back.set(1, forKey: "a")
        // The cost is asked within the fill, just before that takes the memory's lock.
        let front = MemoryStorage<String, Int>(costLimit: 10) { _ in
            #expect(throws: Never.self) { try overtake.withLock { $0.take() }?() }
            return 1
        }
        let stack = front.combined(with: back)
        overtake.withLock { $0 = { try stack.makeSyncStorage().set(2, forKey: "a") } }

        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(try await front.retrieve(forKey: "a") == 2)
    }

    @Test("1,000 concurrent misses make one load, however they fall around its end", arguments: 0..<3)
    func oneLoad(route: Int) async throws {
        let tiers = MemoryStorage<String, Int>().combined(with: PuppetTier())
        let stack = route == 0 ? tiers.backed(by: origin) : tiers.combined(with: origin)
        let values = try await concurrently(1_000) { [origin] _ in
            route < 2
                ? try await stack.retrieve(forKey: "a")
                : try await tiers.retrieve(forKey: "a") { try await origin.retrieve(forKey: "a") }
        }
        #expect(values == Array(repeating: 1, count: 1_000))
        #expect(origin.reads == 1)
    }

    @Test("Cancelling the caller that started a load leaves the others their value")
    func cancelFirst() async throws {
        let loading = origin.pauseNext(.afterRead)
        let readers = try await startReaders(100)

        readers[0].cancel()
        await #expect(throws: CancellationError.self) { try await readers[0].value }
        loading.release()

        for reader in readers.dropFirst() { #expect(try await reader.value == 1) }
        #expect(origin.reads == 1)
    }

    @Test("A load stops when all its callers are cancelled")
    func cancelAll() async throws {
        let (loading, stopped) = (Pause(), Recorder<Bool>())
        let tier = BackedLayer(
            front: MemoryStorage<String, Int>().erased,
            back: ReadOnlyStorage<String, Int> { _ in
                defer { stopped.add(Task.isCancelled) }
                try await loading.hold()
                return 1
            }.erasedReads, fills: true)
        let readers = (0..<100).map { _ in Task { try await Storage<String, Int>(tier).retrieve(forKey: "a") } }
        try await eventually { tier.overlay.loads.waiterCount(forKey: AnyKey("a")) == 100 }

        for reader in readers { reader.cancel() }

        for reader in readers { await #expect(throws: CancellationError.self) { try await reader.value } }
        try await eventually { stopped.all == [true] }
        loading.release()
        #expect(try await Storage<String, Int>(tier).retrieve(forKey: "a") == 1)
    }

    @Test("A failed load reaches every caller, and is not remembered")
    func failure() async throws {
        let loading = origin.pauseNext(.beforeRead)
        origin.failNext(.afterRead)
        let readers = try await startReaders(100)
        loading.release()

        for reader in readers { #expect(try await storageError { try await reader.value }?.layer == "origin") }
        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(origin.reads == 2)
    }

    @Test("A loader can read other keys of its own storage")
    func recursion() async throws {
        let memo = MemoryStorage<Int, Int>()
        @Sendable func fibonacci(_ index: Int) async throws -> Int {
            try await memo.retrieve(forKey: index) {
                index < 2 ? index : try await fibonacci(index - 1) + fibonacci(index - 2)
            }
        }
        #expect(try await fibonacci(80) == 23_416_728_348_467_685)
    }

    @Test("A loader that reads its own key throws, through any number of tiers")
    func ownKey() async throws {
        let own = Locked<Storage<String, Int>?>(nil)
        let loader = ReadOnlyStorage<String, Int> { key in try await own.withLock { $0 }?.retrieve(forKey: key) }
        let stack = MemoryStorage<String, Int>().combined(with: MemoryStorage().backed(by: loader))
        own.withLock { $0 = stack }
        defer { own.withLock { $0 = nil } }

        #expect(try await storageError { try await stack.retrieve(forKey: "a") }?.code == .circularLoad)
        #expect(try await storageError { try await stack.update(forKey: "a") { $0 += 1 } }?.code == .circularLoad)
    }

    @Test("Two loaders that wait for each other throw instead of hanging")
    func mutualLoads() async throws {
        let (memory, bothStarted) = (MemoryStorage<Int, Int>(), Pause())
        async let codes = concurrently(2) { key in
            try await storageError {
                try await memory.retrieve(forKey: key) {
                    try await bothStarted.hold()
                    return try await memory.retrieve(forKey: 1 - key) { 0 }
                }
            }?.code
        }
        try await bothStarted.waitUntilReached(times: 2)
        bothStarted.release()
        #expect(try await codes == [.circularLoad, .circularLoad])
    }

    @Test("A loaded value is kept in every tier, and is not pushed on")
    func fillIsNotPushed() async throws {
        let (disk, server) = (PuppetTier(), PuppetTier())
        let stack = MemoryStorage<String, Int>().combined(with: disk).pushing(to: server)

        #expect(try await stack.retrieve(forKey: "a") { 1 } == 1)
        #expect(stack.peek(forKey: "a") == 1)
        #expect(disk.contents == ["a": 1])
        #expect(server.contents == [:])
    }

    @Test("Nothing stays registered after hits, misses, failures and writes")
    func nothingLeaks() async throws {
        let front = PuppetTier()
        let stack = front.combined(with: PuppetTier()).backed(by: origin)
        origin.failNext(.beforeRead)
        for key in ["a", "a", "a", "none"] { _ = try? await stack.retrieve(forKey: key) }
        try await stack.update(forKey: "b", default: 0) { $0 += 1 }
        try await stack.removeAll()

        #expect(front.context.tier.detectors.isEmpty)
        #expect(front.context.tier.gates.isFree(AnyKey("a")))
    }
}
