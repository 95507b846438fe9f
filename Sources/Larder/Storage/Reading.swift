extension ReadOnlyStorageProtocol {
    /// Returns the value for `key`, or nil if there is none. A read that fails still throws.
    @inlinable
    public nonisolated(nonsending) func retrieveIfPresent(forKey key: Key) async throws -> Value? {
        let stack = asReadOnlyStorage().stack
        if let value = stack.hit?(key) { return value }
        return try await stack.valueIfPresent(forKey: key)
    }

    /// Returns the values of those `keys` that have one. It throws if any read fails.
    public func retrieve(forKeys keys: some Sequence<Key> & Sendable) async throws -> [Key: Value] {
        let stack = asReadOnlyStorage().stack
        var values: [Key: Value] = [:]
        var missed: [Key] = []
        for key in Outside.ordered(Set(keys)) {
            if let value = stack.hit?(key) { values[key] = value } else { missed.append(key) }
        }
        guard !missed.isEmpty else { return values }
        for (key, entry) in try await stack.layer.read(batch: missed, Request()) {
            await stack.layer.noteUse(of: entry.metadata, forKey: key)
            values[key] = entry.value
        }
        return values
    }

    /// Whether a value is stored for `key`. It reads through, as `retrieve` does, but a default does not count.
    public func contains(_ key: Key) async throws -> Bool {
        guard let entry = try await readingLayer.read(key, Request()) else { return false }
        try entry.requireReadable()
        return !entry.isMadeUp
    }

    /// Returns the value for `key` if it is in memory. Nil means "not available at once", not "absent".
    ///
    /// It never does I/O or decodes, and it does not count as a use of the entry.
    public func peek(forKey key: Key) -> Value? { readingLayer.peek(key)?.value }

    /// The keys that have a value, in no particular order, fetched a page at a time.
    ///
    /// A key that is written or removed during the listing may or may not appear.
    public func keys() -> StorageSequence<Key, any Error> { readingLayer.keySequence(in: Selection()) }

    /// What the stack can do beyond retrieve, set and remove.
    public var capabilities: StorageCapabilities { readingLayer.info.capabilities }

    /// The counters of each tier, front first.
    public var statistics: [TierStatistics] { readingLayer.info.statistics }
}

extension ReadOnlyStorageProtocol where Key == String {
    /// The keys that start with `prefix`, compared by Unicode scalar after normalization.
    public func keys(withPrefix prefix: String) -> StorageSequence<String, any Error> {
        readingLayer.keySequence(in: Selection(KeyQuery(prefix: prefix.nfc)))
    }
}

extension StorageProtocol {
    /// Returns the value for `key`, loading and keeping it if there is none.
    ///
    ///     let city = try await cities.retrieve(forKey: name) { try await atlas.city(named: name) }
    ///
    /// Concurrent misses share one load. The value is kept only if the key has not changed meanwhile, and is never
    /// pushed on. What `load` throws reaches every caller that waited for it, and is not remembered.
    @inlinable
    public nonisolated(nonsending) func retrieve(
        forKey key: Key, orLoad load: @escaping @Sendable () async throws -> Value
    ) async throws -> Value {
        let stack = asStorage().stack
        if let value = stack.hit?(key) { return value }
        return try await stack.value(forKey: key, orLoad: load)
    }
}

extension Layer {
    /// Cancellation throws, so that part of a listing cannot pass for all of it.
    fileprivate func keySequence(in selection: Selection<Key>) -> StorageSequence<Key, any Error> {
        StorageSequence {
            let rest = Locked(KeyPage([]) { try await self.keys(in: selection) })
            return {
                try Task.checkCancellation()
                while true {
                    let (key, fetch) = rest.withLock { ($0.keys.popLast(), $0.next) }
                    guard key == nil, let fetch else { return key }
                    var page = try await fetch()
                    page.keys.reverse()
                    _ = rest.withLock { [page] in exchange(&$0, with: page) }
                }
            }
        }
    }
}
