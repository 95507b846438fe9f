/// A back that holds the truth, and a front that holds copies of it.
///
/// The order of its steps is what makes it linearizable for each key. `docs/guarantees.md` gives the reasons.
final class CombinedLayer: Layer, ReadThrough {
    let info: LayerInfo
    let front: AnyLayer
    let back: AnyLayer
    let gates = KeyGates<AnyKey>()
    let loads = SharedLoads<AnyKey, AnyEntry?>()
    let updates = UpdateGroups()
    let events = Broadcaster<AnyKey, AnyValue>()
    let keeper: FrontKeeper
    /// The keys whose gate is held by the fill of a load further out, which changes no value.
    let filling = Locked<Set<AnyKey>>([])

    private let source: Source
    private let backWatch = Locked<[Registration]>([])

    init(front: AnyLayer, back: AnyLayer) {
        self.front = front
        self.back = back
        let (ofFront, ofBack) = (front.info.capabilities, back.info.capabilities)
        info = LayerInfo(
            "combined", over: [front.info, back.info],
            capabilities: ofBack.subtracting([.clearing, .tags]).union(ofBack.intersection(ofFront))
                .union(ofFront.intersection([.metadata, .persistence])),
            filledTiers: back.info.filledTiers.isEmpty ? front.info.filledTiers : back.info.filledTiers,
            ignoresFills: back.info.ignoresFills)
        keeper = FrontKeeper(front: front)
        source = Source(back)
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

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await request.skipsCopies ? back.read(keys, request) : read(keys, request, from: source)
    }

    func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> { try await back.keys(in: selection) }

    /// The front only has a copy, so when it fails the back can still answer, and the fill mends the front.
    func look(at keys: Batch<AnyKey>, _ request: Request) async -> Batch<Look> {
        var looks = keys.map { _ in Look.skipped }
        let trusted = keys.positions { !request.bypassesCopies && keeper.trusts($0) }
        guard !trusted.isEmpty else { return looks }
        let readings = await front.read(keys[trusted], request)
        readings.lazy.compactMap(\.failure).first.map(front.info.report)
        looks[trusted] = readings.map { reading in
            switch reading {
            case .success(let entry): .found(entry)
            case .failure(let error): error is CancellationError ? .failed(error) : .skipped
            }
        }
        return looks
    }

    /// A load never waits for a gate, whose holder may be an update that waits for the load. It keeps nothing instead.
    func keep(_ fills: inout Batch<Fill>, _ request: Request) async {
        let keys = fills.map(\.key)
        var isFree = Batch<Bool>()
        if fills.contains(where: \.isNeeded), keeper.acceptsCopies {
            // Only its closure can make this throw.
            try? await gates.runOnFree(keys) { held in
                isFree = held
                await land(&fills, at: held.positions { $0 }, request)
            }
        } else {
            isFree = gates.areFree(keys)
        }
        for (fill, isFree) in zip(fills, isFree) {
            let meetsWrite = !isFree && !filling.withLock { $0.contains(fill.key) }
            if meetsWrite || (request.bypassesCopies && fill.detector.isSuperseded) {
                outdateOlder(than: fill, request)
            }
        }
    }

    private func land(_ fills: inout Batch<Fill>, at held: Batch<Int>, _ request: Request) async {
        var landed = fills[held]
        var request = request
        if request.bypassesCopies {
            let (keys, authors) = (landed.map(\.key), request.authors)
            request.onLostFill = { [keeper] in for key in keys { keeper.drop(key, sparing: authors) } }
        }
        await landed.land(in: front, request)
        for (position, fill) in zip(held, landed) {
            if fill.isNeeded, fill.replacesCopy, !fill.detector.isSuperseded {
                events.publish(
                    [Mutation(key: fill.key, entry: fill.entry)], request.forFront(.fill, under: fill.detector))
            }
            // A front may fix its copy's deadline, or end it at once. The reader must still learn that the original
            // slides, or is still good.
            let hasEnded =
                fill.entry?.metadata.isUsable(at: front.info.now) == false
                && fills[position].entry?.metadata.isUsable(at: front.info.now) == true
            if fills[position].entry?.metadata.slidingLifetime == nil, !hasEnded { fills[position].entry = fill.entry }
        }
    }

    /// The load may have read a value that the front does not have yet. Once its caller has that, no reader may get an
    /// older one, from another load or from a copy.
    private func outdateOlder(than fill: Fill, _ request: Request) {
        let mayHaveCopy = fill.replacesCopy || !fill.wasFrontRead || fill.detector.isSuperseded || fill.detector.sawFill
        loads.supersede(Batch(fill.key))
        if mayHaveCopy { keeper.drop(fill.key, sparing: request.authors) }
        if fill.replacesCopy {
            events.publishUncertainty(about: [fill.key], request.forFront(.fill, under: fill.detector))
        }
    }

    // MARK: Keeping the front right

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        try await back.tend(key, upkeep)
        try await front.tend(key, upkeep)
        guard upkeep == .dropCopies else { return }
        defer { events.publishUncertainty(about: [key], Request()) }
        loads.supersede(Batch(key))
        try await front.evict(Batch(key), authors: Request().signed(by: self).authors)
    }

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
