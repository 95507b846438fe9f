/// The entries that a write took out of the table. Values' deinitializers are user code, so they wait here until the
/// lock is free.
@usableFromInline
struct Departures<Key: Hashable & Sendable, Value: Sendable> {
    /// Most writes displace one entry at most, which then takes no allocation.
    @usableFromInline var first: Resident<Key, Value>?
    @usableFromInline var others: [Resident<Key, Value>]?
    /// How many of them nobody asked to remove.
    @usableFromInline var evictions: Int

    @inlinable
    init() { evictions = 0 }

    @inlinable
    mutating func add(_ resident: consuming Resident<Key, Value>?) {
        guard let resident else { return }
        if first == nil {
            first = resident
        } else if others?.append(resident) == nil {
            others = [resident]
        }
    }
}
