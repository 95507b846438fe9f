import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// Features that are each right alone, in the company where a simulation found them wrong.
@Suite(.throttled)
struct MeetingFeatureTests {
    @Test("A broken circuit lets its trial's loader read other keys, and so can close again")
    func trialWithNestedLoad() async throws {
        let (clock, isDown) = (TestStorageClock(), Locked(true))
        let this = Locked<ReadOnlyStorage<String, Int>?>(nil)
        let stack = ReadOnlyStorage<String, Int> { key in
            if isDown.withLock({ $0 }) { throw StorageError(.unavailable) }
            return key == "parent" ? 1 : try await this.withLock { $0 }?.retrieve(forKey: "parent")
        }.breakingCircuit(afterFailures: 1, for: .seconds(30)).withClock(clock)
        this.withLock { $0 = stack }
        #expect(try await storageError { try await stack.retrieve(forKey: "child") }?.code == .unavailable)

        isDown.withLock { $0 = false }
        clock.advance(by: .seconds(30))
        #expect(try await stack.retrieve(forKey: "child") == 1)
    }

    @Test("Updates that start from a default do not restart each other by evicting a persistent front")
    func seededUpdates() async throws {
        let options = SimulationOptions<String, Int>(defaultValue: 0, hazards: [])
        try await simulateStorage(keys: ["a"], values: [1, 2, 3], seeds: 0..<100, options: options) { world in
            world.remote().combined(with: world.remote()).defaulting(to: 0)
        }
    }

    @Test("A zip does not pair half of a loaded value with what the origin in its other half holds")
    func fillBesideOrigin() async throws {
        let pairs = zip(MemoryStorage<String, Int>(), ScriptedStorage(["a": 1], isOrigin: true))

        #expect(try await pairs.retrieve(forKey: "a") { (7, 7) } == (7, 7))
        #expect(try await pairs.retrieveIfPresent(forKey: "a") == nil)
    }

    @Test("Two tasks of one limited call take its slot back once, and do not wait for each other")
    func sharedLease() async throws {
        let slots = Slots(1)
        let (firstWait, secondStart, rival, hasWaited) = (Pause(), Pause(), Pause(), Locked(false))
        async let call: Void = slots.run {
            async let first: Void = Slots.pausing { try await firstWait.hold() }
            try await secondStart.hold()
            try await Slots.pausing { hasWaited.withLock { $0 = true } }
            try await first
        }
        try await firstWait.waitUntilReached()
        async let other: Void = slots.run { try await rival.hold() }
        try await rival.waitUntilReached()
        firstWait.release()
        try await eventually { slots.waitingCount == 1 }
        secondStart.release()
        try await eventually { hasWaited.withLock { $0 } }

        #expect(slots.waitingCount == 1)
        rival.release()
        _ = try await (call, other)
    }

    @Test("An observer ends on another process's write that overtook the reply to this one's")
    func overtakenReply() async throws {
        let backend = SlowlyReplyingBackend()
        let storage = Storage(backend: backend)
        var values = storage.values(forKey: "a").makeAsyncIterator()
        async let write: Void = storage.set(1, forKey: "a")
        try await backend.reply.waitUntilReached()
        backend.value.withLock { $0 = 2 }
        backend.context.reportChange(ofKey: "a")
        #expect(try await values.next() == 2)

        backend.reply.release()
        try await write
        var latest = try await values.next()
        if latest == 1 { latest = try await values.next() }
        #expect(latest == 2)
    }
}

private struct SlowlyReplyingBackend: StorageBackend {
    let context = BackendContext<String, Int>(name: "server", capabilities: .watching)
    let value = Locked<Int?>(nil)
    let reply = Pause()

    func read(_ key: String, options: ReadOptions) -> StorageEntry<Int>? {
        value.withLock { $0 }.map { StorageEntry($0) }
    }

    func write(_ mutation: StorageMutation<String, Int>, if condition: WriteCondition) async throws
        -> StorageEntry<Int>?
    {
        value.withLock { $0 = mutation.entry?.value }
        try await reply.hold()
        return nil
    }
}
