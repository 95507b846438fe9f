import Foundation
import Synchronization

/// The memory tier.
///
/// It is a layer and not a backend, because one lock can do for it what gates do for slower tiers: a write checks its
/// reservation, lands, and takes its place among the events in a single step.
@usableFromInline
final class MemoryLayer<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    @usableFromInline typealias Table = EntryTable<Key, Value>
    /// Forms the shortcuts. It comes from the caller's module, where the compiler knows the key and value types.
    @usableFromInline typealias Specializer =
        @Sendable (MemoryLayer) -> (hit: @Sendable (Key) -> Value?, set: @Sendable (Value, Key) -> Void)

    @usableFromInline let table: ReadMostly<Table>
    /// Nil if every entry costs one.
    @usableFromInline let costOfValue: (@Sendable (Value) -> Int)?
    @usableFromInline let usesSystemClock = Atomic(Outside.simulation == nil)

    let info: LayerInfo
    let costLimit: Int
    let reservations = Reservations<Key>()
    let events = Broadcaster<Key, Value>()
    let updateGates = KeyGates<Key>()
    let timer: ExpiryTimer

    private let specializer: Specializer
    private let pressureWatch = Locked<Registration?>(nil)

    @usableFromInline
    init(
        costLimit: Int, cost: (@Sendable (Value) -> Int)?, pressure: MemoryPressure?,
        specializer: @escaping Specializer
    ) {
        let table = ReadMostly(Table(costLimit: costLimit))
        self.table = table
        self.costLimit = costLimit
        self.specializer = specializer
        costOfValue = cost
        info = LayerInfo(
            "memory", capabilities: [.listing, .clearing, .metadata, .tags, .atomicBatches],
            ownHits: { [weak table] in table?.tally ?? 0 })
        timer = ExpiryTimer(for: info)

        timer.onFire { [weak self] in self?.evictExpired(at: $0) }
        info.onClockChange { [weak self] in self?.usesSystemClock.store(false, ordering: .relaxed) }
        let watch = pressure?.addHandler { [weak self] in self?.evict(fraction: $0 == .critical ? 1 : 0.5) }
        pressureWatch.withLock { $0 = watch }
    }

    var count: Int { table.read { table, _ in table.index.count } }

    var totalCost: Int { table.read { table, _ in table.policy.totalCost } }

    /// The unexpired entry. Looking does not count as a use.
    func current(_ key: Key) -> Entry<Value>? {
        let hash = Table.hash(of: key)
        return unexpired(table.read { table, _ in table.resident(for: key, hash: hash) })
    }

    func unexpired(_ resident: Resident<Key, Value>?) -> Entry<Value>? {
        guard let resident, resident.deadline == .infinity || now < resident.deadline else { return nil }
        return resident.entry
    }

    private func use(_ keys: [Key]) -> [Entry<Value>?] {
        let hashes = keys.map(Table.hash)
        let residents = table.read { table, _ in
            keys.indices.map { position -> Resident<Key, Value>? in
                guard let slot = table.slot(of: keys[position], hash: hashes[position]) else { return nil }
                table.policy.recordUse(of: slot)
                return table.residents[slot]
            }
        }
        let entries = residents.map(unexpired)
        let hits = entries.count { $0 != nil }
        info.hits.add(hits, ordering: .relaxed)
        info.misses.add(keys.count - hits, ordering: .relaxed)
        return entries
    }
}

extension MemoryLayer: Layer {
    var shortcuts: Shortcuts<Key, Value> {
        let (hit, set) = specializer(self)
        return Shortcuts(hit: hit, set: set)
    }

    func peek(_ key: Key) -> Entry<Value>? { current(key) }

    func read(_ key: Key, _ request: Request) -> Entry<Value>? { use([key])[0] }

    func read(batch keys: [Key], _ request: Request) -> [Key: Entry<Value>] {
        zip(keys, use(keys)).reduce(into: [:]) { $0[$1.0] = $1.1 }
    }

    func keys(in selection: Selection<Key>) -> KeyPage<Key> {
        let now = now
        let live = table.read { table, _ in table.keys { now < $0.deadline && $0.has(tag: selection.query.tag) } }
        return KeyPage(live.filter(selection.includes))
    }

    func reserve(_ keys: [Key], _ reservation: Reservation) { reservations.add(reservation, forKeys: keys) }

    func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) {
        if reservation.work == .load { info.loads.add(1, ordering: .relaxed) }
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        [events.add(observer, forKey: key)]
    }
}
