extension BackendLayer {
    package func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]?
    {
        if context.isOrigin, request.staysInCaches { return mutations.map { stamped($0, request) } }
        try context.admit(request)
        if mutations.count == 1, let stored = try commitAtOnce(mutations[0], request) { return stored }
        func write() async throws -> [Mutation<Key, Value>]? {
            guard request.reservation?.isSuperseded != true else { return nil }
            guard mutations.count == 1 else { return try await commit(batch: mutations, request) }
            let condition = try request.reservation?.condition(for: context) ?? .always
            return try await commit(mutations[0], if: condition, request).map { [$0] }
        }
        let (keys, isLoaded) = (mutations.map(\.key), request.purpose == .fill && request.reservation != nil)
        return try await isLoaded ? context.gates.runUnlessBehindBatch(keys, write) : context.gates.run(keys, write)
    }

    package func update(
        _ key: Key, _ request: Request, _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        try context.admit(request)
        return try await context.gates.run([key]) {
            while true {
                var (current, condition): (Entry<Value>?, WriteCondition) = (nil, .always)
                do {
                    current = try await self.current(key)
                    condition = self.condition(unchangedFrom: current)
                } catch  where request.excuses?(error) == true {
                    // A damaged entry has no version for the write to depend on.
                }
                let mutation = Mutation(key: key, entry: try transform(current))
                if let stored = try await commit(mutation, if: condition, request) { return stored.entry }
                try Task.checkCancellation()
            }
        }
    }

    package func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        if context.isOrigin, request.staysInCaches { return }
        try info.require(selection.clearingCapability)
        try context.admit(request)
        try await context.gates.runAlone {
            context.reservations.supersede(nil, sparing: request.authors)
            let outcome = await Result.of { try await clear(selection) }
            context.reservations.supersede(nil, sparing: request.authors)
            if case .failure(let error) = outcome {
                context.events.publishDoubt(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { context.events.publish(Event(cleared: selection, request)) }
        }
    }

    package func renew(_ key: Key) async throws {
        guard info.capabilities.contains(.metadata) else { return }
        // A renewal is part of a read, and the next read will make up for one that lapses.
        _ = try await context.gates.runUnlessBehindBatch([key]) { () -> Void? in
            guard let current = try await current(key), let renewed = current.metadata.renewed(at: info.now) else {
                return nil
            }
            // A conflict means that a newer write has brought its own deadline.
            let mutation = Mutation(key: key, entry: Entry(current.value, metadata: renewed))
            _ = try await write(mutation, if: condition(unchangedFrom: current))
            return ()
        }
    }

    /// Writes without suspending, and so without the ``Worker``. Returns nil if there is anything to wait for.
    ///
    /// It is only tried on a tier that is not being written, since writers that meet would mostly have to start again.
    private func commitAtOnce(_ mutation: Mutation<Key, Value>, _ request: Request) throws -> [Mutation<Key, Value>]? {
        guard request.reservation == nil, let backend = immediateBackend, backend.writesAtOnce else { return nil }
        return try context.gates.runIfIdle(mutation.key) { () -> [Mutation<Key, Value>]? in
            let mutation = stamped(mutation, request)
            context.reservations.noteWrite(of: mutation.key, request)
            let kept = keepable(mutation, request)
            let outcome = Result { try backend.writeAtOnce(kept) ? [mutation] : nil }
            return try announce(outcome.mapError { failure($0, of: kept) }, of: [mutation.key], request)
        }
    }

    /// Writes under the key's gate. Returns nil if the condition did not hold.
    private func commit(
        _ mutation: Mutation<Key, Value>, if condition: WriteCondition, _ request: Request
    ) async throws -> Mutation<Key, Value>? {
        let mutation = stamped(mutation, request)
        let stored = try await announcing([mutation.key], request) {
            let kept = keepable(mutation, request)
            guard let stored = try await write(kept, if: condition) else { return nil }
            return [kept.entry == nil ? mutation : stored]
        }
        return stored?.first
    }

    private func commit(batch: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        guard info.capabilities.contains(.atomicBatches) || backend is any PipeliningBackend else {
            var stored: [Mutation<Key, Value>] = []
            for mutation in batch { stored.append(try await commit(mutation, if: .always, request) ?? mutation) }
            return stored
        }
        let batch = batch.map { stamped($0, request) }
        return try await announcing(batch.map(\.key), request) {
            try await attempt("writing a batch") { try await backend.write(batch: batch.map { keepable($0, request) }) }
            return batch
        }
    }

    /// Tells reservations and observers of a write. Call it while holding the gates of `keys`.
    ///
    /// Reservations hear twice: before, so that no reader joins an old load once the new value can be seen, and
    /// after, for those that were made while the write was under way.
    package func announcing(
        _ keys: [Key], _ request: Request, _ write: () async throws -> [Mutation<Key, Value>]?
    ) async throws -> [Mutation<Key, Value>]? {
        for key in keys { context.reservations.noteWrite(of: key, request) }
        let heardBefore = context.reportedChanges.load(ordering: .sequentiallyConsistent)
        let stored = try announce(await Result.of(write), of: keys, request)
        // Another process may have written after this, and been heard of while the reply was on its way.
        if stored != nil, request.purpose != .fill,
            context.reportedChanges.load(ordering: .sequentiallyConsistent) != heardBefore
        {
            context.events.publishDoubt(about: keys, request)
        }
        return stored
    }

    private func announce(
        _ outcome: Result<[Mutation<Key, Value>]?, any Error>, of keys: [Key], _ request: Request
    ) throws -> [Mutation<Key, Value>]? {
        for key in keys { context.reservations.noteWrite(of: key, request) }
        switch outcome {
        case .success(let stored): context.events.publish(stored ?? [], request)
        // Reading again after a failed fill would only cause the next one.
        case .failure where request.purpose == .fill: break
        case .failure: context.events.publishDoubt(about: keys, request)
        }
        return try outcome.get()
    }

    /// Returns nil if the condition did not hold.
    private func write(_ mutation: Mutation<Key, Value>, if condition: WriteCondition) async throws -> Mutation<
        Key, Value
    >? {
        do {
            guard var revised = try await backend.write(mutation, if: condition) else { return mutation }
            revised.provenance = .revised
            return Mutation(key: mutation.key, entry: revised)
        } catch StorageError.Code.conflict where !condition.isUnconditional || condition.mark != nil {
            return nil
        } catch {
            throw failure(error, of: mutation)
        }
    }

    private func failure(_ error: any Error, of mutation: Mutation<Key, Value>) -> any Error {
        context.failure(error, mutation.entry == nil ? "removing" : "writing", key: mutation.key)
    }

    private func clear(_ selection: Selection<Key>) async throws {
        // Claims go first: a fill that gets in before its claim has ended leaves an entry that the clearing finds.
        try await attempt("clearing") { try await claimingBackend?.endClaims(matching: selection.query) }
        guard selection.filter != nil else {
            return try await attempt("clearing") { try await backend.removeAll(matching: selection.query) }
        }
        var page: KeyPage<Key>? = try await keys(in: selection)
        while let current = page {
            let removals = current.keys.map { Mutation<Key, Value>(key: $0, entry: nil) }
            if !removals.isEmpty { _ = try await commit(batch: removals, Request(.eviction)) }
            page = try await current.next?()
        }
    }

    private func condition(unchangedFrom entry: Entry<Value>?) -> WriteCondition {
        info.capabilities.contains(.sharedUpdates) ? .unchanged(from: entry?.metadata) : .always
    }

    private func stamped(_ mutation: Mutation<Key, Value>, _ request: Request) -> Mutation<Key, Value> {
        Mutation(key: mutation.key, entry: mutation.entry.map { request.stamped($0, at: info.now) })
    }

    /// Turns a copy into a removal if it has already expired, or if this tier would keep it past its deadline.
    private func keepable(_ mutation: Mutation<Key, Value>, _ request: Request) -> Mutation<Key, Value> {
        guard request.carriesCopies, !context.isOrigin, let metadata = mutation.entry?.metadata else { return mutation }
        let isKeepable =
            info.capabilities.contains(.metadata)
            ? !metadata.isExpired(at: info.now) : metadata.expiresAt == nil && metadata.freshUntil == nil
        if !isKeepable, metadata.isUsable(at: info.now) { info.reportLostCopy() }
        return isKeepable ? mutation : Mutation(key: mutation.key, entry: nil)
    }
}
