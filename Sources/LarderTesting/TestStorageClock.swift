import Foundation
import Larder

/// A clock that moves only when it is told to.
///
///     let clock = TestStorageClock()
///     let cache = MemoryStorage<String, Int>().expiring(after: .seconds(10)).withClock(clock)
///     try await cache.set(1, forKey: "a")
///     clock.advance(by: .seconds(11))
///     #expect(try await cache.contains("a") == false)
public final class TestStorageClock: StorageClock {
    private struct Sleeper {
        let deadline: Date
        let wake: Promise<Void>
    }

    private struct State {
        var now: Date
        var sleepers: [Sleeper] = []
    }

    private let state: Awaitable<State>

    /// Creates a clock that stands at `now`, by default the start of 2030.
    public init(now: Date = Date(timeIntervalSince1970: 1_893_456_000)) {
        state = Awaitable(State(now: now))
    }

    /// The time that the clock stands at.
    public var now: Date { state.current.now }

    /// How many tasks are asleep on this clock.
    public var sleeperCount: Int { state.current.sleepers.count }

    /// Moves the clock, and wakes the tasks whose deadline has come. It does not wait for them to run.
    public func advance(by duration: Duration) {
        let due = state.change { state in
            let now = state.now.adding(duration)
            state.now = now
            defer { state.sleepers.removeAll { $0.deadline <= now } }
            return state.sleepers.filter { $0.deadline <= now }
        }
        for sleeper in due.sorted(by: { $0.deadline < $1.deadline }) { sleeper.wake.resolve(.success(())) }
    }

    /// Returns once the clock has been advanced to `deadline`.
    public func sleep(until deadline: Date) async throws {
        try Task.checkCancellation()
        let wake = Promise<Void>()
        let isAsleep = state.change { state in
            if deadline > state.now { state.sleepers.append(Sleeper(deadline: deadline, wake: wake)) }
            return deadline > state.now
        }
        guard isAsleep else { return }
        defer { state.change { $0.sleepers.removeAll { $0.wake === wake } } }
        try await wake.value()
    }

    /// Returns once at least `count` tasks are asleep, so that advancing the clock will find them.
    public func waitForSleepers(_ count: Int = 1) async throws {
        try await state.wait { $0.sleepers.count >= count }
    }
}
