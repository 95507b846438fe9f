/// A back that holds the truth, and a front that holds copies of it.
///
/// The order of its steps is what makes it linearizable for each key. `docs/guarantees.md` gives the reasons.
final class CombinedLayer<Key: Hashable & Sendable, Value: Sendable>: Layer {
    let info: LayerInfo
    let front: any Layer<Key, Value>
    let back: any Layer<Key, Value>
    let gates = KeyGates<Key>()
    let loads = SharedLoads<Key, Entry<Value>?>()
    let events = Broadcaster<Key, Value>()
    let keeper: FrontKeeper<Key, Value>

    private let readThrough: ReadThrough<Key, Value>
    private let backWatch = Locked<[Registration]>([])

    init(front: any Layer<Key, Value>, back: any Layer<Key, Value>) {
        self.front = front
        self.back = back
        let (ofFront, ofBack) = (front.info.capabilities, back.info.capabilities)
        info = LayerInfo(
            "combined", over: [front.info, back.info],
            capabilities: ofBack.subtracting([.clearing, .tags]).union(ofBack.intersection(ofFront))
                .union(ofFront.intersection([.metadata, .persistence])),
            ignoresFills: back.info.ignoresFills)
        keeper = FrontKeeper(front: front)
        readThrough = ReadThrough(
            front: front, loads: loads,
            look: { [keeper] key, request in
                guard !request.bypassesCopies, keeper.trusts(key) else { return .skipped }
                return try await Self.lookAtCopy(in: front, key, request)
            },
            load: back.read,
            finish: { [gates, loads, keeper, events] fill in
                let landed: Entry<Value>??
                if !fill.isNeeded {
                    landed = gates.isFree(fill.key) ? .some(fill.loaded) : nil
                } else {
                    landed = try await gates.runIfFree([fill.key]) { () -> Entry<Value>? in
                        guard keeper.acceptsCopies else { return fill.loaded }
                        let copy = await fill.land(in: front)
                        if fill.isRefresh { events.publish([Mutation(key: fill.key, entry: copy)], fill.request) }
                        return copy
                    }
                }
                let isOvertaken = fill.request.reservation?.isSuperseded == true
                if landed == nil || (isOvertaken && fill.request.bypassesCopies) {
                    // The load may have read a value that the front does not have yet. Once its caller has that, no
                    // reader may get an older one, from another load or from a copy.
                    loads.supersede([fill.key])
                    let mayHaveCopy = fill.replacesCopy || !fill.wasFrontRead
                    if isOvertaken || mayHaveCopy || fill.request.reservation?.sawFill == true {
                        keeper.drop(fill.key, sparing: fill.request.authors)
                    }
                    if fill.replacesCopy { events.publishDoubt(about: [fill.key], fill.request) }
                }
                let copy = landed ?? fill.loaded
                // A front may fix its copy's deadline, or end it at once. The reader must still learn that the original
                // slides, or is still good.
                let isUsable = { (entry: Entry<Value>?) in entry?.metadata.isUsable(at: front.info.now) ?? true }
                let hasEnded = !isUsable(copy) && isUsable(fill.loaded)
                return fill.loaded?.metadata.slidingLifetime == nil && !hasEnded ? copy : fill.loaded
            })

        let registrations = back.observe(nil, .immediate { [weak self] in self?.backDidChange($0) })
        backWatch.withLock { $0 = registrations }
    }

    var shortcuts: Shortcuts<Key, Value> {
        guard let hit = front.shortcuts.hit else { return Shortcuts() }
        guard front.info.dropsCopiesLate || !front.info.capabilities.contains(.clearing) else {
            return Shortcuts(hit: hit)
        }
        return Shortcuts(hit: { [keeper] in keeper.trusts($0) ? hit($0) : nil })
    }

    func peek(_ key: Key) -> Entry<Value>? { keeper.trusts(key) ? front.peek(key) : nil }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await readThrough.read(key, request, author: self)
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> { try await back.keys(in: selection) }

    func renew(_ key: Key) async throws {
        try await back.renew(key)
        try await front.renew(key)
    }

    func reserve(_ keys: [Key], _ reservation: Reservation) {
        back.reserve(keys, reservation)
        // Every attempt to update may evict the front's copy. Two updates would restart each other for ever.
        if reservation.work != .seed { front.reserve(keys, reservation) }
    }

    func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        await back.claim(key, reservation, through: guards)
        await front.claim(key, reservation, through: guards)
    }

    func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        let backIsDone = back.invalidate(target, sparing: authors)
        return front.invalidate(target, sparing: authors) && backIsDone
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        // Whoever writes the front directly also changes what this stack reads.
        [events.add(info.masksRemovals ? observer.adapted(\.doubtingAbsence) : observer, forKey: key)]
            + front.observe(
                key, observer.adapted { [self] in $0.isAuthored(by: self) || $0.cause == .fill ? nil : $0.secondHand() }
            )
    }

    /// The front only has a copy, so when it fails the back can still answer, and the fill mends the front.
    private static func lookAtCopy(
        in front: any Layer<Key, Value>, _ key: Key, _ request: Request
    ) async throws -> ReadThrough<Key, Value>.Look {
        do {
            return .found(try await front.read(key, request))
        } catch  where !(error is CancellationError) {
            front.info.report(error)
            return .skipped
        }
    }

    /// Another stack or process changed the back. Dropping the copy also supersedes the loads and writes in flight.
    private func backDidChange(_ event: Event<Key, Value>) {
        guard !event.isAuthored(by: self) else { return }
        // A front that cannot be cleared does not know all its reservations either.
        if event.key == nil, !front.info.capabilities.contains(.clearing) { loads.supersedeAll() }
        switch event.cause {
        case .watchLost: keeper.watchWasLost()
        case .watchRestored: keeper.watchWasRestored()
        case .change, .fill, .failedWrite: keeper.drop(event.key, sparing: event.authors)
        }
        events.publish(event.secondHand())
    }
}
