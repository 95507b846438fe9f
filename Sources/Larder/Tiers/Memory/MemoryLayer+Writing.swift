import Foundation

extension MemoryLayer {
    func apply(_ mutations: consuming [AnyMutation], _ request: Request) -> [AnyMutation]? {
        commit(mutations, request) { _ in request.detector?.isSuperseded != true }
    }

    /// The gate keeps updates from undoing each other's work. Plain writes do not wait for it, and cause a retry.
    func edit(_ key: AnyKey, _ request: Request, _ editor: AnyEditor) async throws -> AnySteps {
        gatedUpdates.add(1, ordering: .relaxed)
        defer { gatedUpdates.subtract(1, ordering: .relaxed) }
        return try await updateGates.runBriefly(key) {
            while true {
                let (seen, typed) = (resident(for: key), key.as(Key.self))
                let steps: [AnyMutation] = try editor(unexpired(seen)).map { Mutation(key: key, entry: $0) }
                guard !steps.isEmpty else { return Steps() }
                let stored = commit(steps, request) {
                    $0.resident(for: typed, hash: key.tableHash)?.terms.revision == seen?.terms.revision
                }
                if let stored { return Batch(of: stored.lazy.map(\.entry)) }
                try Task.checkCancellation()
            }
        }
    }

    func renew(_ key: Key) {
        let (hash, now) = (Table.hash(of: key), info.now)
        change { table, departures in
            guard let slot = table.slot(of: key, hash: hash), let entry = table.residents[slot],
                let renewed = entry.terms.metadata.renewed(at: now)
            else { return }
            // The deadline only gets later, so the timer need not hear of it.
            let resident = Resident(key: key, value: entry.value, terms: ResidentTerms(renewed))
            departures.add(exchange(&table.residents[slot], with: resident))
        }
    }

    @usableFromInline
    func setAndAnnounce(_ value: Value, forKey key: Key, cost: Int) {
        _ = commit([Mutation(key: AnyKey(key), entry: Entry(AnyValue(value)))], Request(), knownCost: cost) { _ in true
        }
    }

    /// Changes the table under the lock, and releases what left it afterwards.
    func change<Result>(_ body: (inout Table, inout Departures<Key, Value>) -> Result) -> Result {
        var departures = Departures<Key, Value>()
        defer { release(departures) }
        return table.write { body(&$0, &departures) }
    }

    /// Lands all of the mutations or, unless `condition` holds under the lock, none. Returns them as stored.
    private func commit(
        _ mutations: consuming [AnyMutation], _ request: Request, knownCost: Int? = nil,
        if condition: (borrowing Table) -> Bool
    ) -> [AnyMutation]? {
        // The clock and the cost function are user code, so they are asked before the lock is taken.
        var (costs, deadline) = (Batch<Int?>(), TimeInterval.infinity)
        for position in 0..<mutations.count {
            guard let entry = mutations[position].entry else {
                costs.append(nil)
                continue
            }
            let stamp = request.stamp(for: entry.notes.details, at: info.now)
            if let stamp { mutations[position].entry?.notes.details = stamp }
            let expiry = (stamp ?? entry.notes.details)?.metadata.expiresAt?.timeIntervalSinceReferenceDate ?? .infinity
            let isKept = !request.carriesCopies || expiry == .infinity || now < expiry
            if isKept { deadline = min(deadline, expiry) }
            costs.append(isKept ? knownCost ?? (costOfValue == nil ? 1 : cost(of: entry.value.as())) : nil)
        }
        let stored = mutations
        var deliveries: [Broadcaster<AnyKey, AnyValue>.Delivery] = []
        let landed = compiled.store(
            self, stored, { costs[$0] },
            { table in
                guard condition(table) else { return false }
                for position in stored.indices {
                    detectors.noteWrite(of: stored[position].key, request)
                    if request.purpose != .eviction, events.observerCount > 0 {
                        deliveries.append(events.enqueue(Event(stored[position], request)))
                    }
                }
                return true
            })
        for delivery in deliveries { delivery.finish() }
        guard landed else { return nil }
        if deadline < .infinity { timer.schedule(for: Date(timeIntervalSinceReferenceDate: deadline)) }
        return stored
    }
}
