/// A tier: a backend, with the ordering, observation and counting that every backend needs.
package final class BackendLayer<Key: Hashable & Sendable, Value: Sendable>: Layer {
    let backend: any StorageBackend<Key, Value>
    let context: BackendContext<Key, Value>
    package let info: LayerInfo

    // The backend again, where it can do more. Such a cast takes microseconds, so it is made once.
    let immediateBackend: (any ImmediateBackend<Key, Value>)?
    let claimingBackend: (any ClaimingBackend<Key, Value>)?

    package init(_ backend: some StorageBackend<Key, Value>) {
        self.backend = backend
        immediateBackend = backend as? any ImmediateBackend<Key, Value>
        claimingBackend = backend as? any ClaimingBackend<Key, Value>
        context = backend.context
        info = context.info
    }

    package var shortcuts: Shortcuts<Key, Value> {
        Shortcuts(hit: { [self] key in
            guard let entry = peek(key) else { return nil }
            let now = info.now
            guard entry.metadata.isFresh(at: now), entry.metadata.renewed(at: now) == nil else { return nil }
            info.hits.add(1, ordering: .relaxed)
            return entry.value
        })
    }

    package func peek(_ key: Key) -> Entry<Value>? { unexpired(backend.peek(key)) }

    package func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        var entry = try await current(key, knownOrigin: request.knownOrigin)
        entry?.isFromOrigin = context.isOrigin
        count(hits: entry == nil ? 0 : 1, of: 1)
        return entry
    }

    package func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        guard !context.isOrigin else { return try await readEach(keys, request) }
        let stored = try await attempt("reading a batch") {
            try await backend.read(batch: keys, options: ReadOptions())
        }
        let found = stored.compactMapValues(unexpired)
        count(hits: found.count, of: keys.count)
        return found
    }

    package func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try info.require(.listing)
        return try await page(filteredBy: selection.filter) { [backend] in
            try await backend.keys(matching: selection.query)
        }
    }

    package func reserve(_ keys: [Key], _ reservation: Reservation) {
        context.reservations.add(reservation, forKeys: keys)
    }

    package func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        guard !context.isOrigin else { return }
        if reservation.work == .load { info.loads.add(1, ordering: .relaxed) }
        guard reservation.claimsSharedTiers, info.capabilities.contains(.sharedUpdates) else { return }
        reservation.keep(await .of { try await condition(toClaim: key, reservation, guards) }, for: context)
    }

    package func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        switch target {
        case .key(let key): context.reservations.supersede(key, sparing: authors)
        case .all: context.reservations.supersede(nil, sparing: authors)
        }
        return context.isOrigin
    }

    package func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        [context.events.add(observer, forKey: key)]
    }

    /// Reads without counting.
    func current(_ key: Key, knownOrigin: [String: String] = [:]) async throws -> Entry<Value>? {
        do {
            return unexpired(try await backend.read(key, options: ReadOptions(knownOrigin: knownOrigin)))
        } catch var answer as NotModified where !knownOrigin.isEmpty {
            answer.isFromOrigin = context.isOrigin
            count(hits: 1, of: 1)
            throw answer
        } catch {
            throw context.failure(error, "reading", key: key)
        }
    }

    func attempt<Success>(_ action: String, _ body: () async throws -> Success) async throws -> Success {
        do { return try await body() } catch { throw context.failure(error, action) }
    }

    /// An origin that says "do not keep this" gives an entry that has already expired, which its reader still wants.
    private func unexpired(_ entry: Entry<Value>?) -> Entry<Value>? {
        guard entry?.metadata.expiresAt != nil, info.capabilities.contains(.metadata) else { return entry }
        return entry?.metadata.isExpired(at: info.now) == true ? nil : entry
    }

    private func count(hits: Int, of reads: Int) {
        if hits > 0 { info.hits.add(hits, ordering: .relaxed) }
        if hits < reads { info.misses.add(reads - hits, ordering: .relaxed) }
    }

    private func page(
        filteredBy filter: (@Sendable (Key) -> Bool)?, _ fetch: @Sendable () async throws -> KeyPage<Key>
    ) async throws -> KeyPage<Key> {
        var page = try await attempt("listing", fetch)
        if let filter { page.keys = page.keys.filter(filter) }
        if let next = page.next { page.next = { [self] in try await self.page(filteredBy: filter, next) } }
        return page
    }

    private func condition(toClaim key: Key, _ reservation: Reservation, _ guards: Guards) async throws
        -> WriteCondition
    {
        if let claimingBackend {
            return try await attempt("preparing a fill") {
                try await claimingBackend.claim(key, reservation, through: guards)
            }
        }
        do {
            let entry = try await guards.run { try await self.current(key) }
            if entry != nil { reservation.noteFill() }
            return .unchanged(from: entry?.metadata)
        } catch StorageError.Code.corrupt {
            // The reader chose to go on past the damage, and there is no newer value to protect.
            return .always
        }
    }
}
