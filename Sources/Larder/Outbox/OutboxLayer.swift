import Foundation

/// Shows the queue's writes over the cache, which is backed by the remote.
final class OutboxLayer<Key: Hashable & Codable & Sendable, Value: Codable & Sendable>: ForwardingLayer {
    typealias Handler = @Sendable (OutboxFailure<Key, Value>) async -> OutboxResolution
    typealias Write = QueuedWrite<Key, Value>

    let info: LayerInfo
    /// The cache over the remote.
    let base: any Layer<Key, Value>
    let cache: any Layer<Key, Value>
    let remote: any Layer<Key, Value>
    let queue: OutboxQueue<Key, Value>
    let backoff: Backoff
    let onFailure: Handler
    let events = Broadcaster<Key, Value>()
    let reservations = Reservations<Key>()
    let schedule = Locked(DeliverySchedule<Key>())
    let timer = Locked<Task<Void, Never>?>(nil)

    /// Held while a key's line changes.
    let editing = KeyGates<Key>()
    /// Held while a key's first write is dealt with, the failure handler included.
    let delivering = KeyGates<Key>()
    /// Held only while a write is on its way, so that a wipe can wait for that.
    let sending = KeyGates<Key>()
    let connections = Slots(DeliverySchedule<Key>.width)

    init(
        remote: any Layer<Key, Value>, cache: any Layer<Key, Value>, queue: Storage<String, Data>, backoff: Backoff,
        limit: Int, onFailure: @escaping Handler
    ) {
        self.queue = OutboxQueue(queue, limit: limit)
        self.cache = cache
        self.remote = remote
        self.backoff = backoff
        self.onFailure = onFailure
        base = BackedLayer(front: cache, back: remote, fills: true)
        info = LayerInfo(
            "outbox", over: [base.info, self.queue.info],
            capabilities: cache.info.capabilities.intersection(.listing).union(.persistence))
        resume()
    }

    deinit { timer.withLock { $0 }?.cancel() }

    var shortcuts: Shortcuts<Key, Value> {
        guard let hit = base.shortcuts.hit else { return Shortcuts() }
        return Shortcuts(hit: { [queue] key in
            guard queue.isLoaded else { return nil }
            guard let line = queue.line(for: key), !line.showsLoadedCopy else { return hit(key) }
            return line.latest?.value
        })
    }

    func peek(_ key: Key) -> Entry<Value>? {
        guard queue.isLoaded else { return nil }
        guard let line = queue.line(for: key), !line.showsLoadedCopy else { return base.peek(key) }
        return line.latest
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await queue.load()
        if let line = queue.line(for: key) {
            return line.showsLoadedCopy ? try await cache.read(key, request) : line.latest
        }
        var request = request
        // Any copy is better than none offline. An `expiring` cache still ends it at its deadline.
        request.staleness.takesAnyOnError = true
        return try await base.read(key, request)
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try await queue.load()
        let lines = queue.lines
        var page = try await base.keys(in: selection).mapPages { $0.filter { lines[$0]?.showsLoadedCopy ?? true } }
        page.keys += Outside.ordered(lines.filter { $0.value.latest != nil && selection.includes($0.key) }.keys)
        return page
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        guard request.purpose != .fill else { return try await fill(mutations, request) }
        guard request.purpose != .eviction else {
            for mutation in mutations { reservations.supersede(mutation.key, sparing: request.authors) }
            return try await base.apply(mutations, request)
        }
        try await queue.load()
        return try await editing.run(mutations.map(\.key)) {
            var stored: [Mutation<Key, Value>] = []
            for mutation in mutations { stored.append(try await accept(mutation, basis: nil, request)) }
            return stored
        }
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await editing.run([key]) {
            let current = try await read(key, request)
            try current?.requireReadable()
            let basis = Write.Basis(current?.isMadeUp == true ? nil : current)
            return try await accept(Mutation(key: key, entry: try transform(current)), basis: basis, request).entry
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        guard request.staysInCaches else { return try info.require(selection.clearingCapability) }
        reservations.supersede(nil, sparing: request.authors)
        guard request.purpose != .eviction else { return try await base.removeAll(in: selection, request) }
        try await queue.load()
        try await editing.runAlone {
            let outcome = await Result.of(queue.removeAll)
            reservations.supersede(nil, sparing: request.authors)
            try await base.removeAll(in: selection, request.signed(by: self))
            events.publish(Event(cleared: selection, request))
            try outcome.get()
        }
        try await sending.runAlone {}
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        [events.add(observer, forKey: key)]
            + base.observe(
                key,
                observer.adapted { [self] event in
                    guard !event.isAuthored(by: self) else { return nil }
                    // A fill keeps its value, so that one which is never kept does not make observers read for ever.
                    let isShadowed = event.key.map { queue.line(for: $0) != nil } ?? true
                    return event.cause == .fill && !isShadowed ? event : event.secondHand()
                })
    }

    private func accept(
        _ mutation: Mutation<Key, Value>, basis: Write.Basis?, _ request: Request
    ) async throws -> Mutation<Key, Value> {
        let write = Write(key: mutation.key, content: mutation.entry.map { .init(value: $0.value) }, basis: basis)
        // Before, so that no reader joins an old load once the write shows, and after, for loads that began meanwhile.
        reservations.noteWrite(of: mutation.key, request)
        let stored = Mutation(key: mutation.key, entry: try await queue.append(write))
        reservations.noteWrite(of: mutation.key, request)
        events.publish([stored], request)
        advance { $0.keyWasWritten(mutation.key) }
        return stored
    }
}
