import Foundation
import Synchronization

/// All that touches the table for each call. It is compiled in the caller's module, for its key and value types.
extension MemoryLayer {
    /// These operations, for code that does not know the types.
    @usableFromInline
    struct Compiled: Sendable {
        @usableFromInline let shortcuts: @Sendable (MemoryLayer) -> Shortcuts.Typed<Key, Value>
        @usableFromInline let use: @Sendable (borrowing Table, AnyKey) -> AnyEntry?
        @usableFromInline let store:
            @Sendable (MemoryLayer, [AnyMutation], (Int) -> Int?, (borrowing Table) -> Bool) -> Bool

        @inlinable
        init() {
            shortcuts = { memory in
                Shortcuts.Typed(
                    hit: { memory.hit($0) }, set: { memory.set($0, forKey: $1) }, update: { try memory.update($0, $1) })
            }
            use = { table, key in
                guard let slot = table.slot(of: key.as(), hash: key.tableHash) else { return nil }
                table.policy.recordUse(of: slot)
                return table.residents[slot]?.boxed
            }
            store = { $0.store($1, costs: $2, if: $3) }
        }
    }

    /// Lands all mutations or, unless `admit` agrees under the lock, none. One that has no cost is a removal.
    @inlinable
    func store(_ mutations: [AnyMutation], costs: (Int) -> Int?, if admit: (borrowing Table) -> Bool) -> Bool {
        var departures = Departures<Key, Value>()
        defer { release(departures) }
        return table.write { table in
            guard admit(table) else { return false }
            for position in mutations.indices {
                let (key, hash) = (mutations[position].key.as(Key.self), mutations[position].key.tableHash)
                if let entry = mutations[position].entry, let cost = costs(position) {
                    table.store(
                        Resident(key: key, value: entry.value.as(), terms: entry.notes.terms), hash: hash, cost: cost,
                        &departures)
                } else {
                    table.remove(key, hash: hash, &departures)
                }
            }
            return true
        }
    }

    @inlinable
    func hit(_ key: Key) -> Value? {
        let hash = Table.hash(of: key)
        var isTooCloseToTell = false
        let value = hit(key, hash: hash, at: laterThanNow, isOutdated: &isTooCloseToTell)
        return isTooCloseToTell ? hit(key, hash: hash, at: now, isOutdated: &isTooCloseToTell) : value
    }

    @inlinable
    func set(_ value: Value, forKey key: Key) {
        let (resident, hash, cost) = (Resident(key: key, value: value), Table.hash(of: key), cost(of: value))
        var departures = Departures<Key, Value>()
        let isStored = table.write { table in
            guard isUnwatched else { return false }
            table.store(resident, hash: hash, cost: cost, &departures)
            return true
        }
        if isStored { release(departures) } else { setAndAnnounce(value, forKey: key, cost: cost) }
    }

    /// Gives nil, having changed nothing, if the entry is missing or has a deadline, or anyone else is involved.
    @inlinable
    func update(_ key: Key, _ change: (inout Value) throws -> Void) throws -> Value? {
        let hash = Table.hash(of: key)
        guard isUncontended, let seen = table.read({ table, _ in table.resident(for: key, hash: hash) }),
            seen.terms.plainUntil == .infinity, seen.terms.details == nil
        else { return nil }
        var value = seen.value
        try change(&value)
        let (resident, cost) = (Resident(key: key, value: value), cost(of: value))
        var departures = Departures<Key, Value>()
        defer { release(departures) }
        return table.write { table in
            let version = table.resident(for: key, hash: hash)?.terms.version
            guard isUncontended, version == seen.terms.version else { return nil }
            table.store(resident, hash: hash, cost: cost, &departures)
            return value
        }
    }

    @inlinable
    func cost(of value: Value) -> Int { max(costOfValue?(value) ?? 1, 0) }

    /// Call it after the lock is free.
    @inlinable
    func release(_ departures: Departures<Key, Value>) {
        withExtendedLifetime(departures) { if departures.evictions > 0 { countEvictions(departures.evictions) } }
    }

    @inlinable @inline(__always)
    func hit(_ key: Key, hash: UInt32, at time: TimeInterval, isOutdated: inout Bool) -> Value? {
        table.read { table, hits in
            guard let slot = table.slot(of: key, hash: hash) else { return nil }
            guard time < table.residents[slot]?.terms.plainUntil ?? 0 else {
                isOutdated = true
                return nil
            }
            table.policy.recordUse(of: slot)
            hits &+= 1
            return table.residents[slot]?.value
        }
    }

    /// A bound that is far cheaper to learn than the time itself, and settles all but the last moments of an entry.
    @inlinable
    var laterThanNow: TimeInterval {
        guard usesSystemClock.load(ordering: .relaxed) else { return .greatestFiniteMagnitude }
        // `time` rounds down to a second, and may lag by a scheduler tick.
        return TimeInterval(time(nil)) + 2 - Date.timeIntervalBetween1970AndReferenceDate
    }

    /// In seconds since the reference date. A clock is user code, so never ask under the lock.
    @usableFromInline
    var now: TimeInterval { info.now.timeIntervalSinceReferenceDate }

    /// Whoever starts watching after this was asked under the lock has yet to read, and so will see the write.
    @usableFromInline
    var isUnwatched: Bool { detectors.isEmpty && events.observerCount == 0 }

    @usableFromInline
    var isUncontended: Bool { isUnwatched && gatedUpdates.load(ordering: .relaxed) == 0 }

    @usableFromInline
    func countEvictions(_ count: Int) { info.evictions.add(count, ordering: .relaxed) }
}
