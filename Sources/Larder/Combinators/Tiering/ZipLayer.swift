import Foundation

/// Two layers that hold the halves of a pair.
final class ZipLayer<Key: Hashable & Sendable, First: Sendable, Second: Sendable>: Layer {
    typealias Value = (First, Second)

    let info: LayerInfo
    let gates = KeyGates<Key>()

    private let first: any Layer<Key, First>
    private let second: any Layer<Key, Second>
    private let events = Broadcaster<Key, Value>()

    init(_ first: any Layer<Key, First>, _ second: any Layer<Key, Second>) {
        self.first = first
        self.second = second
        let (ofFirst, ofSecond) = (first.info.capabilities, second.info.capabilities)
        info = LayerInfo(
            "zip", over: [first.info, second.info],
            capabilities: ofFirst.intersection(ofSecond).subtracting([.atomicBatches, .sharedUpdates])
                .union(ofFirst.union(ofSecond).intersection([.metadata, .persistence])))
    }

    var shortcuts: Shortcuts<Key, Value> { Shortcuts() }

    func peek(_ key: Key) -> Entry<Value>? {
        let reservation = reserve(key)
        defer { reservation.end() }
        let entry = Self.pair(first.peek(key), second.peek(key))
        return gates.isFree(key) && !reservation.isSuperseded ? entry : nil
    }

    /// Reads without holding the gate, so that slow reads overlap, unless a write gets in the way.
    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        while true {
            let reservation = reserve(key)
            defer { reservation.end() }
            let entry = try await readHalves(key, request)
            let checked = try await gates.runUnlessBehindBatch(key) { () -> Entry<Value>? in
                reservation.isSuperseded ? try await readHalves(key, request) : entry
            }
            if let checked { return checked }
            if !reservation.isSuperseded { return entry }
            try Task.checkCancellation()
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
        try await gates.run(mutations.map(\.key), for: request) { try await writeHalves(mutations, request) }
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await gates.run([key]) {
            let current = try await Self.pair(
                first.readForUpdate(key, signed(request)), second.readForUpdate(key, signed(request)))
            return try await writeHalves([Mutation(key: key, entry: try transform(current))], request)?.first?.entry
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        if request.purpose != .eviction { try info.require(selection.clearingCapability) }
        try await gates.runAlone {
            do {
                try await first.removeAll(in: selection, request.signed(by: self))
                try await second.removeAll(in: selection, request.signed(by: self))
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

    func claim(_ key: Key, _ reservation: Reservation) async {
        await first.claim(key, reservation)
        await second.claim(key, reservation)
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

    private func reserve(_ key: Key) -> Reservation {
        let reservation = Reservation(for: .update)
        reserve([key], reservation)
        return reservation
    }

    private func readHalves(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        let request = signed(request).withoutKnownOrigin
        async let secondHalf = second.read(key, request)
        return try await Self.pair(first.read(key, request), secondHalf)
    }

    private func writeHalves(
        _ mutations: [Mutation<Key, Value>], _ request: Request
    ) async throws -> [Mutation<Key, Value>]? {
        do {
            guard let firsts = try await write({ $0.0 }, of: mutations, to: first, request) else { return nil }
            guard let seconds = try await write({ $0.1 }, of: mutations, to: second, request) else {
                // Only a copy is ever turned down. Its first half must not pair up with another write's second.
                try await first.evict(mutations.map(\.key), authors: request.authors)
                return nil
            }
            let stored = Swift.zip(firsts, seconds).map { Mutation(key: $0.key, entry: Self.pair($0.entry, $1.entry)) }
            events.publish(stored, request)
            return stored
        } catch {
            if request.purpose != .fill { events.publishDoubt(about: mutations.map(\.key), request) }
            throw error
        }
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
