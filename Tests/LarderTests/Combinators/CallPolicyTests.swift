import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CallPolicyTests {
    let clock = TestStorageClock()
    let remote = PuppetTier("remote", ["a": 1])

    @Test("Every policy leaves a healthy storage lawful")
    func laws() async throws {
        try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3]) {
            MemoryStorage<String, Int>()
                .combined(with: PuppetTier().limitingConcurrentLoads(to: 2).retrying().breakingCircuit())
                .timingOut(after: .seconds(1e9)).rememberingMisses(for: .seconds(60))
        }
    }

    @Test("A slow call times out, naming the layer")
    func timeout() async throws {
        let stack = remote.timingOut(after: .seconds(5)).withClock(clock)
        let reading = remote.pauseNext(.beforeRead)
        async let error = storageError { try await stack.retrieve(forKey: "a") }
        try await reading.waitUntilReached()
        clock.advance(by: .seconds(5))

        #expect(try await error?.description.hasPrefix("remote: there was no answer within 5.0 seconds.") == true)
        #expect(try await error?.isOutcomeUnknown == false)
        #expect(try await stack.retrieve(forKey: "a") == 1)
    }

    @Test("A write-only storage takes the same policies")
    func writeOnly() async throws {
        let log = ScriptedStorage<String, Int>()
        let guarded = log.asWriteOnlyStorage().timingOut(after: .seconds(5))
            .retrying(attempts: 2, backoff: Backoff(initial: .zero)).breakingCircuit(afterFailures: 1).withClock(clock)
        log.failNextWrite(with: StorageError(.unavailable))
        let writing = log.pauseNextWrite()
        async let error = storageError { try await guarded.set(1, forKey: "a") }
        try await writing.waitUntilReached()
        clock.advance(by: .seconds(5))
        #expect(try await error?.isOutcomeUnknown == true)

        #expect(try await storageError { try await guarded.set(2, forKey: "b") }?.code == .unavailable)
        #expect(log.calls == [.set(1, forKey: "a"), .set(1, forKey: "a")])
    }

    @Test("A write that lands after its timeout drops the copy that was made meanwhile")
    func lateWrite() async throws {
        let (writing, value) = (Pause(), Locked(1))
        let stubborn = Storage<String, Int>(
            retrieve: { _ in value.withLock { $0 } },
            set: { new, _ in
                try await Task { try await writing.hold() }.value
                value.withLock { $0 = new }
            }, remove: { _ in })
        let stack = MemoryStorage().combined(with: stubborn.timingOut(after: .seconds(5))).withClock(clock)
        async let error = storageError { try await stack.set(2, forKey: "a") }
        try await writing.waitUntilReached()
        clock.advance(by: .seconds(5))
        #expect(try await error?.code == .unavailable)
        #expect(try await error?.isOutcomeUnknown == true)
        #expect(try await stack.retrieve(forKey: "a") == 1)

        writing.release()

        try await eventually { try await stack.retrieve(forKey: "a") == 2 }
    }

    @Test("Retries back off and then give up", arguments: [2, 3])
    func retry(failures: Int) async throws {
        let stack = remote.retrying(attempts: 3, backoff: Backoff(initial: .seconds(1), jitter: 0)).withClock(clock)
        for _ in 0..<failures { remote.failNext(.afterRead) }
        async let error = storageError { try await stack.retrieve(forKey: "a") }

        for (index, wait) in [1_000, 2_000].enumerated() {
            try await clock.waitForSleepers()
            clock.advance(by: .milliseconds(wait - 1))
            #expect(clock.sleeperCount == 1 && remote.reads == index + 1)
            clock.advance(by: .milliseconds(2))
        }
        #expect(try await (error != nil) == (failures == 3))
        #expect(remote.reads == 3)
    }

    @Test("An update whose outcome is unknown is not repeated")
    func updateIsNotRetried() async throws {
        remote.failNext(.afterWrite)
        let stack = remote.retrying(backoff: Backoff(initial: .zero))
        #expect(try await storageError { try await stack.update(forKey: "a") { $0 += 1 } }?.code == .unavailable)
        #expect(remote.contents == ["a": 2])
    }

    @Test("A broken circuit fails at once, lets one trial through after its pause, and closes on success")
    func circuit() async throws {
        let stack = remote.breakingCircuit(afterFailures: 2, for: .seconds(30)).withClock(clock)
        func fails() async throws -> Bool { try await storageError { try await stack.retrieve(forKey: "a") } != nil }
        for _ in 0..<3 { remote.failNext(.afterRead) }

        #expect(try await [fails(), fails(), fails(), fails()] == [true, true, true, true] && remote.reads == 2)
        clock.advance(by: .seconds(30))
        #expect(try await [fails(), fails()] == [true, true] && remote.reads == 3)
        clock.advance(by: .seconds(30))
        #expect(try await [fails(), fails()] == [false, false] && remote.reads == 5)
    }

    @Test("No more loads than the limit run at once, and one that waits can be cancelled")
    func limit() async throws {
        let (loading, running) = (Pause(), Locked((now: 0, most: 0)))
        let origin = ReadOnlyStorage<Int, Int> { key in
            running.withLock { $0 = ($0.now + 1, max($0.most, $0.now + 1)) }
            defer { running.withLock { $0.now -= 1 } }
            try await loading.hold()
            return key
        }.limitingConcurrentLoads(to: 3)
        async let values = origin.retrieve(forKeys: 0..<50)
        try await loading.waitUntilReached(times: 3)
        let waiting = Task { try await origin.retrieve(forKey: 99) }
        waiting.cancel()
        await #expect(throws: CancellationError.self) { try await waiting.value }
        loading.release()

        #expect(try await values.count == 50)
        #expect(running.withLock { $0.most } == 3)
    }

    @Test("A loader that joins a load which waits for its slot does not hang")
    func joinsWaitingLoad() async throws {
        let (own, loading) = (Locked<Storage<String, Int>?>(nil), Pause())
        let origin = ReadOnlyStorage<String, Int> { key in
            guard key == "outer" else { return 1 }
            try await loading.hold()
            return try await own.withLock { $0 }?.retrieve(forKey: "inner")
        }
        let stack = MemoryStorage().backed(by: origin.limitingConcurrentLoads(to: 1))
        own.withLock { $0 = stack }
        defer { own.withLock { $0 = nil } }
        async let outer = stack.retrieve(forKey: "outer")
        try await loading.waitUntilReached()
        async let inner = stack.retrieve(forKey: "inner")
        try await eventually { stack.statistics[0].loads == 2 }
        loading.release()

        #expect(try await [outer, inner] == [1, 1])
    }

    @Test("A loader under a limit of one can read other keys")
    func nestedLoads() async throws {
        let own = Locked<ReadOnlyStorage<Int, Int>?>(nil)
        let origin = ReadOnlyStorage<Int, Int> { key in
            key == 0 ? 0 : try await own.withLock { $0 }?.retrieve(forKey: key - 1).advanced(by: 1)
        }.limitingConcurrentLoads(to: 1)
        own.withLock { $0 = origin }
        defer { own.withLock { $0 = nil } }

        #expect(try await origin.retrieve(forKey: 5) == 5)
    }
}
