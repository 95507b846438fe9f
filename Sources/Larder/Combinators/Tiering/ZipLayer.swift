import Foundation

/// Two layers that hold the halves of a pair.
final class ZipLayer<Key: Hashable & Sendable, First: Sendable, Second: Sendable>: Layer {
    typealias Value = (First, Second)

    let info: LayerInfo
    let gates = KeyGates<Key>()

    private let first: any Layer<Key, First>
    private let second: any Layer<Key, Second>
    private let events = Broadcaster<Key, Value>()
    private let writes = PairWrites<Key, Value>()
    /// The keys whose copy was written in part, and could not be dropped. They read as missing.
    private let torn = Locked<Set<Key>>([])

    init(_ first: any Layer<Key, First>, _ second: any Layer<Key, Second>) {
        self.first = first
        self.second = second
        let (ofFirst, ofSecond) = (first.info.capabilities, second.info.capabilities)
        info = LayerInfo(
            "zip", over: [first.info, second.info],
            capabilities: ofFirst.intersection(ofSecond).subtracting([.atomicBatches, .sharedUpdates])
                .union(ofFirst.union(ofSecond).intersection([.metadata, .persistence])),
            ignoresFills: second.info.ignoresFills)
    }

    var shortcuts: Shortcuts<Key, Value> { Shortcuts() }

    func peek(_ key: Key) -> Entry<Value>? {
        writes.peek(key) { isTorn(key) ? nil : Self.pair(first.peek(key), second.peek(key)) }
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await writes.read(key, takesWrittenPair: !request.bypassesCopies) {
            isTorn(key) ? nil : try await readHalves(key, request)
        }
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try info.require(.listing)
        return try await first.keys(in: selection).mapPages { [second] keys in
            let found = try await second.read(batch: keys, Request())
            for entry in found.values { try entry.requireReadable() }
            return keys.filter { found[$0]?.isMadeUp == false }
        }
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        if request.purpose == .fill, info.ignoresFills, mutations.contains(where: { $0.entry != nil }) {
            // One half would keep the loaded value, and pair it with whatever the origin in the other holds.
            return mutations.map { Mutation(key: $0.key, entry: $0.entry.map { request.stamped($0, at: info.now) }) }
        }
        return try await gates.run(mutations.map(\.key), for: request) { try await writeHalves(mutations, request) }
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await gates.run([key]) {
            let current = try await Self.pair(
                first.readForUpdate(key, signed(request)), second.readForUpdate(key, signed(request)))
            let next = try transform(isTorn(key) ? nil : current)
            return try await writeHalves([Mutation(key: key, entry: next)], request)?.first?.entry
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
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
                events.publishDoubt(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { events.publish(Event(cleared: selection, request)) }
        }
    }

    func renew(_ key: Key) async throws {
        try await first.renew(key)
        try await second.renew(key)
    }

    func reserve(_ keys: [Key], _ reservation: Reservation) {
        first.reserve(keys, reservation)
        second.reserve(keys, reservation)
    }

    func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        await first.claim(key, reservation, through: guards)
        await second.claim(key, reservation, through: guards)
    }

    func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        let firstIsDone = first.invalidate(target, sparing: authors)
        return second.invalidate(target, sparing: authors) && firstIsDone
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        [events.add(info.masksRemovals ? observer.adapted(\.doubtingAbsence) : observer, forKey: key)]
            + first.observe(key, observer.adapted { [self] in $0.isAuthored(by: self) ? nil : $0.secondHand() })
            + second.observe(key, observer.adapted { [self] in $0.isAuthored(by: self) ? nil : $0.secondHand() })
    }

    private func isTorn(_ key: Key) -> Bool { torn.withLock { $0.contains(key) } }

    private func readHalves(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        let request = signed(request).withoutKnownOrigin
        async let secondHalf = second.read(key, request)
        return try await Self.pair(first.read(key, request), secondHalf)
    }

    private func writeHalves(
        _ mutations: [Mutation<Key, Value>], _ request: Request
    ) async throws -> [Mutation<Key, Value>]? {
        let keys = mutations.map(\.key)
        var stored: [Mutation<Key, Value>]?
        do {
            try await writes.write(keys) {
                stored = try await writeBoth(mutations, request)
                let readable = (stored ?? []).filter {
                    $0.entry?.metadata.isUsable(at: info.now) ?? !info.masksRemovals
                }
                return Dictionary(readable.map { ($0.key, $0.entry) }) { $1 }
            }
        } catch {
            if request.purpose != .fill { events.publishDoubt(about: keys, request) }
            throw error
        }
        events.publish(stored ?? [], request)
        return stored
    }

    private func writeBoth(
        _ mutations: [Mutation<Key, Value>], _ request: Request
    ) async throws -> [Mutation<Key, Value>]? {
        let keys = mutations.map(\.key)
        let outcome = await Result.of { () -> [Mutation<Key, Value>]?? in
            guard let firsts = try await write({ $0.0 }, of: mutations, to: first, request) else { return .some(nil) }
            guard let seconds = try await write({ $0.1 }, of: mutations, to: second, request) else { return .none }
            torn.withLock { $0.subtract(keys) }
            return Swift.zip(firsts, seconds).map { Mutation(key: $0.key, entry: Self.pair($0.entry, $1.entry)) }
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
    private func write<Half>(
        _ half: (Value) -> Half, of mutations: [Mutation<Key, Value>], to layer: any Layer<Key, Half>,
        _ request: Request
    ) async throws -> [Mutation<Key, Half>]? {
        var request = signed(request)
        var halves = mutations.map { Mutation(key: $0.key, entry: $0.entry.map { $0.holding(half($0.value)) }) }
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

    private static func pair(_ first: Entry<First>?, _ second: Entry<Second>?) -> Entry<Value>? {
        guard let first, let second else { return nil }
        let (one, other) = (first.metadata, second.metadata)
        var pair = Entry((first.value, second.value))
        if let one = one.version, let other = other.version {
            pair.metadata.version = one &* 0x9E37_79B9_7F4A_7C15 &+ other
        }
        let endsFirst = (other.expiresAt ?? .distantFuture) < (one.expiresAt ?? .distantFuture) ? other : one
        pair.metadata.expiresAt = endsFirst.expiresAt
        pair.metadata.slidingLifetime = endsFirst.slidingLifetime
        pair.metadata.freshUntil = [one.freshUntil, other.freshUntil].compactMap(\.self).min()
        pair.metadata.tags = one.tags.union(other.tags)
        pair.provenance = first.provenance.rank >= second.provenance.rank ? first.provenance : second.provenance
        return pair
    }
}

extension Provenance {
    /// A pair is as doubtful as its more doubtful half.
    fileprivate var rank: Int {
        switch self {
        case .stored: 0
        case .revised: 1
        case .defaulted: 2
        case .recovered: 3
        }
    }
}
