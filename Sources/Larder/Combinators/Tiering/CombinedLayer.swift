/// A back that holds the truth, and a front that holds copies of it.
///
/// The order of its steps is what makes it linearizable for each key. `docs/guarantees.md` gives the reasons.
final class CombinedLayer: Layer, ReadThrough {
    let info: LayerInfo
    let front: AnyLayer
    let frontInfo: LayerInfo
    let instantFront: (any InstantLayer)?
    let back: AnyLayer
    let gates = KeyGates<AnyKey>()
    let loads = SharedLoads()
    let updates = UpdateGroups()
    let events = Broadcaster<AnyKey, AnyValue>()
    let keeper: FrontKeeper
    /// The keys whose gate is held by the fill of a load further out, which changes no value.
    let filling = Locked<Set<AnyKey>>([])

    private let backWatch = Locked<[Registration]>([])

    init(front: AnyLayer, back: AnyLayer) {
        (self.front, frontInfo, instantFront) = (front, front.info, front.instant)
        self.back = back
        let (ofFront, ofBack) = (front.info.capabilities, back.info.capabilities)
        info = LayerInfo(
            "combined", over: [front.info, back.info],
            capabilities: ofBack.subtracting([.clearing, .tags]).union(ofBack.intersection(ofFront))
                .union(ofFront.intersection([.metadata, .persistence])),
            filledTiers: back.info.filledTiers.isEmpty ? front.info.filledTiers : back.info.filledTiers,
            ignoresFills: back.info.ignoresFills)
        keeper = FrontKeeper(front: front)
        let observer = AnyObserver.immediate(ignoring: self) { [weak self] in self?.backDidChange($0) }
        let registrations = back.observe(nil, observer)
        backWatch.withLock { $0 = registrations }
    }

    var shortcuts: Shortcuts {
        let mayLag = front.info.dropsCopiesLate || !front.info.capabilities.contains(.clearing)
        return mayLag ? front.shortcuts.hit(if: keeper.trusts) : front.shortcuts.hitOnly
    }

    // MARK: Reading

    func peek(_ key: AnyKey) -> AnyEntry? { keeper.trusts(key) ? front.peek(key) : nil }

    nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await request.skipsCopies ? back.read(keys, request) : read(keys, request, from: .layer(back))
    }

    func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> { try await back.keys(in: selection) }

    func looksFor(_ key: AnyKey, _ request: Request) -> Bool { !request.bypassesCopies && keeper.trusts(key) }

    /// The front only has a copy, so when it fails the back can still answer, and the fill mends the front.
    @inline(never)
    func look(failingWith error: any Error, afterFill _: Bool) -> Look {
        error is CancellationError ? .failed(error) : .skipped
    }

    /// A load never waits for a gate, whose holder may be an update that waits for the load. It keeps nothing instead.
    func willKeep(_ loaded: Batch<Miss>, _ request: inout Request) -> Keeping {
        let lands = loaded.contains(where: \.needsFill) && keeper.acceptsCopies
        let replacesCopies = loaded.contains { $0.replacesCopy(request) }
        // Memory takes a fill in one step, so a write that comes after this check either refuses it or overwrites it.
        if lands, instantFront != nil, !replacesCopies, gates.isIdle { return (loaded, nil) }
        return takeGates(of: loaded, ifLanding: lands, &request)
    }

    @inline(never)
    private func takeGates(of loaded: Batch<Miss>, ifLanding lands: Bool, _ request: inout Request) -> Keeping {
        let keys = loaded.map(\.key)
        let (isFree, ticket) = lands ? gates.takeFree(keys) : (keys.map(gates.isFree), nil)
        var held = Batch<Miss>()
        loaded.visit(with: isFree) { miss, isFree in
            guard !isFree || ticket == nil else { return held.append(miss) }
            let meetsWrite = !isFree && !filling.withLock { $0.contains(miss.key) }
            if meetsWrite || (request.bypassesCopies && miss.isSuperseded) { outdateOlder(than: miss, request) }
        }
        if request.bypassesCopies {
            let (keys, authors) = (held.map(\.key), request.authors)
            request.onLostFill = { [keeper] in for key in keys { keeper.drop(key, sparing: authors) } }
        }
        return (held, ticket)
    }

    func didKeep(_: Batch<Miss>, _ keeping: Keeping, _ request: Request) {
        keeping.misses.visit { miss in
            if miss.needsFill, miss.replacesCopy(request), !miss.isSuperseded {
                events.publish([Mutation(key: miss.key, entry: miss.entry)], request.forFront(.fill, under: miss))
            }
            guard let original = miss.original?.metadata else { return }
            // A front may fix its copy's deadline, or end it at once. The reader must still learn that the original
            // slides, or is still good.
            let hasEnded =
                miss.entry?.metadata.isUsable(at: frontInfo.now) == false && original.isUsable(at: frontInfo.now)
            if hasEnded || original.slidingLifetime != nil { miss.entry = miss.original }
        }
        if let ticket = keeping.ticket { gates.leave(ticket) }
        guard request.bypassesCopies else { return }
        for miss in keeping.misses where miss.isSuperseded { outdateOlder(than: miss, request) }
    }

    /// The load may have read a value that the front does not have yet. Once its caller has that, no reader may get an
    /// older one, from another load or from a copy.
    private func outdateOlder(than miss: Miss, _ request: Request) {
        let replacesCopy = miss.replacesCopy(request)
        let mayHaveCopy = replacesCopy || !miss.hasReadFront || miss.isSuperseded || miss.sawFill
        loads.supersede(Batch(miss.key))
        if mayHaveCopy { keeper.drop(miss.key, sparing: request.authors) }
        if replacesCopy { events.publishUncertainty(about: [miss.key], request.forFront(.fill, under: miss)) }
    }

    // MARK: Keeping the front right

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        func tendBoth() async throws {
            try await back.tend(key, upkeep.behindCopy)
            try await front.tend(key, upkeep)
        }
        guard upkeep == .dropCopies else { return try await tendBoth() }
        defer { events.publishUncertainty(about: [key], Request()) }
        try await evictingCopies(of: [key], authors: Request().signed(by: self).authors, after: tendBoth)
    }

    func progressSources(for key: AnyKey) -> [ProgressSource] { progressSources(for: key, from: back) }

    func track(_ key: AnyKey, _ detector: ChangeDetector) {
        back.track(key, detector)
        // Every attempt to update may evict the front's copy. Two updates would restart each other for ever.
        if detector.work != .seed { front.track(key, detector) }
    }

    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async {
        await back.claim(key, detector, through: guards)
        await front.claim(key, detector, through: guards)
    }

    func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        let backIsDone = back.dropAtOnce(target, sparing: authors)
        return front.dropAtOnce(target, sparing: authors) && backIsDone
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        // Whoever writes the front directly also changes what this stack reads.
        [events.add(info.masksRemovals ? observer.adapted(\.withoutAbsence) : observer, forKey: key)]
            + front.observe(
                key, observer.adapted { [self] in $0.isAuthored(by: self) || $0.cause == .fill ? nil : $0.secondHand() }
            )
    }

    /// Another stack or process changed the back. Dropping the copy also supersedes the loads and writes in flight.
    private func backDidChange(_ event: Event<AnyKey, AnyValue>) {
        // This stack's own refresh only matters in a `backed` back, where it can discard a value that was set.
        guard !event.isAuthored(by: self) || (back.info.masksRemovals && back.info.reachesOrigin) else { return }
        // A front that cannot be cleared does not know all its detectors either.
        if event.key == nil, !front.info.capabilities.contains(.clearing) { loads.supersedeAll() }
        switch event.cause {
        case .watchLost: keeper.watchWasLost()
        case .watchRestored: keeper.watchWasRestored()
        case .change, .fill, .uncertain: keeper.drop(event.key, sparing: event.authors)
        }
        events.publish(event.secondHand())
    }
}
