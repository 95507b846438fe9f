import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct OutboxOutageTests {
    let server = SwitchedServer()
    let clock = TestStorageClock()
    let cache = MemoryStorage<String, Int>()
    let queue = ScriptedStorage<String, Data>()
    let failures = Recorder<StorageError.Code>()

    private func makeOutbox(over remote: Storage<String, Int>) -> Outbox<String, Int> {
        Outbox(remote: remote, cache: cache.withClock(clock), queue: queue) { [failures] in
            failures.add($0.error.code)
            return .discard
        }
    }

    @Test("A round of back-off makes eight calls and writes nothing, however many updates wait", arguments: [30, 300])
    func manyKeys(count: Int) async throws {
        let zeros = Dictionary(uniqueKeysWithValues: (0..<count).map { ("\($0)", 0) })
        try await server.values.set(contentsOf: zeros)
        try await cache.set(contentsOf: zeros)
        let failedTries = Locked(0)
        let outbox = makeOutbox(over: server.storage)
        let watched = outbox.onBackgroundFailure { _ in failedTries.withLock { $0 += 1 } }
        for (index, key) in zeros.keys.enumerated() {
            try await watched.update(forKey: key) { $0 += 1 }
            try await eventually { failedTries.withLock { $0 } > index }
        }
        queue.takeCalls()

        for round in 1...3 {
            try await clock.waitForSleepers()
            clock.advance(by: .seconds(30))
            try await eventually { failedTries.withLock { $0 } >= count + 8 * round }
        }
        #expect(server.calls.withLock { $0 } == count + 24)
        #expect(queue.calls.allSatisfy { $0.operation == .retrieve })

        server.isOnline.withLock { $0 = true }
        clock.advance(by: .seconds(30))
        for try await keys in outbox.pendingKeys() where keys.isEmpty { break }
        #expect(try await watched.retrieve(forKeys: zeros.keys) == zeros.mapValues { _ in 1 })
        #expect(server.received.all.count == count)
    }

    @Test("Keys for which the remote stays unavailable do not use up every round")
    func brokenKeys() async throws {
        let failedTries = Locked(0)
        let outbox = makeOutbox(over: server.storage).onBackgroundFailure { _ in failedTries.withLock { $0 += 1 } }
        for (index, key) in ((0..<12).map { "broken \($0)" } + ["good"]).enumerated() {
            try await outbox.set(1, forKey: key)
            try await eventually { failedTries.withLock { $0 } > index }
        }
        server.isOnline.withLock { $0 = true }
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(30))
        try await eventually { failedTries.withLock { $0 } >= 13 + 8 }
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(30))

        try await eventually { server.received.all == ["good=1"] }
        withExtendedLifetime(outbox) {}
    }

    @Test("After a flush has reached the remote, the key's next write does not wait for the back-off")
    func afterFlush() async throws {
        let outbox = makeOutbox(over: server.storage)
        try await outbox.set(1, forKey: "a")
        try await clock.waitForSleepers()
        server.isOnline.withLock { $0 = true }
        try await outbox.flush()
        try await outbox.set(2, forKey: "a")

        try await eventually { server.received.all == ["a=1", "a=2"] }
        withExtendedLifetime(outbox) {}
    }

    @Test("An update that the remote gave up on, in its read or its write, is applied once", arguments: [true, false])
    func lateUpdate(stallsInRead: Bool) async throws {
        let (stall, value, remoteClock) = (Pause(), Locked(0), TestStorageClock())
        // A task of its own does not hear that the caller was cancelled.
        let hang: @Sendable () async throws -> Void = { try await Task { try await stall.hold() }.value }
        let remote = Storage<String, Int>(
            retrieve: { _ in
                if stallsInRead { try await hang() }
                return value.withLock { $0 }
            },
            set: { new, _ in
                if !stallsInRead { try await hang() }
                value.withLock { $0 = new }
            }, remove: { _ in })
        try await cache.set(0, forKey: "a")
        let outbox = makeOutbox(over: remote.timingOut(after: .seconds(1)).withClock(remoteClock))
        try await outbox.update(forKey: "a") { $0 += 1 }
        try await stall.waitUntilReached()
        remoteClock.advance(by: .seconds(1))
        try await clock.waitForSleepers()
        try await outbox.update(forKey: "a") { $0 += 10 }
        stall.release()
        try await outbox.flush()

        #expect((value.withLock { $0 }, failures.all) == (11, []))
    }

    @Test("A discarded write that may have landed leaves no old copy behind")
    func unknownOutcome() async throws {
        let remote = ScriptedStorage(["a": 1])
        var error = StorageError(.undecodable)
        error.isOutcomeUnknown = true
        remote.failNextWrite(with: error, .afterEffect)
        let outbox = makeOutbox(over: remote.asStorage())
        try await outbox.update(forKey: "a") { $0 += 1 }
        try await outbox.flush()

        #expect(try await (outbox.retrieve(forKey: "a"), failures.all) == (2, [.undecodable]))
    }
}
