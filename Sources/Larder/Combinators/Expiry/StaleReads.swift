extension StorageProtocol {
    /// Answers at once with an entry that went stale less than `window` ago, and refreshes it in the background.
    ///
    ///     let prices = memory.backed(by: api).expiring(after: .seconds(60)).staleWhileRevalidate(for: .seconds(600))
    ///
    /// An entry goes stale at the end of its `expiring` lifetime, or when its origin says so.
    public func staleWhileRevalidate(for window: Duration) -> Storage<Key, Value> {
        Storage(StaleReadsLayer(layer, "staleWhileRevalidate(for: \(window))", \.whileRefreshing, window))
    }

    /// Answers with an entry that went stale less than `window` ago when the tier behind is `.unavailable`.
    ///
    /// The failure goes to `onBackgroundFailure`. A value that was removed is never served.
    public func staleOnError(for window: Duration) -> Storage<Key, Value> {
        Storage(StaleReadsLayer(layer, "staleOnError(for: \(window))", \.onError, window))
    }

    /// Refreshes an entry in the background when it is read less than `lead` before it goes stale or expires.
    ///
    /// A key that is read often then never misses. Keep `lead` well under the lifetime, or every read refreshes.
    public func refreshingEarly(by lead: Duration) -> Storage<Key, Value> {
        Storage(StaleReadsLayer(layer, "refreshingEarly(by: \(lead))", \.lead, lead))
    }
}

/// Only states the choice. `ReadThrough` acts on it, wherever in the stack a load happens.
private final class StaleReadsLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    init(
        _ base: any Layer<Key, Value>, _ name: String, _ field: WritableKeyPath<Staleness, Duration?>,
        _ window: Duration
    ) {
        var staleness = Staleness()
        staleness[keyPath: field] = max(window, .zero)
        info = LayerInfo(name, over: [base.info], staleness: staleness)
        self.base = base
    }

    var shortcuts: Shortcuts<Key, Value> {
        guard let hit = base.shortcuts.hit, info.staleness.lead != nil else {
            return Shortcuts(hit: base.shortcuts.hit)
        }
        return Shortcuts(hit: { [self] key in
            guard let entry = base.peek(key), !info.staleness.wantsRefresh(of: entry.metadata, at: info.now) else {
                return nil
            }
            return hit(key)
        })
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await base.read(key, marked(request))
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await base.read(batch: keys, marked(request))
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await base.apply(mutations, marked(request))
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        var request = marked(request)
        request.awaitsRefresh = true
        return try await base.update(key, request, transform)
    }

    private func marked(_ request: Request) -> Request {
        var request = request
        request.staleness = request.staleness.union(info.staleness)
        return request
    }
}
