/// The children that a parent has lost in a draft. They are taken out together when the parent is next read, since
/// each pass over its value costs as much as it has children.
struct PendingDrops {
    let links: Set<EntityKey>
    let required: Set<EntityKey>
    var gone: Set<EntityKey> = []

    init(from revision: Revision) {
        links = Set(revision.links)
        required = Set(revision.template.entity.withRequiredChildren.children.map(\.key))
    }
}

extension Draft {
    /// Removes entities, present or not, and leaves their stamps.
    func remove(_ keys: [EntityKey], _ precedence: Precedence) async throws {
        try await readHeaders(keys)
        var gone: Set<EntityKey> = []
        for key in keys {
            guard let stamp = try stamp(for: key, after: precedence) else {
                outcome.wasDiscarded = true
                outcome.discardedCount += 1
                continue
            }
            try leaveTombstone(for: key, stamp: stamp)
            gone.insert(key)
        }
        try erase(gone.union(await parts(of: gone)))
    }

    /// Removes every entity of a type, or everything, and leaves one stamp for them all.
    func removeAll(_ type: Any.Type?, stamp: Double) async throws {
        let clearing = Clearing(type: type)
        self.clearing = clearing
        try await readTombstones()
        try await records?.purge(store.archive?.storedKeys(of: type) ?? [])
        if let type {
            let name = try name(of: type)
            ledger.typeFloors[name] = max(stamp, ledger.typeFloors[name] ?? stamp)
        } else {
            try await wipeUpkeep()
            ledger.floor = max(stamp, ledger.floor)
            ledger.tombstones = ledger.tombstones.upperBound..<ledger.tombstones.upperBound
        }
        try erase(Set(store.keysInMemory(where: clearing.covers)))
    }

    /// Takes `gone` out of the parents. One that requires any of it is removed, and is taken out of its own parents.
    func drop(_ gone: Set<EntityKey>, from parents: [EntityKey]) throws {
        var (gone, parents) = (gone, parents)
        while !parents.isEmpty, !gone.isEmpty {
            var lost: Set<EntityKey> = []
            for key in Set(parents) {
                guard let record = unsettled(key), !record.revision.links.isEmpty else { continue }
                var pending = pendingDrops.removeValue(forKey: key) ?? PendingDrops(from: record.revision)
                let leaving = pending.links.intersection(gone)
                if pending.required.isDisjoint(with: leaving) {
                    pending.gone.formUnion(leaving)
                    pendingDrops[key] = pending
                    if !leaving.isEmpty { noteDrops(from: key) }
                } else {
                    try leaveTombstone(for: key, stamp: record.stamp)
                    lost.insert(key)
                }
            }
            (gone, parents) = (lost, markRemoved(lost))
        }
    }

    /// Removes all that is kept beside the records, since it names entities too. The indexes stay, and are empty.
    private func wipeUpkeep() async throws {
        guard let records else { return }
        var prefixes = [TentativeDraft.keyPrefix]
        if !ledger.indexes.isEmpty || ledger.holders != nil || ledger.hasLeftovers {
            prefixes += [IndexState.keyPrefix, Lease.keyPrefix]
        }
        for prefix in prefixes {
            for key in try await records.archive.storedKeys(withPrefix: prefix) { attachments[key] = .some(nil) }
        }
        records.isWiped = true
        for number in ledger.indexes.indices {
            (ledger.indexes[number].resumeAt, ledger.indexes[number].hasStaleMarks) = (nil, false)
        }
        ledger.holders?.resumeAt = nil
        ledger.collection?.cursor = Catalog.prefix
        ledger.hasLeftovers = false
    }

    func erase(_ keys: Set<EntityKey>) throws {
        try drop(keys, from: markRemoved(keys))
    }

    /// Returns the parents.
    private func markRemoved(_ keys: Set<EntityKey>) -> [EntityKey] {
        for key in keys { set(nil, for: key) }
        removed.formUnion(keys)
        return keys.flatMap(parents)
    }
}
