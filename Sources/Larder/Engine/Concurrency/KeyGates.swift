/// Lets one piece of work at a time run for each key, in order of arrival. Only keys in use take up memory.
///
/// A gate is not re-entrant. A task that is cancelled while it waits leaves the line and throws `CancellationError`.
package final class KeyGates<Key: Hashable & Sendable>: Sendable {
    typealias TicketID = GateSchedule<Key>.TicketID

    /// A place in the lines, with what to wait for unless it has its turn.
    private typealias Place = (ticket: TicketID, turn: Promise<Void>?)

    private struct State {
        var schedule = GateSchedule<Key>()
        var sleepers: [TicketID: Promise<Void>] = [:]
        /// How many updates hold or await each key's gate.
        var updates: [Key: Int] = [:]

        mutating func enter(_ keys: Batch<Key>?) -> Place {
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

    var isIdle: Bool { state.withLock { $0.schedule.isIdle } }

    package func isFree(_ key: Key) -> Bool { state.withLock { $0.schedule.isFree(key) } }

    func areFree(_ keys: Batch<Key>) -> Batch<Bool> {
        state.withLock { state in keys.map { state.schedule.isFree($0) } }
    }

    /// Runs `body` on the ``Worker``, holding the gates of `keys`.
    package func run<Success>(
        _ keys: some Sequence<Key>, _ body: () async throws -> Success
    ) async throws -> Success {
        try await hold(Batch(of: keys), body)
    }

    /// Works as ``run(_:_:)`` does, for an update. That may run a loader under the gate, so no fill queues behind it.
    package func runUpdate<Success>(_ key: Key, _ body: () async throws -> Success) async throws -> Success {
        state.withLock { $0.updates[key, default: 0] += 1 }
        defer { state.withLock { $0.updates[key] = $0.updates[key].flatMap { $0 > 1 ? $0 - 1 : nil } } }
        return try await hold(Batch(key), body)
    }

    /// Runs `body` on the ``Worker``, holding the gate of every key.
    package func runAlone<Success>(_ body: () async throws -> Success) async throws -> Success {
        try await hold(nil, body)
    }

    /// Takes those gates of `keys` that nobody holds or awaits, and tells which. The ticket must be given to `leave`.
    ///
    /// It is for loads, which must never wait for a gate: its holder may be an update whose loader waits for them.
    func takeFree(_ keys: Batch<Key>) -> (isHeld: Batch<Bool>, ticket: TicketID?) {
        state.withLock { state in
            let isFree = keys.map { state.schedule.isFree($0) }
            let free = keys[isFree.positions { $0 }]
            return (isFree, free.isEmpty ? nil : state.schedule.enter(free).id)
        }
    }

    /// Runs `body` on the ``Worker``, holding the gates of `keys`. It gives nil if it would have to wait for one.
    func runIfFree<Success>(_ keys: Batch<Key>, _ body: () async throws -> Success?) async throws -> Success? {
        try await hold(body) { state in keys.allSatisfy { state.schedule.isFree($0) } ? state.enter(keys) : nil } ?? nil
    }

    /// Runs a write under the gates of `keys`. A load's fill lapses, giving nil, where waiting could deadlock.
    package func run<Success>(
        _ keys: [Key], for request: Request, _ write: () async throws -> Success?
    ) async throws -> Success? {
        guard request.purpose == .fill, request.detector != nil else { return try await run(keys, write) }
        // The holder of one gate may be an update whose loader waits for another key of the same batch.
        guard request.detector?.work == .load, keys.count == 1 else {
            return try await runIfFree(Batch(of: keys), write)
        }
        // Work on several keys may be waiting for an update of another key, whose loader waits for this fill.
        return try await hold(write) { state in
            state.updates[keys[0]] != nil || state.schedule.isBehindBatch(keys[0]) ? nil : state.enter(Batch(keys[0]))
        } ?? nil
    }

    /// Runs work that never suspends. If the gate is free it runs on the spot, since nobody can be left waiting.
    package func runBriefly<Success>(_ key: Key, _ body: () throws -> Success) async throws -> Success {
        guard let ticket = takeFree(Batch(key)).ticket else { return try await hold(Batch(key), body) }
        defer { leave(ticket) }
        return try body()
    }

    /// Runs `body` on the spot, holding the gate of `key`. Returns nil without running it if any gate is in use.
    func runIfIdle<Success>(_ key: Key, _ body: () throws -> Success?) rethrows -> Success? {
        let ticket = state.withLock { $0.schedule.isIdle ? $0.schedule.enter(Batch(key)).id : nil }
        guard let ticket else { return nil }
        defer { leave(ticket) }
        return try body()
    }

    private func hold<Success>(_ keys: Batch<Key>?, _ body: () async throws -> Success) async throws -> Success {
        try await Worker.run { try await pass(state.withLock { $0.enter(keys) }, body) }
    }

    /// Gives nil if `enter` takes no place in the line.
    private func hold<Success>(
        _ body: () async throws -> Success, _ enter: (inout State) -> Place?
    ) async throws -> Success? {
        try await Worker.run {
            guard let place = state.withLock(enter) else { return nil }
            return try await pass(place, body)
        }
    }

    @inline(__always)
    private nonisolated(nonsending) func pass<Success>(
        _ place: Place, _ body: () async throws -> Success
    ) async throws -> Success {
        defer { leave(place.ticket) }
        if let turn = place.turn { try await Slots.pausing(during: turn.value) }
        return try await body()
    }

    func leave(_ ticket: TicketID) {
        let woken = state.withLock { state in
            state.sleepers[ticket] = nil
            return state.schedule.leave(ticket).compactMap { state.sleepers.removeValue(forKey: $0) }
        }
        for turn in woken { turn.resolve(.success(())) }
    }
}
