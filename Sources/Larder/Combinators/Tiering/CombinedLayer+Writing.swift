extension CombinedLayer {
    private typealias Mutations = [AnyMutation]

    nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        let keys = mutations.map(\.key)
        switch request.purpose {
        case .direct, .copy:
            return try await gates.run(keys) {
                try await writeThrough(keys, request) { try await back.apply(mutations, $0) }
            }
        case .fill:
            return try await gates.run(keys, for: request) {
                if request.detector != nil, !request.bypassesCopies { filling.withLock { $0.formUnion(keys) } }
                defer { filling.withLock { $0.subtract(keys) } }
                return try await writeThrough(keys, request) { try await fillBack(mutations, $0) }
            }
        case .eviction, .wipe:
            return try await gates.run(keys) {
                try await evictingCopies(of: keys, authors: request.authors) {
                    try await back.apply(mutations, request)
                }
            }
        }
    }

    /// Lets the back drop entries, and then evicts their copies, however that went. One that stays is not read again.
    func evictingCopies<Success>(
        of keys: [AnyKey], authors: [Author], after dropFromBack: () async throws -> Success
    ) async throws -> Success where Success: Sendable {
        let outcome = await Result.of(dropFromBack)
        loads.supersede(keys)
        do {
            try await front.evict(keys, authors: authors)
        } catch {
            await keeper.dropAndWait(keys, sparing: authors)
            throw error
        }
        return try outcome.get()
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await updates.run(key, request, editor, at: gates) { [self] editor in
            // When only the front can hold a deadline, the update takes it from there.
            let copy = back.info.capabilities.contains(.metadata) ? nil : front.peek(key)?.metadata
            let stored = try await writeThrough([key], request) { request in
                try await back.edit(key, request) { current in
                    var current = current
                    if let copy, current?.metadata.expiresAt == nil {
                        current?.metadata.expiresAt = copy.expiresAt
                        current?.metadata.slidingLifetime = copy.slidingLifetime
                    }
                    return try editor(current)
                }.map { Mutation(key: key, entry: $0) }
            }
            return Batch(of: stored?.map(\.entry) ?? [])
        }
    }

    func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        if !request.staysInCaches { try info.require(selection.clearingCapability) }
        let signed = request.signed(by: self)
        try await gates.runAlone {
            if frontInfo.capabilities.contains(.persistence) {
                try await front.removeAll(in: selection, Request(.eviction, authors: signed.authors))
            }
            do {
                try await back.removeAll(in: selection, signed)
                loads.supersedeAll()
                try await front.removeAll(in: selection, signed)
            } catch {
                loads.supersedeAll()
                await keeper.dropAndWait([nil], sparing: signed.authors)
                events.publishUncertainty(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { events.publish(Event(cleared: selection, request)) }
        }
    }

    /// Under the gate: writes the back, supersedes loads, writes the front, and only then tells observers.
    private nonisolated(nonsending) func writeThrough(
        _ keys: [AnyKey], _ request: Request, writeBack: nonisolated(nonsending) (Request) async throws -> Mutations?
    ) async throws -> Mutations? {
        // The gate only orders this stack's writes. The detector notices those of other stacks and processes.
        let detector = request.detector ?? ChangeDetector(for: .update)
        defer { if request.detector == nil { detector.end() } }
        var signed = request.signed(by: self, detector: detector)
        if request.detector == nil {
            detector.begin(tracking: keys, in: front)
            if frontInfo.capabilities.contains(.persistence) { try await emptyFront(keys, signed, detector) }
        }

        var toBack = signed
        toBack.isSeededAbove = false
        toBack.frontHoldsDeadlines = request.frontHoldsDeadlines || frontInfo.capabilities.contains(.metadata)
        let stored: Mutations?
        do {
            stored = try await writeBack(toBack)
        } catch {
            // A write that threw may have landed all the same, so the front's copy cannot stay.
            loads.supersede(keys)
            await keeper.dropAndWait(keys, sparing: signed.authors)
            events.publishUncertainty(about: keys, signed)
            throw error
        }
        guard var stored, !stored.isEmpty else { return stored }
        loads.supersede(keys)

        signed.frontHoldsDeadlines = request.frontHoldsDeadlines || back.info.capabilities.contains(.metadata)
        let toFront = signed.forFront(request.purpose == .fill ? .fill : .copy, under: detector)
        if let copies = await copy(stored, of: keys, toFront), request.purpose == .fill,
            copies.contains(where: { if case .revised? = $0.entry?.provenance { true } else { false } })
        {
            // A front that merges, as an entity store does, has kept parts that are newer than the load.
            stored = copies
            if try await fillBack(copies, toBack) == nil { try await back.evict(keys, authors: signed.authors) }
        }

        guard request.purpose != .fill || !detector.isSuperseded else { return stored }
        events.publish(stored, request)
        // Another writer's event may have gone out before this older one.
        if detector.isSuperseded { events.publishUncertainty(about: keys, request) }
        return stored
    }

    /// For a front that outlives the process, which a crash between the two writes would leave wrong for good.
    private func emptyFront(_ keys: [AnyKey], _ request: Request, _ detector: ChangeDetector) async throws {
        try await front.evict(keys, authors: request.authors)
        if keys.count == 1 { await front.claim(keys[0], detector, through: Guards()) }
    }

    /// The back has the write, so a front that cannot take it loses its copy and does not fail the call.
    private nonisolated(nonsending) func copy(_ stored: Mutations, of keys: [AnyKey], _ request: Request) async
        -> Mutations?
    {
        let capabilities = frontInfo.capabilities
        // Only a single key can be claimed. Unclaimed, a copy could land after another node's newer write.
        let isGuarded = keys.count == 1 || !capabilities.isSuperset(of: [.sharedUpdates, .watching])
        // Of an edit's steps, a front that does I/O only needs the last.
        let copies =
            keys.count == 1 && !capabilities.isDisjoint(with: [.persistence, .sharedUpdates])
            ? Array(stored.suffix(1)) : stored
        do {
            if isGuarded, keeper.acceptsCopies, let kept = try await front.apply(copies, request) { return kept }
        } catch {
            frontInfo.report(error)
        }
        await keeper.dropAndWait(keys, sparing: request.authors)
        return nil
    }

    /// A back that cannot take a fill, such as a full disk, must not stop the front from caching.
    private func fillBack(_ mutations: Mutations, _ request: Request) async throws -> Mutations? {
        do {
            return try await back.apply(mutations, request)
        } catch  where !(error is CancellationError) {
            back.info.report(error)
            request.onLostFill?()
            var request = request
            request.lifetime = .shorter(request.lifetime, back.info.lifetime)
            return mutations.map { Mutation(key: $0.key, entry: $0.entry.map { request.stamped($0, at: info.now) }) }
        }
    }
}
