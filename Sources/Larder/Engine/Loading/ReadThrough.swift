/// Reads a front, loads what it lacks once for all callers, and fills the front with that.
///
/// `combined`, `backed` and `retrieve(forKey:orLoad:)` all read this way. Each key is a ``Miss``, and goes through the
/// same steps: *track*, *look*, *join* a load or lead one, *claim*, *load*, *keep*. A batch takes each step together.
///
/// This is the reader's side, and ``Load`` has the steps from the claim on. An asynchronous call costs as much as two
/// allocations, even if it never suspends, so on each side the steps that every miss takes make one function.
protocol ReadThrough: AnyObject, Sendable {
    var front: AnyLayer { get }
    // What `front` would give, were it not a call each time.
    var frontInfo: LayerInfo { get }
    var instantFront: (any InstantLayer)? { get }
    var loads: SharedLoads { get }

    /// Whether the front is asked for the key at all.
    func looksFor(_ key: AnyKey, _ request: Request) -> Bool
    /// What a failure of the front amounts to, where the front is known or not known to have gained the key.
    func look(failingWith error: any Error, afterFill: Bool) -> Look
    /// Says which of the loaded misses may go to the front now.
    func willKeep(_ loaded: Batch<Miss>, _ request: inout Request) -> Keeping
    func didKeep(_ loaded: Batch<Miss>, _ keeping: Keeping, _ request: Request)
}

/// The misses that may go to a front, and the ticket of any gates that are held for them.
typealias Keeping = (misses: Batch<Miss>, ticket: KeyGates<AnyKey>.TicketID?)

extension ReadThrough {
    @inline(__always)
    nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request, from source: Source) async -> Readings
    {
        let readings = await attempt(keys, request, source)
        guard readings.contains(where: { $0.expiredDuringFill }) else { return readings }
        return await repeating(readings, of: keys, request, source)
    }

    @inline(__always)
    private nonisolated(nonsending) func attempt(
        _ keys: Batch<AnyKey>, _ request: Request, _ source: Source
    ) async -> Readings {
        var request = request
        let misses = track(keys, &request, source)
        await look(at: misses, &request)
        guard misses.contains(where: { !$0.isOpen || $0.hasCopy }) else { return await join(misses, request, source) }
        return await answer(misses, request, source)
    }

    private func track(_ keys: Batch<AnyKey>, _ request: inout Request, _ source: Source) -> Batch<Miss> {
        // Nodes that each held the leases of part of a batch would wait for each other, so such keys go one by one.
        let isBatch = keys.count > 1 && source.readsBatches && !frontInfo.leasesLoads
        let misses = keys.map { Miss($0, for: isBatch ? .batchLoad : .load, in: front) }
        if !request.knownOrigin.isEmpty { request.knownOrigin = [:] }
        request.allow(frontInfo.staleness)
        request.sign(by: self, for: misses)
        return misses
    }

    /// Asks the front for its best entries. What to do about a stale one is decided here, and not within the front.
    @inline(__always)
    private nonisolated(nonsending) func look(at misses: Batch<Miss>, _ request: inout Request) async {
        guard let asked = lookAtOnce(at: misses, request) else { return }
        let chosen = (request.awaitsRefresh, request.stopsAtFailure)
        (request.awaitsRefresh, request.stopsAtFailure) = (true, false)
        note(await front.read(asked.map(\.key), request), for: asked, request)
        (request.awaitsRefresh, request.stopsAtFailure) = chosen
    }

    /// Does what takes no waiting, and returns the misses that the front has yet to be asked for.
    @inline(never)
    private func lookAtOnce(at misses: Batch<Miss>, _ request: Request) -> Batch<Miss>? {
        let asked = misses.only { miss in
            let isAsked = looksFor(miss.key, request)
            if !isAsked { miss.looked(.skipped, request, in: frontInfo) }
            return isAsked
        }
        guard !asked.isEmpty else { return nil }
        guard let instantFront else { return asked }
        note(instantFront.read(asked.map(\.key)), for: asked, request)
        return nil
    }

    func lookAgain(at misses: Batch<Miss>, _ request: Request) async {
        var request = request
        await look(at: misses, &request)
    }

    /// A look that no load follows, so nothing tracks the key.
    func glance(at key: AnyKey, _ request: Request) async -> Miss {
        let miss = Miss(key)
        await lookAgain(at: Batch(miss), request)
        return miss
    }

    private func note(_ readings: Readings, for misses: Batch<Miss>, _ request: Request) {
        var excused: (any Error)?
        misses.visit(with: readings) { miss, reading in
            switch reading {
            case .success(let entry): miss.looked(.found(entry), request, in: frontInfo)
            case .failure(let error):
                miss.looked(
                    look(failingWith: error, afterFill: miss.hasReadFront && miss.sawFill), request, in: frontInfo)
                if miss.failure == nil { excused = excused ?? error }
            }
        }
        if let excused { frontInfo.report(excused) }
    }

    /// Gives what the front has found, as far as that is fresh or may be stale, and joins the loads of the rest.
    private func answer(_ misses: Batch<Miss>, _ request: Request, _ source: Source) async -> Readings {
        var (missed, stale) = (Batch<Int>(), Batch<Miss>())
        var readings = Batch(of: misses.indices).map { position -> Reading<AnyValue> in
            let miss = misses[position]
            guard miss.isOpen else {
                miss.end()
                return miss.reading
            }
            let copy =
                request.awaitsRefresh
                ? nil : miss.copy(staleWithin: { request.staleness.windowWhileRefreshing(for: $0) }, in: frontInfo)
            if copy == nil { missed.append(position) } else { stale.append(miss) }
            return .success(copy)
        }
        if !stale.isEmpty { refreshInBackground(stale, request, source) }
        guard !missed.isEmpty else { return readings }

        var request = request
        let excusable = missed.only { misses[$0].hasStandIn(for: request) }
        request.stopsAtFailure = request.stopsAtFailure && excusable.isEmpty
        readings[missed] = await join(misses[missed], request, source)
        for position in excusable {
            guard let error = readings[position].failure, error.isOutage else { continue }
            readings[position] = await standIn(for: misses[position].key, after: error, request)
        }
        return readings
    }

    /// It looks again, since the copy may have been removed during the load.
    private func standIn(for key: AnyKey, after error: any Error, _ request: Request) async -> Reading<AnyValue> {
        let miss = await glance(at: key, request)
        guard var stale = miss.copy(staleWithin: request.staleness.windowOnError, in: frontInfo) else {
            return .failure(error)
        }
        frontInfo.report(error)
        frontInfo.frontTier.meter.countStaleAnswers(1)
        // It is the best answer there is, so an outer reader must not go on to its own back.
        stale.isFromOrigin = true
        return .success(stale)
    }

    private func refreshInBackground(_ stale: Batch<Miss>, _ request: Request, _ source: Source) {
        // A copy that is refreshed early is still fresh.
        frontInfo.frontTier.meter.countStaleAnswers(
            stale.count { $0.copy?.metadata.isFresh(at: frontInfo.now) == false })
        let due = stale.only { miss in
            let isLoading = loads.waiterCount(forKey: miss.key) > 0
            if isLoading { miss.end() }
            return !isLoading
        }
        guard !due.isEmpty else { return }
        var request = request
        // The layers above have their answer by then, and must hear of the fill as news.
        (request.awaitsRefresh, request.stopsAtFailure, request.authors) = (true, false, [])
        frontInfo.background.run { [request] in
            let failure = await self.join(due, request, source).lazy.compactMap(\.failure).first
            failure.map(self.frontInfo.report)
        }
    }

    /// Reads again what expired while it was being kept. Only once: a lifetime may be shorter than any fill.
    private func repeating(_ readings: Readings, of keys: Batch<AnyKey>, _ request: Request, _ source: Source) async
        -> Readings
    {
        var (readings, late) = (readings, readings.positions(where: \.expiredDuringFill))
        readings[late] = await attempt(keys[late], request, source).map { reading in
            guard var entry = reading.entry else { return reading }
            entry.notes.expiredDuringFill = false
            return .success(entry)
        }
        return readings
    }

    @inline(__always)
    private nonisolated(nonsending) func join(
        _ misses: Batch<Miss>, _ request: Request, _ source: Source, mayStay: Bool = true
    ) async -> Readings {
        if misses.count > 1, misses[0].work == .load { return await joinEach(misses, request, source) }
        // A load that starts out superseded could not be shared.
        var misses = misses
        if misses.contains(where: \.isSuperseded) {
            misses = misses.map { $0.isSuperseded ? $0.trackedAgain(in: front) : $0 }
        }
        let onTheSpot = mayStay && misses.count == 1 && frontInfo.pace == .instant && source.pace != .waiting
        let load = Load(for: self, request, from: source, onTheSpot: onTheSpot)
        // A load that is under way may have read a copy, or read the origin too early for a refresh.
        var readings = await loads.join(misses, or: load, layer: frontInfo, afresh: request.bypassesCopies)
        guard readings.contains(where: { $0.asksAgain }) else { return readings }
        let again = readings.positions { $0.asksAgain }
        readings[again] = await joinEach(misses[again].map { $0.trackedAgain(in: front) }, request, source)
        return readings
    }

    private func joinEach(_ misses: Batch<Miss>, _ request: Request, _ source: Source) async -> Readings {
        let unstarted = Locked(Set(misses.indices))
        defer { for position in unstarted.withLock({ $0 }) { misses[position].end() } }
        return await Batch(of: misses.indices).each(stopsAtFailure: request.stopsAtFailure) { position in
            unstarted.withLock { _ = $0.remove(position) }
            return try await self.join(Batch(misses[position]), request, source, mayStay: false)[0].get()
        }
    }
}

// Not inlined, since a reading would then be copied in order to be looked at.
extension Reading<AnyValue> {
    @inline(never)
    fileprivate var asksAgain: Bool { if case .failure(let error) = self { error is AskAgain } else { false } }

    @inline(never)
    fileprivate var expiredDuringFill: Bool {
        if case .success(let entry?) = self { entry.notes.expiredDuringFill } else { false }
    }
}
