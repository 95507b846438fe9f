import Foundation
import Synchronization

/// Runs a tier's sweep when its earliest deadline has come on the tier's clock, and at most once a second.
package final class ExpiryTimer: Sendable {
    /// Drops what has expired by the given time, and returns the next deadline if there is one.
    package typealias Sweep = @Sendable (Date) async -> Date?

    private struct State {
        var sweep: Sweep?
        var pending: (deadline: Date, task: Task<Void, Never>)?
        var notBefore = Date.distantPast
    }

    private let info: LayerInfo
    private let state = Locked(State())
    /// The pending deadline again, in seconds since the reference date. It spares most writes the lock.
    private let covered = Atomic(TimeInterval.infinity)

    package init(for info: LayerInfo) {
        self.info = info
        info.onClockChange { [weak self] in self?.clockDidChange() }
    }

    deinit { state.withLock { $0.pending }?.task.cancel() }

    /// The sweep must hold its tier weakly.
    package func onFire(_ sweep: @escaping Sweep) { state.withLock { $0.sweep = sweep } }

    /// Makes sure that a sweep follows `deadline`. Call it once the sweep would find the entry.
    package func schedule(for deadline: Date) {
        let seconds = deadline.timeIntervalSinceReferenceDate
        if seconds < covered.load(ordering: .sequentiallyConsistent) { bringForward(to: deadline) }
    }

    @inline(never)
    private func bringForward(to deadline: Date) {
        let outdated = state.withLock { state -> Task<Void, Never>? in
            let wake = max(deadline, state.notBefore)
            if let pending = state.pending, max(pending.deadline, state.notBefore) <= wake { return nil }
            let task = Worker.detach { [weak self, info] in
                let clock = info.clock
                guard (try? await clock.sleep(until: wake)) != nil else { return }
                await self?.fire(at: clock.now)
            }
            covered.store(deadline.timeIntervalSinceReferenceDate, ordering: .sequentiallyConsistent)
            return exchange(&state.pending, with: (deadline, task))?.task
        }
        outdated?.cancel()
    }

    private func fire(at now: Date) async {
        let sweep = state.withLock { state -> Sweep? in
            guard !Task.isCancelled else { return nil }
            state.pending = nil
            covered.store(.infinity, ordering: .sequentiallyConsistent)
            state.notBefore = now.addingTimeInterval(1)
            return state.sweep
        }
        if let next = await sweep?(now) { schedule(for: next) }
    }

    private func clockDidChange() {
        let outdated = state.withLock { state in
            state.notBefore = .distantPast
            covered.store(.infinity, ordering: .sequentiallyConsistent)
            return state.pending.take()
        }
        guard let outdated else { return }
        outdated.task.cancel()
        schedule(for: outdated.deadline)
    }
}
