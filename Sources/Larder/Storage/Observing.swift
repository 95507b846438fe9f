extension ReadOnlyStorageProtocol {
    /// The current value for `key`, then each later one. Nil means that there is none, as after a removal or expiry.
    ///
    ///     for try await city in cities.values(forKey: "Kharkiv") { show(city) }
    ///
    /// A consumer that falls far behind skips ahead, and always ends on the latest value. A read that fails is thrown,
    /// and the iterator can be asked again. The sequence ends when its task is cancelled.
    public func values(forKey key: Key) -> StorageSequence<Value?, any Error> {
        let layer = readingLayer
        return StorageSequence {
            let follower = EntryFollower(layer, key: key)
            return { try await follower.next().map { $0?.value } }
        }
    }

    /// The writes and removals from this call on, for one consumer. Fills, evictions and expiry are not changes.
    ///
    /// A consumer that falls far behind gets one `.invalidated` without a key in place of what it missed. The sequence
    /// ends when its task is cancelled.
    public func changes() -> StorageSequence<StorageChange<Key>, Never> {
        let layer = readingLayer
        let buffer = EventBuffer<Key, Value>(capacity: 4_096)
        var observer = buffer.observer
        observer.wantsValues = false
        let registrations = layer.observe(nil, observer)
        return StorageSequence {
            {
                // A stack listens to its tiers only while it lives.
                defer { withExtendedLifetime((layer, registrations)) {} }
                while let event = await buffer.next() {
                    if case .change(let kind) = event.cause { return StorageChange(key: event.key, kind: kind) }
                    if event.cause == .watchRestored { return StorageChange(key: nil, kind: .invalidated) }
                }
                return nil
            }
        }
    }
}
