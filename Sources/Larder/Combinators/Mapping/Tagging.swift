extension StorageProtocol {
    /// Adds tags to every value that is written or filled through this storage, and to those that are read through it.
    ///
    ///     let prices = cache.tagging { key, _ in [key.tenant] }.backed(by: database)
    ///     try await prices.removeAll(tagged: "acme")
    public func tagging(_ tags: @escaping @Sendable (Key, Value) -> Set<String>) -> Storage<Key, Value> {
        Storage(TaggingLayer(layer, tags))
    }
}

extension ReadOnlyStorageProtocol {
    /// Adds tags to the copies that a tier in front makes of this storage's values.
    public func tagging(_ tags: @escaping @Sendable (Key, Value) -> Set<String>) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(TaggingLayer(readingLayer, tags))
    }
}

private final class TaggingLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let tags: @Sendable (Key, Value) -> Set<String>

    init(_ base: any Layer<Key, Value>, _ tags: @escaping @Sendable (Key, Value) -> Set<String>) {
        info = LayerInfo("tagging", over: [base.info])
        self.base = base
        self.tags = tags
    }

    var shortcuts: Shortcuts<Key, Value> { Shortcuts(hit: base.shortcuts.hit) }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        tagged(try await base.read(key, tagging(request)), key)
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await base.read(batch: keys, tagging(request)).reduce(into: [:]) { $0[$1.key] = tagged($1.value, $1.key) }
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        if mutations.contains(where: { $0.entry != nil }) { try info.require(.tags) }
        return try await base.apply(mutations.map { Mutation(key: $0.key, entry: tagged($0.entry, $0.key)) }, request)
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try info.require(.tags)
        return try await base.update(key, tagging(request)) { [self] in tagged(try transform($0), key) }
    }

    /// Has the fills beneath this layer tagged as well.
    private func tagging(_ request: Request) -> Request {
        var request = request
        request.tagger = { [tags, above = request.tagger] key, value in
            guard let key = key as? Key, let value = value as? Value else { return [] }
            return Set(tags(key, value).map(\.nfc)).union(above?(key, value) ?? [])
        }
        return request
    }

    private func tagged(_ entry: Entry<Value>?, _ key: Key) -> Entry<Value>? {
        guard var entry else { return nil }
        entry.metadata.tags.formUnion(tags(key, entry.value).map(\.nfc))
        return entry
    }
}
