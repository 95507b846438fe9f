import Foundation

/// The entries of a memory storage. Each keeps one numbered slot, by which the index and the policy know it.
@usableFromInline
struct EntryTable<Key: Hashable & Sendable, Value: Sendable>: ~Copyable {
    @usableFromInline var residents = FlatArray<Resident<Key, Value>?>()
    @usableFromInline var freeSlots: [Int] = []
    @usableFromInline var index = SlotIndex()
    @usableFromInline var deadlines = DeadlineBlocks()
    @usableFromInline var policy: EvictionPolicy

    init(costLimit: Int) { policy = EvictionPolicy(limit: costLimit) }

    @inlinable
    static func hash(of key: Key) -> UInt32 { UInt32(truncatingIfNeeded: key.hashValue) }

    @inlinable @inline(__always)
    func slot(of key: Key, hash: UInt32) -> Int? {
        index.slot(withHash: hash) { slot in
            // Optional chaining would retain the stored key, and readers of a popular one would contend for it.
            switch residents[slot] {
            case .some(let resident): resident.key == key
            case .none: false
            }
        }
    }

    @inlinable
    func resident(for key: Key, hash: UInt32) -> Resident<Key, Value>? {
        slot(of: key, hash: hash).flatMap { residents[$0] }
    }

    /// Adds or replaces an entry, evicting others until it fits. One that could never fit is itself evicted.
    @inlinable
    mutating func store(
        _ resident: consuming Resident<Key, Value>, hash: UInt32, cost: Int, _ departures: inout Departures<Key, Value>
    ) {
        guard cost <= policy.limit else {
            departures.evictions += 1
            return remove(resident.key, hash: hash, &departures)
        }
        let existing = slot(of: resident.key, hash: hash)
        let slot: Int
        if let existing, policy.cost(of: existing) == cost {
            slot = existing
            policy.recordUse(of: slot)
        } else {
            let queue = existing.map { policy.withdraw($0) } ?? policy.queue(forNewcomer: hash, cost: cost)
            while policy.totalCost > policy.limit - cost { evictOne(&departures) }
            slot = existing ?? takeSlot(hash: hash)
            policy.admit(slot, to: queue, hash: hash, cost: cost)
        }
        if resident.terms.plainUntil < .infinity { deadlines.note(resident.terms.deadline, inSlot: slot) }
        if existing != nil { departures.add(residents[slot].take()) }
        residents[slot] = resident
    }

    @inlinable
    mutating func remove(_ key: Key, hash: UInt32, _ departures: inout Departures<Key, Value>) {
        guard let slot = slot(of: key, hash: hash) else { return }
        _ = policy.withdraw(slot)
        vacate(slot, &departures)
    }

    /// The table must not be empty.
    @inlinable
    mutating func evictOne(_ departures: inout Departures<Key, Value>) {
        departures.evictions += 1
        vacate(policy.evict(), &departures)
    }

    /// Evicts the expired entries of one of the ``deadlines``' blocks.
    mutating func evictExpired(inBlock block: Int, at now: TimeInterval, _ departures: inout Departures<Key, Value>) {
        for slot in deadlines.reset(block).clamped(to: 0..<residents.count) {
            guard let deadline = residents[slot]?.terms.deadline, deadline < .infinity else { continue }
            if deadline <= now {
                departures.evictions += 1
                _ = policy.withdraw(slot)
                vacate(slot, &departures)
            } else {
                deadlines.note(deadline, inSlot: slot)
            }
        }
    }

    func keys(where isIncluded: (ResidentTerms) -> Bool) -> [Key] {
        (0..<residents.count).compactMap { slot in residents[slot].flatMap { isIncluded($0.terms) ? $0.key : nil } }
    }

    @inlinable
    mutating func takeSlot(hash: UInt32) -> Int {
        let slot = freeSlots.popLast() ?? residents.count
        if slot == residents.count { residents.append(nil) }
        index.insert(slot, hash: hash)
        return slot
    }

    /// Frees a slot that the policy has let go of.
    @inlinable
    mutating func vacate(_ slot: Int, _ departures: inout Departures<Key, Value>) {
        index.remove(slot, hash: policy.hash(of: slot))
        freeSlots.append(slot)
        departures.add(residents[slot].take())
    }
}
