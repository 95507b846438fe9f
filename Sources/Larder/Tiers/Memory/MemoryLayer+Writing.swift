import Foundation

extension MemoryLayer {
    /// A mutation with everything worked out that takes user code.
    private struct Write {
        let mutation: Mutation<Key, Value>
        let hash: UInt32
        /// Nil removes the key.
        let resident: Resident<Key, Value>?
        let cost: Int
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) -> [Mutation<Key, Value>]? {
        let writes = mutations.map { prepare($0, request) }
        return commit(writes, request) { _ in request.reservation?.isSuperseded != true } ? writes.map(\.mutation) : nil
    }

    /// The gate keeps updates from undoing each other's work. Plain writes do not wait for it, and cause a retry.
    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await updateGates.runBriefly(key) {
            let hash = Table.hash(of: key)
            while true {
                let seen = table.read { table, _ in table.resident(for: key, hash: hash) }
                let write = prepare(Mutation(key: key, entry: try transform(unexpired(seen))), request)
                if commit([write], request, if: { $0.resident(for: key, hash: hash)?.revision == seen?.revision }) {
                    return write.mutation.entry
                }
                try Task.checkCancellation()
            }
        }
    }

    func renew(_ key: Key) {
        let (hash, now) = (Table.hash(of: key), info.now)
        change { table, departures in
            guard let slot = table.slot(of: key, hash: hash), let entry = table.residents[slot]?.entry,
                let renewed = entry.metadata.renewed(at: now)
            else { return }
            // The deadline only gets later, so the timer need not hear of it.
            let resident = Resident(key: key, entry: Entry(entry.value, metadata: renewed))
            departures.add(exchange(&table.residents[slot], with: resident))
        }
    }

    @usableFromInline
    func setAndAnnounce(_ value: Value, forKey key: Key, cost: Int) {
        let write = prepare(Mutation(key: key, entry: Entry(value)), Request(), knownCost: cost)
        _ = commit([write], Request()) { _ in true }
    }

    /// Changes the table under the lock, and releases what left it afterwards.
    func change<Result>(_ body: (inout Table, inout Departures<Key, Value>) -> Result) -> Result {
        var departures = Departures<Key, Value>()
        defer { release(departures) }
        return table.write { body(&$0, &departures) }
    }

    private func prepare(_ mutation: Mutation<Key, Value>, _ request: Request, knownCost: Int? = nil) -> Write {
        let key = mutation.key
        let entry = mutation.entry.map { request.stamped($0, at: info.now) }
        let isExpiredCopy = request.carriesCopies && entry?.metadata.expiresAt.map { $0 <= info.now } == true
        let kept = isExpiredCopy ? nil : entry
        return Write(
            mutation: Mutation(key: key, entry: entry), hash: Table.hash(of: key),
            resident: kept.map { Resident(key: key, entry: $0) },
            cost: knownCost ?? kept.map { cost(of: $0.value) } ?? 0)
    }

    /// Lands all of the writes or, unless `condition` holds under the lock, none.
    private func commit(_ writes: [Write], _ request: Request, if condition: (borrowing Table) -> Bool) -> Bool {
        var deliveries: [Broadcaster<Key, Value>.Delivery] = []
        let landed = change { table, departures in
            guard condition(table) else { return false }
            for write in writes {
                reservations.noteWrite(of: write.mutation.key, request)
                if let resident = write.resident {
                    table.store(resident, hash: write.hash, cost: write.cost, &departures)
                } else {
                    table.remove(write.mutation.key, hash: write.hash, &departures)
                }
                if request.purpose != .eviction, events.observerCount > 0 {
                    deliveries.append(events.enqueue(Event(write.mutation, request)))
                }
            }
            return true
        }
        for delivery in deliveries { delivery.finish() }
        if landed, let deadline = writes.compactMap(\.resident?.deadline).min(), deadline < .infinity {
            timer.schedule(for: Date(timeIntervalSinceReferenceDate: deadline))
        }
        return landed
    }
}
