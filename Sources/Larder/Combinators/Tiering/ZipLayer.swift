import Foundation

/// Two layers that hold the halves of a pair.
final class ZipLayer: Layer {
    let info: LayerInfo
    let gates = KeyGates<AnyKey>()

    private let first: AnyLayer
    private let second: AnyLayer
    private let join: @Sendable (AnyValue, AnyValue) -> AnyValue
    private let firstHalf: @Sendable (AnyValue) -> AnyValue
    private let secondHalf: @Sendable (AnyValue) -> AnyValue
    private let events = Broadcaster<AnyKey, AnyValue>()
    private let writes = PairWrites()
    /// The keys whose copy was written in part, and could not be dropped. They read as missing.
    private let torn = Locked<Set<AnyKey>>([])

    init<Key, First, Second>(_ one: Stack<Key, First>, _ other: Stack<Key, Second>) {
        (first, second) = (one.layer, other.layer)
        join = { AnyValue(($0.as(First.self), $1.as(Second.self))) }
        firstHalf = { AnyValue($0.as((First, Second).self).0) }
        secondHalf = { AnyValue($0.as((First, Second).self).1) }
        let (ofFirst, ofSecond) = (first.info.capabilities, second.info.capabilities)
        info = LayerInfo(
            "zip", over: [first.info, second.info],
            capabilities: ofFirst.intersection(ofSecond)
                .subtracting([.atomicBatches, .conditionalBatches, .sharedUpdates, .orderedListing])
                .union(ofFirst.union(ofSecond).intersection([.metadata, .persistence])),
            filledTiers: first.info.filledTiers + second.info.filledTiers, ignoresFills: second.info.ignoresFills)
    }

    var shortcuts: Shortcuts { Shortcuts() }

    func peek(_ key: AnyKey) -> AnyEntry? {
        writes.peek(key) { isTorn(key) ? nil : pair(first.peek(key), second.peek(key)) }
    }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await writes.read(keys, takesWrittenPair: !request.bypassesCopies) { await readHalves($0, request) }
    }

    func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> {
        try info.require(.listing)
        return try await first.keys(in: selection).mapPages { [second] keys in
            let found = try await second.entries(forKeys: keys, Request())
            for entry in found.values { try entry.requireReadable() }
            return keys.filter { found[$0]?.isMadeUp == false }
        }
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        if request.purpose == .fill, info.ignoresFills, mutations.contains(where: { $0.entry != nil }) {
            // One half would keep the loaded value, and pair it with whatever the origin in the other holds.
            return mutations.map { Mutation(key: $0.key, entry: $0.entry.map { request.stamped($0, at: info.now) }) }
        }
        return try await gates.run(mutations.map(\.key), for: request) { try await writeHalves(mutations, request) }
    }

    /// Each step would be a write of both halves, so there is nothing to gain by taking more than the first.
    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await gates.runUpdate(key) {
            let halves = try await [
                first.readForUpdate(key, signed(request)), second.readForUpdate(key, signed(request)),
            ]
            let current = isTorn(key) ? nil : pair(halves[0], halves[1])
            guard let step = try editor(current).first else { return Steps() }
            // A pair ends with the first of its halves. That deadline may be a mere copy's, and must not spread.
            let keepsDeadline = current != nil && step?.metadata.expiresAt == current?.metadata.expiresAt
            let deadlines = keepsDeadline ? halves.compactMap { $0?.metadata } : nil
            let stored = try await writeHalves([Mutation(key: key, entry: step)], deadlines: deadlines, request)
            return Steps(stored?.first?.entry)
        }
    }

    func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        if request.purpose != .eviction { try info.require(selection.clearingCapability) }
        try await gates.runAlone {
            let clearHalves = { [self] in
                try await first.removeAll(in: selection, request.signed(by: self))
                try await second.removeAll(in: selection, request.signed(by: self))
            }
            do {
                // A cleared half makes the pair missing, so readers need only wait if something takes its place.
                try await info.masksRemovals ? writes.clear(clearHalves) : clearHalves()
            } catch {
                events.publishUncertainty(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { events.publish(Event(cleared: selection, request)) }
        }
    }

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        try await first.tend(key, upkeep)
        try await second.tend(key, upkeep)
    }

    func progressSources(for key: AnyKey) -> [ProgressSource] {
        first.progressSources(for: key) + second.progressSources(for: key)
    }

    func track(_ key: AnyKey, _ detector: ChangeDetector) {
        first.track(key, detector)
        second.track(key, detector)
    }

    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async {
        await first.claim(key, detector, through: guards)
        await second.claim(key, detector, through: guards)
    }

    func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        let firstIsDone = first.dropAtOnce(target, sparing: authors)
        return second.dropAtOnce(target, sparing: authors) && firstIsDone
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        [events.add(info.masksRemovals ? observer.adapted(\.withoutAbsence) : observer, forKey: key)]
            + first.observe(key, observer.adapted { [self] in $0.isAuthored(by: self) ? nil : $0.secondHand() })
            + second.observe(key, observer.adapted { [self] in $0.isAuthored(by: self) ? nil : $0.secondHand() })
    }

    private func isTorn(_ key: AnyKey) -> Bool { torn.withLock { $0.contains(key) } }

    private func readHalves(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        let (request, wasTorn) = (signed(request).withoutKnownOrigin, keys.map(isTorn))
        async let seconds = second.read(keys, request)
        let halves = await zip(first.read(keys, request), seconds)
        return Batch(
            of: zip(halves, wasTorn).map { halves, wasTorn in
                Result { try wasTorn ? nil : pair(halves.0.get(), halves.1.get()) }
            })
    }

    private func writeHalves(
        _ mutations: [AnyMutation], deadlines: [EntryMetadata]? = nil, _ request: Request
    ) async throws -> [AnyMutation]? {
        let keys = mutations.map(\.key)
        var stored: [AnyMutation]?
        do {
            try await writes.write(keys) {
                stored = try await writeBoth(mutations, deadlines: deadlines, request)
                let readable = (stored ?? []).filter {
                    $0.entry?.metadata.isUsable(at: info.now) ?? !info.masksRemovals
                }
                return Dictionary(readable.map { ($0.key, $0.entry) }) { $1 }
            }
        } catch {
            if !request.isOrdinaryFill { events.publishUncertainty(about: keys, request) }
            throw error
        }
        events.publish(stored ?? [], request)
        return stored
    }

    private func writeBoth(
        _ mutations: [AnyMutation], deadlines: [EntryMetadata]? = nil, _ request: Request
    ) async throws -> [AnyMutation]? {
        let keys = mutations.map(\.key)
        let outcome = await Result.of { () -> [AnyMutation]?? in
            guard let firsts = try await write(firstHalf, of: mutations, to: first, deadline: deadlines?[0], request)
            else { return .some(nil) }
            guard let seconds = try await write(secondHalf, of: mutations, to: second, deadline: deadlines?[1], request)
            else { return .none }
            torn.withLock { $0.subtract(keys) }
            return zip(firsts, seconds).map { Mutation(key: $0.key, entry: pair($0.entry, $1.entry)) }
        }
        if case .success(let stored?) = outcome { return stored }
        if request.carriesCopies {
            // The first half of a copy must not pair up with another write's second.
            torn.withLock { $0.formUnion(keys) }
            if (try? await first.evict(keys, authors: request.authors)) != nil { torn.withLock { $0.subtract(keys) } }
        }
        return try outcome.get() ?? nil
    }

    /// A layer that cannot hold a deadline turns down a copy that has one, so the deadline goes to the other alone.
    private func write(
        _ half: (AnyValue) -> AnyValue, of mutations: [AnyMutation], to layer: AnyLayer,
        deadline: EntryMetadata?, _ request: Request
    ) async throws -> [AnyMutation]? {
        var request = signed(request)
        var halves = mutations.map { Mutation(key: $0.key, entry: $0.entry.map { $0.holding(half($0.value)) }) }
        if let deadline {
            halves[0].entry?.metadata.expiresAt = deadline.expiresAt
            halves[0].entry?.metadata.slidingLifetime = deadline.slidingLifetime
        }
        if info.capabilities.contains(.metadata), !layer.info.capabilities.contains(.metadata) {
            request.lifetime = nil
            for index in halves.indices {
                halves[index].entry?.metadata.expiresAt = nil
                halves[index].entry?.metadata.freshUntil = nil
            }
        }
        return try await layer.apply(halves, request)
    }

    /// A deadline on either half ends the pair, so one half that can hold it is enough.
    private func signed(_ request: Request) -> Request {
        var request = request.signed(by: self)
        request.tagger = nil
        request.isSeededAbove = false
        request.frontHoldsDeadlines = request.frontHoldsDeadlines || info.capabilities.contains(.metadata)
        return request
    }

    private func pair(_ first: AnyEntry?, _ second: AnyEntry?) -> AnyEntry? {
        guard let first, let second else { return nil }
        let (one, other) = (first.metadata, second.metadata)
        var pair = Entry(join(first.value, second.value))
        if let one = one.version, let other = other.version {
            pair.metadata.version = one &* 0x9E37_79B9_7F4A_7C15 &+ other
        }
        let endsFirst = (other.expiresAt ?? .distantFuture) < (one.expiresAt ?? .distantFuture) ? other : one
        pair.metadata.expiresAt = endsFirst.expiresAt
        pair.metadata.slidingLifetime = endsFirst.slidingLifetime
        pair.metadata.freshUntil = [one.freshUntil, other.freshUntil].compactMap(\.self).min()
        pair.notes.wasLoaded = first.notes.wasLoaded || second.notes.wasLoaded
        pair.metadata.tags = one.tags.union(other.tags)
        pair.provenance = first.provenance.rank >= second.provenance.rank ? first.provenance : second.provenance
        return pair
    }
}

extension Provenance {
    /// A pair is as made up as the more made-up of its halves.
    fileprivate var rank: Int {
        switch self {
        case .stored: 0
        case .revised: 1
        case .defaulted: 2
        case .recovered: 3
        }
    }
}
