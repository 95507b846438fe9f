extension StorageProtocol {
    /// Adds tags to every value that is written or filled through this storage, and to those that are read through it.
    ///
    ///     let prices = cache.tagging { key, _ in [key.tenant] }.backed(by: database)
    ///     try await prices.removeAll(tagged: "acme")
    public func tagging(_ tags: @escaping @Sendable (Key, Value) -> Set<String>) -> Storage<Key, Value> {
        Storage(TaggingLayer(erased, tags))
    }
}

extension ReadOnlyStorageProtocol {
    /// Adds tags to the copies that a tier in front makes of this storage's values.
    public func tagging(_ tags: @escaping @Sendable (Key, Value) -> Set<String>) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(TaggingLayer(erasedReads, tags))
    }
}

private final class TaggingLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer

    private let tags: @Sendable (AnyKey, AnyValue) -> Set<String>

    init<Key: Hashable & Sendable, Value: Sendable>(
        _ base: AnyLayer, _ tags: @escaping @Sendable (Key, Value) -> Set<String>
    ) {
        info = LayerInfo("tagging", over: [base.info], pace: base.info.pace)
        self.base = base
        self.tags = { Set(tags($0.as(), $1.as()).map(\.nfc)) }
    }

    var shortcuts: Shortcuts { base.shortcuts.hitOnly }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        Batch(of: zip(keys, await base.read(keys, tagging(request))).map { key, read in read.map { tagged($0, key) } })
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        if mutations.contains(where: { $0.entry != nil }) { try info.require(.tags) }
        return try await base.apply(mutations.map { Mutation(key: $0.key, entry: tagged($0.entry, $0.key)) }, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try info.require(.tags)
        return try await base.edit(key, tagging(request)) { [self] in try editor($0).map { tagged($0, key) } }
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }

    /// Has the fills beneath this layer tagged as well.
    private func tagging(_ request: Request) -> Request {
        var request = request
        request.needsValue = true
        request.tagger = { [tags, above = request.tagger] in tags($0, $1).union(above?($0, $1) ?? []) }
        return request
    }

    private func tagged(_ entry: AnyEntry?, _ key: AnyKey) -> AnyEntry? {
        guard var entry else { return nil }
        entry.metadata.tags.formUnion(tags(key, entry.value))
        return entry
    }
}
