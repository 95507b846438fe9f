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
    let courier: Courier<Key>
    let onFailure: Handler
    let events = Broadcaster<Key, Value>()
    let detectors = ChangeDetectors()

    /// Held while a key's line changes.
    let editing = KeyGates<Key>()
    /// Held while a key's first write is dealt with, the failure handler included.
    let delivering = KeyGates<Key>()
    /// Held only while a write is on its way, so that a wipe can wait for that.
    let sending = KeyGates<Key>()
    let connections = Slots(DeliverySchedule<Key>.width)

    init(
        remote: Storage<Key, Value>, cache: Storage<Key, Value>, queue: Storage<String, Data>, backoff: Backoff,
        limit: Int, onFailure: @escaping Handler
    ) {
        self.queue = OutboxQueue(queue, limit: limit)
        self.cache = cache.layer
        self.remote = remote.layer
        courier = Courier(backoff: backoff)
        self.onFailure = onFailure
        base = cache.backed(by: remote).layer
        info = LayerInfo(
            "outbox", over: [base.info, self.queue.info],
            capabilities: cache.capabilities.intersection(.listing).union(.persistence))
        resume()
    }

    var shortcuts: Shortcuts {
        guard let hit = base.shortcuts.typed(Key.self, Value.self).hit else { return Shortcuts() }
        return Shortcuts(hit: { [queue] (key: Key) -> Value? in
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

    func read(_ keys: Batch<Key>, _ request: Request) async -> Batch<Reading<Value>> {
        do { try await queue.load() } catch { return keys.map { _ in .failure(error) } }
        let lines = keys.map(queue.line)
        var readings: Batch<Reading<Value>> = lines.map { .success($0?.latest) }
        let (loaded, settled) = (lines.positions { $0?.showsLoadedCopy == true }, lines.positions { $0 == nil })
        if !loaded.isEmpty { readings[loaded] = await cache.read(keys[loaded], request) }
        var request = request
        // Any copy is better than none offline. An `expiring` cache still ends it at its deadline.
        request.staleness.takesAnyOnError = true
        if !settled.isEmpty { readings[settled] = await base.read(keys[settled], request) }
        return readings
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
            for mutation in mutations { detectors.supersede(AnyKey(mutation.key), sparing: request.authors) }
            return try await base.apply(mutations, request)
        }
        try await queue.load()
        return try await editing.run(mutations.map(\.key)) {
            var stored: [Mutation<Key, Value>] = []
            for mutation in mutations { stored.append(try await accept(mutation, basis: nil, request)) }
            return stored
        }
    }

    func edit(_ key: Key, _ request: Request, _ editor: @escaping Editor<Value>) async throws -> Steps<Value> {
        try await editing.runUpdate(key) {
            let current = try await read(key, request)
            try current?.requireReadable()
            let basis = Write.Basis(current?.isMadeUp == true ? nil : current)
            guard let step = try editor(current).first else { return Steps() }
            return Steps(try await accept(Mutation(key: key, entry: step), basis: basis, request).entry)
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        guard request.staysInCaches else { return try info.require(selection.clearingCapability) }
        detectors.supersede(nil, sparing: request.authors)
        guard request.purpose != .eviction else { return try await base.removeAll(in: selection, request) }
        try await queue.load()
        let outcome = await Result.of { try await editing.runAlone { try await wipe(selection, request) } }
        // Even a wipe that failed has disowned the writes, so none may still be on its way afterwards.
        try await sending.runAlone {}
        try outcome.get()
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

    private func wipe(_ selection: Selection<Key>, _ request: Request) async throws {
        let outcome = await Result.of(queue.removeAll)
        detectors.supersede(nil, sparing: request.authors)
        try await base.removeAll(in: selection, request.signed(by: self))
        events.publish(Event(cleared: selection, request))
        try outcome.get()
    }

    private func accept(
        _ mutation: Mutation<Key, Value>, basis: Write.Basis?, _ request: Request
    ) async throws -> Mutation<Key, Value> {
        let write = Write(key: mutation.key, content: mutation.entry.map { .init(value: $0.value) }, basis: basis)
        // Before, so that no reader joins an old load once the write shows, and after, for loads that began meanwhile.
        detectors.noteWrite(of: AnyKey(mutation.key), request)
        let stored = Mutation(key: mutation.key, entry: try await queue.append(write))
        detectors.noteWrite(of: AnyKey(mutation.key), request)
        events.publish([stored], request)
        advance { $0.keyWasWritten(mutation.key) }
        return stored
    }
}
