import Foundation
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

    @Test("A circuit closes though its trial shares a load with a call that is refused")
    func trialBesideRefusedCall() async throws {
        let options = SimulationOptions<String, Int>(waiving: .retention)
        try await simulateStorage(keys: ["a", "b"], values: [1, 2], seeds: 0..<100, options: options) { world in
            let half = { world.remote(beforeRead: { if $0 == "a" { try await world.retrieve(forKey: "b") } }) }
            let pairs = zip(half().breakingCircuit(afterFailures: 1), half()).backed(by: ReadOnlyStorage { _ in nil })
            return pairs.mapValues(transformIn: { $0.0 }, transformOut: { ($0, $0) })
        }
    }

    @Test("A front that cannot be cleared loses each old copy when it is next read, and then caches again")
    func unclearableFront() async throws {
        let back = ScriptedStorage(["a": 1])
        let stack = MemoryStorage<String, Int>().mapKeys { (key: String) in "copy of \(key)" }.combined(with: back)
        #expect(try await stack.retrieve(forKey: "a") == 1)

        try await back.removeAll()
        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
        try await eventually {
            try await stack.set(2, forKey: "b")
            return stack.peek(forKey: "b") == 2
        }
        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
    }

    @Test(
        "A loader's fill or renewal does not queue behind a clearing that waits for the loader's update",
        arguments: [false, true])
    func readBehindClearing(renews: Bool) async throws {
        let (loading, this) = (Pause(), Locked<Storage<String, Int>?>(nil))
        var sliding = StorageEntry(1)
        (sliding.metadata.expiresAt, sliding.metadata.slidingLifetime) = (.now + 600, .seconds(3_600))
        let tier = SlowBackend { [sliding] key in
            guard key == "child" else { return renews ? sliding : nil }
            try await loading.hold()
            _ = try await this.withLock { $0 }?.retrieve(forKey: "parent")
            return nil
        }
        let front = Storage(backend: tier)
        this.withLock { $0 = front.backed(by: ReadOnlyStorage { _ in 1 }) }
        async let updated = front.update(forKey: "child", default: 0) { $0 += 1 }
        try await loading.waitUntilReached()
        async let clearing: Void = front.removeAll()
        try await eventually { tier.context.tier.gates.waitingCount == 1 }
        loading.release()

        #expect(try await updated == 1)
        try await clearing
    }

    @Test("A read that went round a failing front during a write is not followed by the old copy")
    func readRoundFailingFront() async throws {
        let (front, back) = (ScriptedStorage<String, Int>(capabilities: .clearing), ScriptedStorage<String, Int>())
        let stack = front.combined(with: back)
        try await stack.set(1, forKey: "a")
        let copying = front.pauseNextWrite()
        async let write: Void = stack.set(2, forKey: "a")
        try await copying.waitUntilReached()
        front.failNextRead(with: StorageError(.unavailable))

        #expect(try await [stack.retrieve(forKey: "a"), stack.retrieve(forKey: "a")] == [2, 2])
        copying.release()
        try await write
    }

    @Test("Observers rest, and hear of expiry, over tiers that keep nothing")
    func lifetimeOfZero() async throws {
        try await simulateStorage(keys: ["a"], values: [1, 2, 3], seeds: 0..<100) { world in
            MemoryStorage().expiring(after: .zero).combined(with: world.remote())
        }
        let options = SimulationOptions(waiving: .retention, backValues: ["a": 7])
        try await simulateStorage(keys: ["a"], values: [1, 2, 3], seeds: 0..<100, options: options) { world in
            MemoryStorage().expiring(after: .zero).rememberingMisses(for: .seconds(1))
                .backed(by: world.origin(["a": 7]))
        }
    }

    @Test("A copy that is stale at once does not send a read to the origin while its original is fresh")
    func staleCopyOfFreshEntry() async throws {
        let origin = ScriptedStorage(["a": 1], isOrigin: true)
        let stack = MemoryStorage<String, Int>().expiring(after: .zero).combined(with: MemoryStorage())
            .backed(by: origin).expiring(after: .seconds(60)).staleOnError(for: .seconds(60))
            .withClock(TestStorageClock())
        for _ in 0..<3 { #expect(try await stack.retrieve(forKey: "a") == 1) }

        #expect(origin.calls == [.retrieve("a")])
    }

    @Test("An entry that expires while the front is being filled is not returned")
    func expiryDuringFill() async throws {
        let (front, back, clock) = (ScriptedStorage<String, Int>(), MemoryStorage<String, Int>(), TestStorageClock())
        try await back.withClock(clock).set(1, forKey: "a", expiresIn: .seconds(5))
        let stack = front.combined(with: back).withClock(clock)
        let filling = front.pauseNextWrite()
        async let value = stack.retrieveIfPresent(forKey: "a")
        try await filling.waitUntilReached()
        clock.advance(by: .seconds(5))
        filling.release()

        #expect(try await value == nil)
    }

    @Test(
        "A caller that comes once a copy has run out does not get it from its load",
        arguments: ["inside", "outside", "stale"], [5, 10])
    func callerAfterDeadline(expiry: String, delay: Int) async throws {
        let (front, origin) = (PuppetTier(), PuppetTier("origin", ["a": 1], capabilities: []))
        let (clock, lifetime) = (TestStorageClock(), Duration.seconds(5))
        let backed = (expiry == "inside" ? front.expiring(after: lifetime) : front.asStorage()).backed(by: origin)
        let expiring = expiry == "inside" ? backed : backed.expiring(after: lifetime)
        let stack = (expiry == "stale" ? expiring.staleOnError(for: .seconds(60)) : expiring).withClock(clock)
        let loads = try #require(backed.erased as? BackedLayer).overlay.loads
        func waitForCallers(_ count: Int) async throws {
            try await eventually { loads.waiterCount(forKey: AnyKey("a")) == count }
        }
        let (loading, filling) = (origin.pauseNext(.beforeRead), front.pauseNext(.beforeWrite))
        async let early = concurrently(2) { _ in try await stack.retrieve(forKey: "a") }
        try await waitForCallers(2)
        loading.release()
        try await filling.waitUntilReached()
        origin.tamper("a", Entry(2))
        clock.advance(by: .seconds(delay))
        async let late = stack.retrieve(forKey: "a")
        try await waitForCallers(3)
        filling.release()

        #expect(try await early == [1, 1])
        #expect(try await late == 2)
        #expect(origin.reads == 2)
    }

    @Test("A read that finds a value ends the miss that was remembered meanwhile")
    func missRememberedDuringRead() async throws {
        let remote = ScriptedStorage<String, Int>()
        let stack = remote.rememberingMisses(for: .seconds(60)).withClock(TestStorageClock())
        let reading = remote.pauseNextRead()
        async let slow = stack.retrieveIfPresent(forKey: "a")
        try await reading.waitUntilReached()
        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
        let writing = remote.pauseNextWrite(.afterEffect)
        async let write: Void = stack.set(1, forKey: "a")
        try await writing.waitUntilReached()
        reading.release()

        #expect(try await slow == 1)
        #expect(try await stack.retrieveIfPresent(forKey: "a") == 1)
        writing.release()
        try await write
    }

    @Test("A load for a front that cannot be cleared is not joined once the back has been cleared")
    func loadForUnclearableFront() async throws {
        let back = ScriptedStorage(["a": 1])
        let stack = MemoryStorage<String, Int>().mapKeys { (key: String) in "copy of \(key)" }.combined(with: back)
        let reading = back.pauseNextRead(.afterEffect)
        async let old = stack.retrieve(forKey: "a")
        try await reading.waitUntilReached()
        try await back.removeAll()

        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
        reading.release()
        #expect(try await old == 1)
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

/// Keeps nothing, and answers each read with a closure.
private struct SlowBackend: StorageBackend {
    let context = BackendContext<String, Int>(name: "slow", capabilities: [.clearing, .metadata])
    let onRead: @Sendable (String) async throws -> StorageEntry<Int>?

    func read(_ key: String, options: ReadOptions) async throws -> StorageEntry<Int>? { try await onRead(key) }

    func write(_ mutation: StorageMutation<String, Int>, if condition: WriteCondition) -> StorageEntry<Int>? { nil }

    func removeAll(matching query: KeyQuery) {}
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
