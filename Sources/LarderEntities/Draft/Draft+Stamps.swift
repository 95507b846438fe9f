import Larder

/// The claim of a write to replace what is there.
struct Precedence {
    let stamp: Double
    /// The entities for which the write lands whatever their stamp is, as a storage's `set` must.
    var overrules: (EntityKey) -> Bool = { _ in false }
}

extension Draft {
    /// The stamp that the entity has after the write, or nil if the write is to be discarded.
    func stamp(for key: EntityKey, after precedence: Precedence) throws -> Double? {
        let last = try lastStamp(of: key)
        return precedence.stamp >= last || precedence.overrules(key) ? max(precedence.stamp, last) : nil
    }

    /// Finds out the stamps of those entities that are not in memory.
    func readHeaders(_ keys: [EntityKey]) async throws {
        guard let records else { return }
        try await readTombstones()
        let missing = unknown(among: keys)
        guard !missing.isEmpty else { return }
        let found = try await records.headers(of: missing, removed: removed, inMemory: { self[$0] })
        headers.merge(found) { $1 }
        removed.formUnion(found.lazy.filter { !$0.value.isPresent }.map(\.key))
    }

    /// Reads the persisted tombstones that memory lacks. Only a write needs them, so a first screen does not wait.
    func readTombstones() async throws {
        let (known, firstUnread) = store.state.withLock { ($0.ledger.tombstones, $0.tombstones.firstUnread) }
        guard let archive = store.archive, firstUnread < known.upperBound else { return }
        let unread = known.clamped(to: firstUnread..<known.upperBound)
        let (found, first) = try await archive.readTombstones(in: unread)
        let isWhole = first == unread.lowerBound
        if !isWhole { ledger.tombstones = ledger.tombstones.clamped(to: first..<Int.max) }
        store.state.withLock { state in
            state.tombstones.add(found)
            state.tombstones.firstUnread = known.upperBound
            if !isWhole { state.ledger.tombstones = first..<known.upperBound }
        }
    }

    func leaveTombstone(for key: EntityKey, stamp: Double) throws {
        let name = try name(of: key)
        let number = ledger.tombstones.upperBound
        let oldest = max(ledger.tombstones.lowerBound, number + 1 - store.removalLimit)
        tombstones[number] = Tombstone(name: name, stamp: stamp)
        for forgotten in ledger.tombstones.lowerBound..<oldest { tombstones[forgotten] = nil }
        ledger.tombstones = oldest..<number + 1
        removalStamps[key] = stamp
    }

    func name(of type: Any.Type) throws -> RemovedName {
        try store.archive.map { .stored(try $0.catalog.keyPrefix(of: type)) } ?? .type(ObjectIdentifier(type))
    }

    private func name(of key: EntityKey) throws -> RemovedName {
        try store.archive.map { .stored(try $0.catalog.storedKey(of: key)) } ?? .entity(key)
    }

    private func lastStamp(of key: EntityKey) throws -> Double {
        if let record = self[key] { return record.stamp }
        let name = try name(of: key)
        var last = max(ledger.floor, store.state.withLock { $0.tombstones[name] } ?? -.infinity)
        if let stamp = removalStamps[key] { last = max(last, stamp) }
        if let stamp = headers[key]?.stamp { last = max(last, stamp) }
        guard !ledger.typeFloors.isEmpty, let floor = ledger.typeFloors[try self.name(of: key.type)] else {
            return last
        }
        return max(last, floor)
    }
}
