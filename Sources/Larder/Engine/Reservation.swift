import Synchronization

/// Notices whether a key changes while slow work is under way, so that an outdated result is not stored.
package final class Reservation: Sendable {
    /// The work that a reservation guards.
    package enum Work: Sendable {
        case load
        case update
        /// Working out what an update starts from. That comes from the deepest tier, so copies do not matter to it.
        case seed
    }

    private struct State {
        var conditions: [ObjectIdentifier: Result<WriteCondition, any Error>] = [:]
        /// Nil once the reservation has ended.
        var cleanUps: [@Sendable () -> Void]? = []
    }

    package let work: Work
    /// Whether a claim extends to the tiers that other processes share.
    package let claimsSharedTiers: Bool
    private let superseded = Atomic(false)
    private let filled = Atomic(false)
    private let state = Locked(State())

    package init(for work: Work, claimsSharedTiers: Bool = true) {
        self.work = work
        self.claimsSharedTiers = claimsSharedTiers
    }

    package var isSuperseded: Bool { superseded.load(ordering: .sequentiallyConsistent) }

    /// Whether the front may have gained the key since the miss, and so is worth another look.
    package var sawFill: Bool { filled.load(ordering: .sequentiallyConsistent) }

    package func supersede() { superseded.store(true, ordering: .sequentiallyConsistent) }

    package func noteFill() { filled.store(true, ordering: .sequentiallyConsistent) }

    /// Keeps what `tier` learned in `claim`: the condition for its write, or why there must be none.
    package func keep(_ condition: Result<WriteCondition, any Error>, for tier: AnyObject) {
        state.withLock { $0.conditions[ObjectIdentifier(tier)] = condition }
    }

    package func condition(for tier: AnyObject) throws -> WriteCondition {
        try state.withLock { $0.conditions[ObjectIdentifier(tier)] }?.get() ?? .always
    }

    /// Runs `cleanUp` when the reservation ends, or now if it has.
    package func onEnd(_ cleanUp: @escaping @Sendable () -> Void) {
        if state.withLock({ $0.cleanUps?.append(cleanUp) }) == nil { cleanUp() }
    }

    /// Takes the reservation out of every tier. Whoever made it must call this.
    package func end() {
        for cleanUp in state.withLock({ $0.cleanUps.take() }) ?? [] { cleanUp() }
    }
}

/// The reservations on one tier's keys. Only keys with work in progress take up memory.
package final class Reservations<Key: Hashable & Sendable>: Sendable {
    private let table = Locked<[Key: [ObjectIdentifier: Reservation]]>([:])
    private let count = Atomic(0)

    package init() {}

    package var isEmpty: Bool { count.load(ordering: .sequentiallyConsistent) == 0 }

    package func add(_ reservation: Reservation, forKeys keys: [Key]) {
        let id = ObjectIdentifier(reservation)
        count.add(1, ordering: .sequentiallyConsistent)
        table.withLock { table in
            for key in keys { table[key, default: [:]][id] = reservation }
        }
        reservation.onEnd { [self] in
            table.withLock { table in
                for key in keys {
                    table[key]?[id] = nil
                    if table[key]?.isEmpty == true { table[key] = nil }
                }
            }
            count.subtract(1, ordering: .sequentiallyConsistent)
        }
    }

    /// Tells the key's reservations that `request` has written it. Safe under a lock.
    package func noteWrite(of key: Key, _ request: Request) {
        guard request.purpose == .fill else { return supersede(key, sparing: request.authors) }
        forEach(ofKey: key, sparing: request.authors) { $0.noteFill() }
    }

    /// Supersedes the reservations of one key, or of all. Safe under a lock.
    package func supersede(_ key: Key?, sparing authors: [Author] = []) {
        forEach(ofKey: key, sparing: authors) { $0.supersede() }
    }

    private func forEach(ofKey key: Key?, sparing authors: [Author], _ body: (Reservation) -> Void) {
        guard !isEmpty else { return }
        table.withLock { table in
            for key in key.map({ [$0] }) ?? Array(table.keys) {
                // A superseded reservation has no more to learn. Kept, it would be told of every later write.
                let open = table[key]?.values.filter { reservation in
                    if !authors.contains(where: { $0.reservation === reservation }) { body(reservation) }
                    return !reservation.isSuperseded
                }
                guard let open, open.count != table[key]?.count else { continue }
                table[key] = open.isEmpty ? nil : Dictionary(open.map { (ObjectIdentifier($0), $0) }) { $1 }
            }
        }
    }
}
