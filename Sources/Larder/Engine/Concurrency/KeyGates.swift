/// Lets one piece of work at a time run for each key, in order of arrival. Only keys in use take up memory.
///
/// A gate is not re-entrant. A task that is cancelled while it waits leaves the line and throws `CancellationError`.
package final class KeyGates<Key: Hashable & Sendable>: Sendable {
    typealias TicketID = GateSchedule<Key>.TicketID

    private let schedule = Locked(GateSchedule<Key>())

    package init() {}

    /// How many tasks wait for a gate.
    package var waitingCount: Int { schedule.withLock { $0.waitingCount } }

    var isIdle: Bool { schedule.withLock { $0.isIdle } }

    package func isFree(_ key: Key) -> Bool { schedule.withLock { $0.isFree(key) } }

    // MARK: On the ``Worker``

    /// Runs `body`, holding the gates of `keys`.
    package func run<Success>(_ keys: some Sequence<Key>, _ body: () async throws -> Success) async throws -> Success {
        try await hold(Batch(of: keys), body)
    }

    /// Works as ``run(_:_:)`` does, for an update. That may run a loader under the gate, so no fill queues behind it.
    package func runUpdate<Success>(_ key: Key, _ body: () async throws -> Success) async throws -> Success {
        try await hold(Batch(key), isUpdate: true, body)
    }

    /// Runs `body`, holding the gate of every key.
    package func runAlone<Success>(_ body: () async throws -> Success) async throws -> Success {
        try await hold(nil, body)
    }

    /// Runs `body`, holding the gates of `keys`. It gives nil if it would have to wait for one.
    func runIfFree<Success>(_ keys: Batch<Key>, _ body: () async throws -> Success?) async throws -> Success? {
        try await hold(keys, body) { schedule in keys.contains { !schedule.isFree($0) } }
    }

    /// Runs a write under the gates of `keys`. A load's fill lapses, giving nil, where waiting could deadlock.
    package func run<Success>(
        _ keys: [Key], for request: Request, _ write: () async throws -> Success?
    ) async throws -> Success? {
        guard request.purpose == .fill, let work = request.detector?.work else { return try await run(keys, write) }
        // The holder of one gate may be an update whose loader waits for another key of the same batch.
        guard work == .load, keys.count == 1 else { return try await runIfFree(Batch(of: keys), write) }
        return try await hold(Batch(keys[0]), write) { $0.mayWaitForLoader(keys[0]) }
    }

    private func hold<Success>(
        _ keys: Batch<Key>?, isUpdate: Bool = false, _ body: () async throws -> Success
    ) async throws -> Success {
        try await Worker.run { try await pass(schedule.withLock { $0.enter(keys, isUpdate: isUpdate) }, body) }
    }

    private func hold<Success>(
        _ keys: Batch<Key>, _ body: () async throws -> Success?, unless lapses: (inout GateSchedule<Key>) -> Bool
    ) async throws -> Success? {
        try await Worker.run {
            guard let place = schedule.withLock({ lapses(&$0) ? nil : $0.enter(keys) }) else { return nil }
            return try await pass(place, body)
        }
    }

    @inline(__always)
    private nonisolated(nonsending) func pass<Success>(
        _ place: GateSchedule<Key>.Place, _ body: () async throws -> Success
    ) async throws -> Success {
        defer { leave(place.ticket) }
        if let turn = place.turn { try await Slots.pausing(during: turn.value) }
        return try await body()
    }

    // MARK: On the spot

    /// Runs work that never suspends. If the gate is free it runs on the spot, since nobody can be left waiting.
    package func runBriefly<Success>(_ key: Key, _ body: () throws -> Success) async throws -> Success {
        guard let ticket = takeFree(Batch(key)).ticket else { return try await hold(Batch(key), body) }
        defer { leave(ticket) }
        return try body()
    }

    /// Runs `body`, holding the gate of `key`. Returns nil without running it if any gate is in use.
    func runIfIdle<Success>(_ key: Key, _ body: () throws -> Success?) rethrows -> Success? {
        guard let ticket = schedule.withLock({ $0.isIdle ? $0.enter(Batch(key)).ticket : nil }) else { return nil }
        defer { leave(ticket) }
        return try body()
    }

    /// Takes those gates of `keys` that nobody holds or awaits, and tells which. The ticket must be given to `leave`.
    ///
    /// It is for loads, which must never wait for a gate: its holder may be an update whose loader waits for them.
    func takeFree(_ keys: Batch<Key>) -> (isHeld: Batch<Bool>, ticket: TicketID?) {
        schedule.withLock { schedule in
            let isFree = keys.map { schedule.isFree($0) }
            let free = keys[isFree.positions { $0 }]
            return (isFree, free.isEmpty ? nil : schedule.enter(free).ticket)
        }
    }

    func leave(_ ticket: TicketID) {
        for turn in schedule.withLock({ $0.leave(ticket) }) { turn.resolve(.success(())) }
    }
}
