/// Lets a limited number of tasks run at once, in order of arrival.
final class Slots: Sendable {
    private struct State {
        var free: Int
        var line: ArraySlice<Promise<Void>> = []
    }

    /// One task's slot, which it gives back exactly once.
    private final class Lease: Sendable {
        let slots: Slots
        private let isHeld = Locked(true)

        init(_ slots: Slots) { self.slots = slots }

        func end() {
            if isHeld.withLock({ exchange(&$0, with: false) }) { slots.release() }
        }
    }

    /// Work that a slot's holder waits for uses that slot, or the two could wait for each other.
    @TaskLocal private static var leases: [Lease] = []

    private let state: Locked<State>

    /// There is always at least one slot.
    init(_ count: Int) { state = Locked(State(free: max(count, 1))) }

    /// For a task that is about to wait for someone else's work, which may itself be waiting for a slot.
    static func giveBackHeld() {
        for lease in leases { lease.end() }
    }

    /// Runs `body` on the ``Worker`` once a slot is free.
    func run<Success>(_ body: () async throws -> Success) async throws -> Success {
        guard !Self.leases.contains(where: { $0.slots === self }) else { return try await body() }
        return try await Worker.run {
            try await acquire()
            let lease = Lease(self)
            defer { lease.end() }
            return try await Self.$leases.withValue(Self.leases + [lease]) { try await body() }
        }
    }

    private func acquire() async throws {
        let turn = Promise<Void>()
        let isFree = state.withLock { state in
            guard state.free > 0 else {
                state.line.append(turn)
                return false
            }
            state.free -= 1
            return true
        }
        guard !isFree else { return }
        do {
            try await turn.value()
        } catch {
            let wasWaiting = state.withLock { state in
                state.line.firstIndex { $0 === turn }.map { state.line.remove(at: $0) } != nil
            }
            // The slot came in the same moment as the cancellation.
            if !wasWaiting { release() }
            throw error
        }
    }

    private func release() {
        let next = state.withLock { state in
            if state.line.isEmpty { state.free += 1 }
            return state.line.popFirst()
        }
        next?.resolve(.success(()))
    }
}
