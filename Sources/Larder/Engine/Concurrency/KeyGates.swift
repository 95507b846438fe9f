/// Lets one piece of work at a time run for each key, in order of arrival. Only keys in use take up memory.
///
/// A gate is not re-entrant. A task that is cancelled while it waits leaves the line and throws `CancellationError`.
package final class KeyGates<Key: Hashable & Sendable>: Sendable {
    private typealias TicketID = GateSchedule<Key>.TicketID

    private struct State {
        var schedule = GateSchedule<Key>()
        var sleepers: [TicketID: Promise<Void>] = [:]

        mutating func enter(_ keys: [Key]?) -> (TicketID, turn: Promise<Void>?) {
            let (ticket, hasTurn) = schedule.enter(keys)
            guard !hasTurn else { return (ticket, nil) }
            let turn = Promise<Void>()
            sleepers[ticket] = turn
            return (ticket, turn)
        }
    }

    private let state = Locked(State())

    package init() {}

    /// How many tasks wait for a gate.
    package var waitingCount: Int { state.withLock { $0.schedule.waitingCount } }

    package func isFree(_ key: Key) -> Bool { state.withLock { $0.schedule.isFree(key) } }

    /// Runs `body` on the ``Worker``, holding the gates of `keys`.
    package func run<Success>(_ keys: [Key], _ body: () async throws -> Success) async throws -> Success {
        try await hold(keys, body)
    }

    /// Runs `body` on the ``Worker``, holding the gate of every key.
    package func runAlone<Success>(_ body: () async throws -> Success) async throws -> Success {
        try await hold(nil, body)
    }

    /// Works as ``run(_:_:)`` does if nobody holds or awaits any of the gates. Otherwise it returns nil at once.
    ///
    /// It is for loads, which must never wait for a gate: its holder may be an update whose loader waits for them.
    func runIfFree<Success>(_ keys: [Key], _ body: () async throws -> Success) async throws -> Success? {
        try await Worker.run {
            let ticket = state.withLock { keys.allSatisfy($0.schedule.isFree) ? $0.schedule.enter(keys).id : nil }
            guard let ticket else { return nil }
            defer { leave(ticket) }
            return try await body()
        }
    }

    /// Works as ``run(_:_:)`` does, but returns nil at once rather than queue behind work on several keys.
    ///
    /// It is for the writes that a read makes. Such work may be waiting for an update whose loader makes that read.
    func runUnlessBehindBatch<Success>(_ keys: [Key], _ body: () async throws -> Success?) async throws -> Success? {
        try await Worker.run {
            let place = state.withLock { keys.contains(where: $0.schedule.isBehindBatch) ? nil : $0.enter(keys) }
            guard let (ticket, turn) = place else { return nil }
            defer { leave(ticket) }
            if let turn { try await Slots.pausing { try await turn.value() } }
            return try await body()
        }
    }

    /// Runs work that never suspends. If the gate is free it runs on the spot, since nobody can be left waiting.
    package func runBriefly<Success>(_ key: Key, _ body: () throws -> Success) async throws -> Success {
        let ticket = state.withLock { $0.schedule.isFree(key) ? $0.schedule.enter([key]).id : nil }
        guard let ticket else { return try await hold([key], body) }
        defer { leave(ticket) }
        return try body()
    }

    /// Runs `body` on the spot, holding the gate of `key`. Returns nil without running it if any gate is in use.
    func runIfIdle<Success>(_ key: Key, _ body: () throws -> Success?) rethrows -> Success? {
        let ticket = state.withLock { $0.schedule.isIdle ? $0.schedule.enter([key]).id : nil }
        guard let ticket else { return nil }
        defer { leave(ticket) }
        return try body()
    }

    private func hold<Success>(_ keys: [Key]?, _ body: () async throws -> Success) async throws -> Success {
        try await Worker.run {
            let (ticket, turn) = state.withLock { $0.enter(keys) }
            defer { leave(ticket) }
            if let turn { try await Slots.pausing { try await turn.value() } }
            return try await body()
        }
    }

    private func leave(_ ticket: TicketID) {
        let woken = state.withLock { state in
            state.sleepers[ticket] = nil
            return state.schedule.leave(ticket).compactMap { state.sleepers.removeValue(forKey: $0) }
        }
        for turn in woken { turn.resolve(.success(())) }
    }
}
