extension Layer {
    package func value(forKey key: Key) async throws -> Value? {
        guard let entry = try await read(key, Request()) else { return nil }
        if entry.metadata.slidingLifetime != nil { await noteUse(of: entry.metadata, forKey: key) }
        return entry.value
    }

    /// Moves the entry's sliding deadline, if that is due.
    func noteUse(of metadata: EntryMetadata, forKey key: Key) async {
        guard metadata.slidingLifetime != nil, metadata.renewed(at: info.now) != nil else { return }
        do { try await renew(key) } catch { info.report(error) }
    }

    /// Drops copies. Nothing is pushed on, and no observer is told.
    package func evict(_ keys: [Key], authors: [Author] = []) async throws {
        _ = try await apply(keys.map { Mutation(key: $0, entry: nil) }, Request(.eviction, authors: authors))
    }

    /// Reads a batch through `read`, a bounded number of keys at a time.
    package func readEach(_ keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        let width = 64
        return try await withThrowingTaskGroup(of: (Key, Entry<Value>?).self) { group in
            var found: [Key: Entry<Value>] = [:]
            for (index, key) in keys.enumerated() {
                if index >= width, let (key, entry) = try await group.next() { found[key] = entry }
                group.addTask { (key, try await self.read(key, request)) }
            }
            for try await (key, entry) in group { found[key] = entry }
            return found
        }
    }

    /// The entry that an update would start from. A read may give a copy instead, whose deadline is earlier.
    package func readForUpdate(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        do {
            return try await update(key, request) { throw Found(entry: $0) }
        } catch let found as Found<Value> {
            try found.entry?.requireReadable()
            return found.entry
        }
    }

    /// An update that starts from `seed` when the layer's own entry is not `isUsable`.
    ///
    /// The seed is found while no gate is held, and found again if the key changes meanwhile.
    package func update(
        _ key: Key, _ request: Request,
        startingFrom seed: () async throws -> Entry<Value>?,
        unless isUsable: @escaping @Sendable (Entry<Value>) -> Bool = { _ in true },
        _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        var found: (entry: Entry<Value>?, reservation: Reservation)?
        defer { found?.reservation.end() }
        while true {
            do {
                // The attempt may evict a front before it reads, and that is no change of the key.
                let request = found.map { request.signed(by: $0.reservation, reservation: $0.reservation) } ?? request
                return try await update(key, request) { [found, info] current in
                    if let current, !current.isMadeUp, isUsable(current) { return try transform(current) }
                    guard let found, !found.reservation.isSuperseded else { throw SeedNeeded(layer: info) }
                    return try transform(found.entry)
                }
            } catch let signal as SeedNeeded where signal.layer === info {
                try Task.checkCancellation()
                found?.reservation.end()
                let reservation = Reservation(for: .seed)
                reserve([key], reservation)
                found = (nil, reservation)
                var entry = try await seed()
                try entry?.requireReadable()
                // No tier holds the seed, so it has no version there.
                entry?.metadata.version = nil
                found = (entry, reservation)
            }
        }
    }
}

/// Ends an attempt to update without writing.
private struct SeedNeeded: Error {
    let layer: LayerInfo
}

/// Ends an update that only wanted to look.
private struct Found<Value: Sendable>: Error {
    let entry: Entry<Value>?
}

extension KeyGates {
    /// Runs a write under the gates of `keys`. A load's fill lapses, giving nil, rather than wait for them.
    func run<Success>(
        _ keys: [Key], for request: Request, _ write: () async throws -> Success?
    ) async throws -> Success? {
        guard request.purpose == .fill, request.reservation != nil else { return try await run(keys, write) }
        return try await runIfFree(keys, write) ?? nil
    }
}
