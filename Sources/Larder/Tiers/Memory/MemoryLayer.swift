import Foundation
import Synchronization

/// The memory tier.
///
/// It is a layer and not a backend, because one lock can do for it what gates do for slower tiers: a write checks its
/// detector, lands, and takes its place among the events in a single step.
@usableFromInline
final class MemoryLayer<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    @usableFromInline typealias Table = EntryTable<Key, Value>

    @usableFromInline let table: ReadMostly<Table>
    /// Nil if every entry costs one.
    @usableFromInline let costOfValue: (@Sendable (Value) -> Int)?
    @usableFromInline let usesSystemClock = Atomic(Outside.simulation == nil)

    let info: LayerInfo
    let costLimit: Int
    let detectors = ChangeDetectors()
    let events = Broadcaster<AnyKey, AnyValue>()
    let updateGates = KeyGates<AnyKey>()
    /// How many updates are at the gates. While there are any, others must not overtake them by the shortcut.
    let gatedUpdates = Atomic(0)
    let timer: ExpiryTimer

    let compiled: Compiled
    private let pressureWatch = Locked<Registration?>(nil)

    @usableFromInline
    init(costLimit: Int, cost: (@Sendable (Value) -> Int)?, pressure: MemoryPressure?, compiled: Compiled) {
        let table = ReadMostly(Table(costLimit: costLimit))
        self.table = table
        self.costLimit = costLimit
        self.compiled = compiled
        costOfValue = cost
        info = LayerInfo(
            "memory", capabilities: [.listing, .clearing, .metadata, .tags, .atomicBatches], pace: .instant,
            ownHits: { [weak table] in table?.tally ?? 0 })
        timer = ExpiryTimer(for: info)

        info.meter.takeSize { [weak table] in table?.read { table, _ in (table.index.count, table.policy.totalCost) } }
        timer.onFire { [weak self] in self?.evictExpired(at: $0) }
        info.onClockChange { [weak self] in self?.usesSystemClock.store(false, ordering: .relaxed) }
        let watch = pressure?.addHandler { [weak self] in self?.evict(fraction: $0 == .critical ? 1 : 0.5) }
        pressureWatch.withLock { $0 = watch }
    }

    var count: Int { table.read { table, _ in table.index.count } }

    var totalCost: Int { table.read { table, _ in table.policy.totalCost } }

    /// Looking does not count as a use.
    func resident(for key: AnyKey) -> Resident<Key, Value>? {
        let typed = key.as(Key.self)
        return table.read { table, _ in table.resident(for: typed, hash: key.tableHash) }
    }

    /// Reads all keys as of one moment.
    func read(_ keys: Batch<AnyKey>) -> Readings {
        let found = table.read { table, _ in keys.map { compiled.use(table, $0) } }
        return found.map { entry in
            guard let entry, !entry.metadata.hasDeadline || !entry.metadata.isExpired(at: info.now) else {
                info.misses.add(1, ordering: .relaxed)
                return .success(nil)
            }
            info.hits.add(1, ordering: .relaxed)
            return .success(entry)
        }
    }

    func unexpired(_ resident: Resident<Key, Value>?) -> AnyEntry? {
        guard let deadline = resident?.terms.deadline, deadline == .infinity || now < deadline else { return nil }
        return resident?.boxed
    }
}

extension AnyKey {
    /// What ``EntryTable/hash(of:)`` gives for the key itself.
    @inlinable var tableHash: UInt32 { UInt32(truncatingIfNeeded: box.keyHash) }
}
