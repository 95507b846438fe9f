import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// Before a load, a tier that other processes share is read once more. Its guards cover that too.
@Suite(.throttled)
struct GuardedClaimTests {
    let shared = ScriptedStorage<String, Int>(capabilities: [.metadata, .sharedUpdates, .persistence])
    let database = ScriptedStorage<String, Int>(["a": 1, "b": 2])

    @Test("A timeout ends the wait, and the fill is left out")
    func timeout() async throws {
        let clock = TestStorageClock()
        let stack = shared.timingOut(after: .seconds(1)).withClock(clock).combined(with: database)
        shared.passNextRead()
        let silence = shared.pauseNextRead()
        async let value = stack.retrieve(forKey: "a")
        try await silence.waitUntilReached()

        clock.advance(by: .seconds(1))

        #expect(try await value == 1)
        #expect(shared.contents == [:])
    }

    @Test("An open circuit keeps every call from the tier")
    func breaker() async throws {
        let guarded = shared.breakingCircuit(afterFailures: 1, for: .seconds(600))
        let stack = guarded.combined(with: database)
        shared.failNextRead(with: TestFailure())

        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(try await stack.retrieve(forKey: "b") == 2)
        #expect(shared.calls.count == 1)
    }

    @Test("It takes a slot of a load limit")
    func limit() async throws {
        let limited = shared.limitingConcurrentLoads(to: 1)
        shared.passNextRead()
        let claiming = shared.pauseNextRead()
        async let value = limited.combined(with: database).retrieve(forKey: "a")
        try await claiming.waitUntilReached()

        let (clock, outer) = (TestStorageClock(), limited.timingOut(after: .seconds(1)))
        async let error = storageError { try await outer.withClock(clock).retrieve(forKey: "b") }
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(1))

        #expect(try await error?.code == .unavailable)
        #expect(shared.calls.count == 2)
        claiming.release()
        #expect(try await value == 1)
    }

    @Test("The closure of an update that has timed out is not run")
    func abandonedUpdate() async throws {
        let (clock, slow, runs) = (TestStorageClock(), Pause(), Recorder<Int>())
        let deaf = Storage<String, Int>(
            retrieve: { _ in await Task { (try? await slow.hold()).map { 1 } }.value }, set: { _, _ in },
            remove: { _ in })
        let stack = deaf.timingOut(after: .seconds(1)).withClock(clock)
        async let error = storageError { try await stack.update(forKey: "a") { runs.add($0) } }
        try await slow.waitUntilReached()
        clock.advance(by: .seconds(1))
        #expect(try await error?.code == .unavailable)

        slow.release()
        try await deaf.set(2, forKey: "a")

        #expect(runs.all == [])
    }
}
