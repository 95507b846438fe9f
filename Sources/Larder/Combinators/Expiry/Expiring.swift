extension StorageProtocol {
    /// Gives a deadline to every entry that is written or filled through this storage, or filled beneath it.
    ///
    ///     let prices = memory.backed(by: api).expiring(after: .seconds(60))
    ///
    /// An entry's own `expiresIn` takes precedence. A copy in a front never outlives its original. Operations throw
    /// `.unsupported` if no tier in the stack can hold a deadline.
    ///
    /// - Parameters:
    ///   - lifetime: How long an entry lives.
    ///   - sliding: Whether each read starts the lifetime anew, to within a hundredth of it or a second.
    ///   - jitter: Cuts each lifetime by up to this fraction, so that entries stored together expire apart.
    public func expiring(after lifetime: Duration, sliding: Bool = false, jitter: Double = 0) -> Storage<Key, Value> {
        Storage(ExpiringLayer(layer, Lifetime(lifetime, isSliding: sliding, jitter: jitter)))
    }
}

extension ReadOnlyStorageProtocol {
    /// Gives a deadline to the copies that are made of this storage's values, beneath it or in a tier in front.
    public func expiring(after lifetime: Duration, sliding: Bool = false, jitter: Double = 0) -> ReadOnlyStorage<
        Key, Value
    > {
        ReadOnlyStorage(ExpiringLayer(readingLayer, Lifetime(lifetime, isSliding: sliding, jitter: jitter)))
    }
}

private final class ExpiringLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let lifetime: Lifetime

    init(_ base: any Layer<Key, Value>, _ lifetime: Lifetime) {
        let name = "expiring(after: \(lifetime.duration)\(lifetime.isSliding ? ", sliding" : ""))"
        info = LayerInfo(name, over: [base.info], lifetime: lifetime)
        self.base = base
        self.lifetime = lifetime
    }

    var shortcuts: Shortcuts<Key, Value> { Shortcuts(hit: base.shortcuts.hit) }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        do {
            return try await base.read(key, limited(request)).map { dated($0, request) }
        } catch var answer as NotModified {
            answer.metadata = dated(Entry((), metadata: answer.metadata), request).metadata
            throw answer
        }
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await base.read(batch: keys, limited(request)).mapValues { dated($0, request) }
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await base.apply(mutations, mutations.allSatisfy { $0.entry == nil } ? request : limited(request))
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await base.update(key, limited(request), transform)
    }

    private func limited(_ request: Request) throws -> Request {
        if !request.frontHoldsDeadlines { try base.info.require(.metadata) }
        var request = request
        request.lifetime = .shorter(request.lifetime, lifetime)
        return request
    }

    /// An entry from a layer that holds no deadline gets one as it passes, for the tier in front to keep.
    private func dated<Wrapped>(_ entry: Entry<Wrapped>, _ request: Request) -> Entry<Wrapped> {
        guard !base.info.capabilities.contains(.metadata) else { return entry }
        var entry = entry
        lifetime.apply(to: &entry.metadata, isCopy: true, grace: request.staleness.grace, at: info.now)
        return entry
    }
}
