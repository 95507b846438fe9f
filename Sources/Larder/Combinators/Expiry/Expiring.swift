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
        Storage(ExpiringLayer(erased, Lifetime(lifetime, isSliding: sliding, jitter: jitter)))
    }
}

extension ReadOnlyStorageProtocol {
    /// Gives a deadline to the copies that are made of this storage's values, beneath it or in a tier in front.
    public func expiring(after lifetime: Duration, sliding: Bool = false, jitter: Double = 0) -> ReadOnlyStorage<
        Key, Value
    > {
        ReadOnlyStorage(ExpiringLayer(erasedReads, Lifetime(lifetime, isSliding: sliding, jitter: jitter)))
    }
}

private final class ExpiringLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer

    private let lifetime: Lifetime
    /// The terms of most requests: the lifetime alone.
    private let terms: ValueBox<Request.Terms>

    init(_ base: AnyLayer, _ lifetime: Lifetime) {
        let name = "expiring(after: \(lifetime.duration)\(lifetime.isSliding ? ", sliding" : ""))"
        info = LayerInfo(name, over: [base.info], lifetime: lifetime, pace: base.info.pace)
        self.base = base
        self.lifetime = lifetime
        terms = ValueBox(Request.Terms(lifetime: lifetime))
    }

    var shortcuts: Shortcuts { base.shortcuts.hitOnly }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        guard info.capabilities.contains(.metadata) else { return await readAndDate(keys, request) }
        var request = request
        addLifetime(to: &request)
        return await base.read(keys, request)
    }

    /// An entry from a layer that holds no deadline gets one as it passes, for the tier in front to keep.
    private func readAndDate(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        var limited = request
        do { try limit(&limited) } catch { return keys.map { _ in .failure(error) } }
        return await base.read(keys, limited).map { reading in
            guard var answer = reading.failure as? NotModified else {
                return reading.map { $0.map { dated($0, request) } }
            }
            answer.metadata = dated(Entry((), metadata: answer.metadata), request).metadata
            return .failure(answer)
        }
    }

    nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        var request = request
        if mutations.contains(where: { $0.entry != nil }) { try limit(&request) }
        return try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        var request = request
        try limit(&request)
        return try await base.edit(key, request, editor)
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }

    private func limit(_ request: inout Request) throws {
        if !request.frontHoldsDeadlines { try info.require(.metadata) }
        addLifetime(to: &request)
    }

    private func addLifetime(to request: inout Request) {
        if !request.adopt(terms) { request.lifetime = .shorter(request.lifetime, lifetime) }
    }

    private func dated<Wrapped>(_ entry: Entry<Wrapped>, _ request: Request) -> Entry<Wrapped> {
        var entry = entry
        lifetime.apply(to: &entry.metadata, isCopy: true, grace: request.staleness.grace, at: info.now)
        return entry
    }
}
