import Foundation

/// `NSCache` cannot list what it holds, so a roster beside it does. An entry leaves the roster when it is released.
///
/// Unchecked: `NSCache` is documented to be safe to use from several threads.
final class NSCacheBackend<Key: Hashable & Sendable, Value: Sendable>: StorageBackend, @unchecked Sendable {
    private typealias Roster = Locked<[Key: (box: ObjectIdentifier, metadata: EntryMetadata)]>

    private final class KeyBox: NSObject {
        let key: Key

        init(_ key: Key) { self.key = key }

        override var hash: Int { key.hashValue }

        override func isEqual(_ other: Any?) -> Bool { (other as? KeyBox)?.key == key }
    }

    private final class EntryBox {
        let entry: Entry<Value>
        private let onRelease: (ObjectIdentifier) -> Void

        init(_ entry: Entry<Value>, onRelease: @escaping (ObjectIdentifier) -> Void) {
            self.entry = entry
            self.onRelease = onRelease
        }

        deinit { onRelease(ObjectIdentifier(self)) }
    }

    let context = BackendContext<Key, Value>(name: "NSCache", capabilities: [.listing, .clearing, .metadata, .tags])

    private let cache = NSCache<KeyBox, EntryBox>()
    private let roster = Roster([:])
    private let cost: @Sendable (Value) -> Int
    private let deadlines: Deadlines<Key>
    /// To `NSCache`, a limit of zero is none at all.
    private let holdsNothing: Bool

    init(countLimit: Int? = nil, costLimit: Int? = nil, cost: @escaping @Sendable (Value) -> Int = { _ in 0 }) {
        holdsNothing = min(countLimit ?? .max, costLimit ?? .max) <= 0
        cache.countLimit = max(countLimit ?? 0, 0)
        cache.totalCostLimit = max(costLimit ?? 0, 0)
        self.cost = cost
        deadlines = Deadlines(info: context.info)
        deadlines.onExpiry { [weak self] in await self?.evictIfExpired($0) }
    }

    /// On Linux the entries of an `NSCache` hold each other, and would outlive it.
    deinit { cache.removeAllObjects() }

    func peek(_ key: Key) -> Entry<Value>? { cache.object(forKey: KeyBox(key))?.entry }

    func read(_ key: Key, options: ReadOptions) -> Entry<Value>? { peek(key) }

    func write(_ mutation: Mutation<Key, Value>, if condition: WriteCondition) -> Entry<Value>? {
        if let entry = mutation.entry { store(entry, forKey: mutation.key) } else { remove(mutation.key) }
        return nil
    }

    func keys(matching query: KeyQuery) -> KeyPage<Key> {
        let now = context.now
        return KeyPage(keys { !$1.isExpired(at: now) && query.matches($0, tags: $1.tags) })
    }

    func removeAll(matching query: KeyQuery) {
        for key in keys(where: { query.matches($0, tags: $1.tags) }) { remove(key) }
    }

    private func keys(where isIncluded: (Key, EntryMetadata) -> Bool) -> [Key] {
        roster.withLock { $0 }.compactMap { isIncluded($0.key, $0.value.metadata) ? $0.key : nil }
    }

    private func store(_ entry: Entry<Value>, forKey key: Key) {
        guard !holdsNothing else { return context.reportEvictions(1) }
        let cost = max(cost(entry.value), 0)
        let box = EntryBox(entry) { [roster, context, deadlines] box in
            // Replacing or removing an entry strikes it off first, so one that is still listed was evicted.
            let wasListed = roster.withLock { $0[key]?.box == box && $0.removeValue(forKey: key) != nil }
            guard wasListed else { return }
            deadlines.set(nil, for: key)
            context.reportEvictions(1)
        }
        roster.withLock { $0[key] = (ObjectIdentifier(box), entry.metadata) }
        deadlines.set(entry.metadata.expiresAt, for: key)
        cache.setObject(box, forKey: KeyBox(key), cost: cost)
    }

    private func remove(_ key: Key) {
        roster.withLock { $0[key] = nil }
        deadlines.set(nil, for: key)
        cache.removeObject(forKey: KeyBox(key))
    }

    private func evictIfExpired(_ keys: [Key]) async {
        let now = context.now
        for key in keys {
            // Only cancellation makes a gate throw, and an expired entry is absent even if it stays.
            try? await context.tier.gates.runBriefly(AnyKey(key)) {
                guard roster.withLock({ $0[key]?.metadata.isExpired(at: now) }) == true else { return }
                remove(key)
                context.reportEvictions(1)
            }
        }
    }
}
