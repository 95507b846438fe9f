extension BackendLayer {
    package nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws
        -> [AnyMutation]?
    {
        if tier.isOrigin, request.staysInCaches { return mutations.map { stamped($0, request) } }
        try tier.admit(request)
        let start = info.beginTiming()
        defer { info.endTiming(.write, since: start) }
        if request.purpose == .direct, let condition = request.firstCondition {
            return try await tier.gates.run(mutations.map(\.key), for: request) {
                try await commit(batch: mutations, if: condition, request)
            }
        }
        if mutations.count == 1, let stored = try commitAtOnce(mutations[0], request) { return stored }
        return try await tier.gates.run(mutations.map(\.key), for: request) {
            try tier.admit(request)
            guard request.detector?.isSuperseded != true else { return nil }
            let conditions = try mutations.map { try request.detector?.condition(for: tier, key: $0.key) }
            // Copies of an edit's steps must not show one by one: readers may already have the last from the back.
            if mutations.count == 1 || (request.carriesCopies && Set(mutations.map(\.key)).count == 1) {
                return try await commit(mutations, if: conditions[0] ?? .always, request)
            }
            guard conditions.contains(where: { $0 != nil }) else { return try await commit(batch: mutations, request) }
            // Each claimed key has a condition of its own. The writes overlap, so that they can share a commit.
            let outcomes = await Batch(of: zip(mutations, conditions)).each(stopsAtFailure: true) {
                try await self.commit([$0], if: $1 ?? .always, request)?.first
            }
            let stored = try outcomes.compactMap { try $0.get() }
            return stored.count == mutations.count ? stored : nil
        }
    }

    package func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try tier.admit(request)
        let start = info.beginTiming()
        defer { info.endTiming(.write, since: start) }
        return try await tier.updates.run(key, request, editor, at: tier.gates) { [self] editor in
            var lostRaces = 0
            while true {
                var (current, condition): (AnyEntry?, WriteCondition) = (nil, .always)
                do {
                    current = try await self.current(key)
                    condition = self.condition(unchangedFrom: current)
                    condition.lostRaces = lostRaces
                } catch  where request.excuses?(error) == true {
                    // A damaged entry has no version for the write to depend on.
                }
                let steps: [AnyMutation] = try editor(current).map { Mutation(key: key, entry: $0) }
                guard !steps.isEmpty else { return Steps() }
                if let stored = try await commit(steps, if: condition, request) {
                    return Batch(of: stored.map(\.entry))
                }
                lostRaces += 1
                try Task.checkCancellation()
            }
        }
    }

    package func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        if tier.isOrigin, request.staysInCaches { return }
        try info.require(selection.clearingCapability)
        try tier.admit(request)
        try await tier.gates.runAlone {
            tier.detectors.supersede(nil, sparing: request.authors)
            let outcome = await Result.of { try await clear(selection) }
            tier.detectors.supersede(nil, sparing: request.authors)
            if case .failure(let error) = outcome {
                tier.events.publishUncertainty(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { tier.events.publish(Event(cleared: selection, request)) }
        }
    }

    package func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        guard upkeep.renews, info.capabilities.contains(.metadata) else { return }
        if try await backend.renew(key, mayWait: upkeep == .renewBehindCopy) { return }
        // A renewal is part of a read. It neither waits for the gate nor reads under it, and the next read makes up for
        // one that lapses.
        let detector = ChangeDetector(for: .update, on: key, in: self)
        defer { detector.end() }
        guard let current = try await current(key), let renewed = current.metadata.renewed(at: info.now) else { return }
        _ = try await tier.gates.runIfFree(Batch(key)) { () -> AnyMutation? in
            guard !detector.isSuperseded, !detector.sawFill else { return nil }
            // A conflict means that a newer write has brought its own deadline.
            let mutation = Mutation(key: key, entry: Entry(current.value, metadata: renewed))
            return try await write(mutation, if: condition(unchangedFrom: current))
        }
    }

    /// Writes without suspending, and so without the ``Worker``. Returns nil if there is anything to wait for.
    ///
    /// It is only tried on a tier that is not being written, since writers that meet would mostly have to start again.
    private func commitAtOnce(_ mutation: AnyMutation, _ request: Request) throws -> [AnyMutation]? {
        guard request.detector == nil, backend.writesAtOnce else { return nil }
        return try tier.gates.runIfIdle(mutation.key) { () -> [AnyMutation]? in
            let mutation = stamped(mutation, request)
            tier.detectors.noteWrite(of: mutation.key, request)
            let kept = keepable(mutation, request)
            let outcome = Result { try backend.writeAtOnce(kept) ? [mutation] : nil }
            return try announce(outcome.mapError { failure($0, of: kept) }, of: [mutation.key], request)
        }
    }

    /// Writes the last of one key's `steps` under its gate, and announces all. Nil if the condition did not hold.
    private func commit(
        _ steps: [AnyMutation], if condition: WriteCondition, _ request: Request
    ) async throws -> [AnyMutation]? {
        var steps = steps.map { stamped($0, request) }
        let last = steps.count - 1
        return try await announcing([steps[last].key], request) {
            let kept = keepable(steps[last], request)
            guard let stored = try await write(kept, if: condition) else { return nil }
            if kept.entry != nil { steps[last] = stored }
            return steps
        }
    }

    private func commit(batch: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        guard backend.writesBatches else {
            var stored: [AnyMutation] = []
            for mutation in batch { stored += try await commit([mutation], if: .always, request) ?? [mutation] }
            return stored
        }
        let batch = batch.map { stamped($0, request) }
        return try await announcing(batch.map(\.key), request) {
            try await attempt("writing a batch") { try await backend.write(batch: batch.map { keepable($0, request) }) }
            return batch
        }
    }

    /// Returns nil if the first key does not meet the condition.
    private func commit(
        batch: [AnyMutation], if condition: WriteCondition, _ request: Request
    ) async throws -> [AnyMutation]? {
        let batch = batch.map { stamped($0, request) }
        return try await announcing(batch.map(\.key), request) {
            try await attempt("writing a batch") { try await backend.write(batch: batch, if: condition) } ? batch : nil
        }
    }

    /// Tells detectors and observers of a write. Call it while holding the gates of `keys`.
    ///
    /// Detectors hear twice: before, so that no reader joins an old load once the new value can be seen, and
    /// after, for those that were made while the write was under way.
    package func announcing(
        _ keys: [AnyKey], _ request: Request, _ write: () async throws -> [AnyMutation]?
    ) async throws -> [AnyMutation]? {
        for key in keys { tier.detectors.noteWrite(of: key, request) }
        let heardBefore = tier.reportedChanges.load(ordering: .sequentiallyConsistent)
        let stored = try announce(await Result.of(write), of: keys, request)
        // Another process may have written after this, and been heard of while the reply was on its way.
        if stored != nil, request.purpose != .eviction,
            tier.reportedChanges.load(ordering: .sequentiallyConsistent) != heardBefore
        {
            tier.events.publishUncertainty(about: keys, Request(authors: request.authors))
        }
        return stored
    }

    private func announce(
        _ outcome: Result<[AnyMutation]?, any Error>, of keys: [AnyKey], _ request: Request
    ) throws -> [AnyMutation]? {
        for key in keys { tier.detectors.noteWrite(of: key, request) }
        switch outcome {
        case .success(let stored): tier.events.publish(stored ?? [], request)
        // Reading again after a failed fill would only cause the next one.
        case .failure where request.isOrdinaryFill: break
        case .failure: tier.events.publishUncertainty(about: keys, request)
        }
        return try outcome.get()
    }

    /// Returns nil if the condition did not hold.
    private func write(_ mutation: AnyMutation, if condition: WriteCondition) async throws -> AnyMutation? {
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

    private func failure(_ error: any Error, of mutation: AnyMutation) -> any Error {
        tier.failure(error, mutation.entry == nil ? "removing" : "writing", key: mutation.key)
    }

    private func clear(_ selection: Selection<AnyKey>) async throws {
        // Claims go first: a fill that gets in before its claim has ended leaves an entry that the clearing finds.
        try await attempt("clearing") { try await backend.endClaims(matching: selection.query) }
        guard selection.filter != nil else {
            return try await attempt("clearing") { try await backend.removeAll(matching: selection.query) }
        }
        var page: KeyPage<AnyKey>? = try await keys(in: selection)
        while let current = page {
            let removals = current.keys.map { AnyMutation(key: $0, entry: nil) }
            if !removals.isEmpty { _ = try await commit(batch: removals, Request(.eviction)) }
            page = try await current.next?()
        }
    }

    private func condition(unchangedFrom entry: AnyEntry?) -> WriteCondition {
        info.capabilities.contains(.sharedUpdates) ? .unchanged(from: entry?.metadata) : .always
    }

    private func stamped(_ mutation: AnyMutation, _ request: Request) -> AnyMutation {
        Mutation(key: mutation.key, entry: mutation.entry.map { request.stamped($0, at: info.now) })
    }

    /// Turns a copy into a removal if it has already expired, or if this tier would keep it past its deadline.
    private func keepable(_ mutation: AnyMutation, _ request: Request) -> AnyMutation {
        guard request.carriesCopies, !tier.isOrigin, let metadata = mutation.entry?.metadata else { return mutation }
        let isKeepable =
            info.capabilities.contains(.metadata)
            ? !metadata.isExpired(at: info.now) : metadata.expiresAt == nil && metadata.freshUntil == nil
        if !isKeepable, metadata.isUsable(at: info.now) { info.reportLostCopy() }
        return isKeepable ? mutation : Mutation(key: mutation.key, entry: nil)
    }
}
