/// Lets a limited number of tasks run at once. The others get their turns by urgency: see ``WaitingLines``.
///
/// Nobody keeps a slot while waiting for work that may need one. The lease is paused for that time, and its slot is
/// taken again afterwards, ahead of the line.
package final class Slots: Sendable {
    private struct State {
        var free: Int
        /// Work that has begun goes before work that has not.
        var begun: ArraySlice<Promise<Void>> = []
        var fresh = WaitingLines()
    }

    /// One call's right to a slot: held, paused by one or more waits, or ended.
    private final class Lease: Sendable {
        let slots: Slots
        private let state = Awaitable((isHeld: true, pauses: 0, isInLine: false))

        init(_ slots: Slots) { self.slots = slots }

        /// A lease ends by being paused for good.
        func pause() {
            let wasHeld = state.change { state in
                state.pauses += 1
                return exchange(&state.isHeld, with: false)
            }
            if wasHeld { slots.release() }
        }

        func resume() async {
            let (isLast, wasInLine) = state.change { state in
                state.pauses -= 1
                return (state.pauses == 0, state.pauses == 0 && exchange(&state.isInLine, with: true))
            }
            guard isLast else { return }
            guard !wasInLine else {
                // Another task of the same call is fetching the slot. A second place would wait for this very lease.
                try? await state.wait { !$0.isInLine }
                return
            }
            let hasSlot = await Result.of { try await slots.enter(hasBegun: true)?.value() }.failure == nil
            let isSpare = state.change { state in
                (state.isHeld, state.isInLine) = (hasSlot && state.pauses == 0, false)
                return hasSlot && !state.isHeld
            }
            if isSpare { slots.release() }
        }
    }

    /// The leases of the calls that the current task works for, outermost first.
    @TaskLocal private static var leases: [Lease] = []

    private let state: Locked<State>
    private let node = WaitNode()

    /// There is always at least one slot.
    package init(_ count: Int) { state = Locked(State(free: max(count, 1))) }

    var isFree: Bool { state.withLock { $0.free > 0 } }

    var waitingCount: Int { state.withLock { $0.begun.count + $0.fresh.count } }

    var greatestUrgency: Urgency? { state.withLock { $0.fresh.greatestUrgency } }

    /// Waits for someone else's work, which may itself be waiting for one of this task's slots.
    static func pausing<Success>(during wait: () async throws -> Success) async throws -> Success {
        try await pausing(leases, during: wait)
    }

    /// Runs `body` on the ``Worker`` once a slot is free.
    package func run<Success>(_ body: () async throws -> Success) async throws -> Success {
        // A lease of these same slots, or of slots whose holders these wait for, cannot be kept meanwhile.
        let kept = Self.leases.filter { $0.slots.node.beginWaiting(for: node) == .none }
        defer { for lease in kept { lease.slots.node.endWaiting(for: node) } }
        let circular = Self.leases.filter { lease in !kept.contains { $0 === lease } }
        return try await Worker.run {
            let turn = enter(hasBegun: !circular.isEmpty)
            return try await Self.pausing(circular) {
                if let turn { try await wait(for: turn) }
                let lease = Lease(self)
                defer { lease.pause() }
                try Task.checkCancellation()
                return try await Self.$leases.withValue(kept + [lease]) { try await body() }
            }
        }
    }

    private static func pausing<Success>(_ leases: [Lease], during wait: () async throws -> Success) async throws
        -> Success
    {
        for lease in leases { lease.pause() }
        let outcome = await Result.of(wait)
        for lease in leases { await lease.resume() }
        return try outcome.get()
    }

    /// Takes a slot, or else a place in the line.
    private func enter(hasBegun: Bool) -> Promise<Void>? {
        state.withLock { state in
            guard state.free == 0 else {
                state.free -= 1
                return nil
            }
            let turn = Promise<Void>()
            if hasBegun { state.begun.append(turn) } else { state.fresh.add(turn, at: .ofTask) }
            return turn
        }
    }

    /// Shared work moves up when someone more urgent comes to wait for it.
    private func wait(for turn: Promise<Void>) async throws {
        let promotions = WaitNode.current?.onPromotion { [state, own = Urgency.ofTask] urgency in
            if urgency > own { state.withLock { $0.fresh.add(turn, at: urgency) } }
        }
        defer { withExtendedLifetime(promotions) {} }
        try await turn.value()
    }

    /// A turn that was cancelled stays in the line, and is passed over here.
    private func release() {
        while true {
            let next = state.withLock { state in
                let next = state.begun.popFirst() ?? state.fresh.takeNext()
                if next == nil { state.free += 1 }
                return next
            }
            if next?.resolve(.success(())) != false { return }
        }
    }
}
