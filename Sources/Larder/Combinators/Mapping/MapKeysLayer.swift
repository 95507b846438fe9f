/// Shows a layer under other keys.
package final class MapKeysLayer<Key: Hashable & Sendable, BaseKey: Hashable & Sendable, Value: Sendable>: Layer {
    package let info: LayerInfo

    private let base: any Layer<BaseKey, Value>
    private let mapping: KeyMapping<Key, BaseKey>

    package init(_ base: any Layer<BaseKey, Value>, _ mapping: KeyMapping<Key, BaseKey>) {
        var capabilities = base.info.capabilities
        // Without a prefix, this layer's keys can only be found by listing them all and mapping them back.
        if mapping.fromBase == nil || (mapping.prefix == nil && !capabilities.contains(.listing)) {
            capabilities.subtract([.listing, .clearing, .tags])
        }
        info = LayerInfo(mapping.name, over: [base.info], capabilities: capabilities)
        self.base = base
        self.mapping = mapping
    }

    package var shortcuts: Shortcuts<Key, Value> {
        let (ofBase, toBase) = (base.shortcuts, mapping.toBase)
        var shortcuts = Shortcuts<Key, Value>()
        if let hit = ofBase.hit { shortcuts.hit = { hit(toBase($0)) } }
        // A one-way mapping must sign its writes, to know their events.
        if let set = ofBase.set, mapping.fromBase != nil { shortcuts.set = { set($0, toBase($1)) } }
        return shortcuts
    }

    package func peek(_ key: Key) -> Entry<Value>? { base.peek(mapping.toBase(key)) }

    package func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        let baseKey = mapping.toBase(key)
        return try await base.read(baseKey, tagging(request, [(baseKey, key)]))
    }

    package func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        let baseKeys = keys.map(mapping.toBase)
        let found = try await base.read(
            batch: Outside.ordered(Set(baseKeys)), tagging(request, Swift.zip(baseKeys, keys)))
        return Swift.zip(keys, baseKeys).reduce(into: [:]) { $0[$1.0] = found[$1.1] }
    }

    package func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try info.require(.listing)
        guard let fromBase = mapping.fromBase, let selection = mapping.toBase(selection) else { return KeyPage([]) }
        return try await base.keys(in: selection).mapPages { $0.compactMap(fromBase) }
    }

    package func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]?
    {
        let mapped = mutations.map { Mutation(key: mapping.toBase($0.key), entry: $0.entry) }
        let stored = try await base.apply(mapped, signed(request, Swift.zip(mapped.map(\.key), mutations.map(\.key))))
        return stored.map { Swift.zip(mutations, $0).map { Mutation(key: $0.key, entry: $1.entry) } }
    }

    package func update(
        _ key: Key, _ request: Request, _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        let baseKey = mapping.toBase(key)
        return try await base.update(baseKey, tagging(signed(request, [(baseKey, key)]), [(baseKey, key)]), transform)
    }

    package func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        guard let selection = mapping.toBase(selection) else { return try info.require(selection.clearingCapability) }
        try await base.removeAll(in: selection, request)
    }

    package func renew(_ key: Key) async throws { try await base.renew(mapping.toBase(key)) }

    package func reserve(_ keys: [Key], _ reservation: Reservation) {
        base.reserve(keys.map(mapping.toBase), reservation)
    }

    package func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        await base.claim(mapping.toBase(key), reservation, through: guards)
    }

    package func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        switch target {
        case .key(let key): base.invalidate(.key(mapping.toBase(key)), sparing: authors)
        case .all(let selection): mapping.toBase(selection).map { base.invalidate(.all($0), sparing: authors) } ?? false
        }
    }

    package func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key.map(mapping.toBase), observer.adapted { [self] in translate($0, observedKey: key) })
    }

    private func translate(_ event: Event<BaseKey, Value>, observedKey: Key?) -> Event<Key, Value>? {
        guard let baseKey = event.key else { return translate(keyless: event) }
        if let key = observedKey ?? key(for: baseKey, in: event) {
            return event.recast(key: key, outcome: event.outcome)
        }
        // News from another process, or of a disowned write, could be about any key of a one-way mapping.
        let isFromAfar = (event.cause == .change(.invalidated) || event.cause == .failedWrite) && event.authors.isEmpty
        return mapping.fromBase == nil && isFromAfar ? event.recast(key: nil) : nil
    }

    /// The fills beneath ask for their tags by the base's keys.
    private func tagging(_ request: Request, _ keys: @autoclosure () -> some Sequence<(BaseKey, Key)>) -> Request {
        guard let tagger = request.tagger else { return request }
        var request = request
        request.tagger = { [keys = Dictionary(keys()) { $1 }] baseKey, value in
            (baseKey as? BaseKey).flatMap { keys[$0] }.map { tagger($0, value) } ?? []
        }
        return request
    }

    /// A one-way mapping cannot map an event's key back, so it sends its keys along with the write.
    private func signed(_ request: Request, _ keys: @autoclosure () -> some Sequence<(BaseKey, Key)>) -> Request {
        mapping.fromBase == nil ? request.signed(by: self, note: Dictionary(keys()) { $1 }) : request
    }

    private func key(for baseKey: BaseKey, in event: Event<BaseKey, Value>) -> Key? {
        if let fromBase = mapping.fromBase { return fromBase(baseKey) }
        return (event.authors.last { $0.layer == ObjectIdentifier(self) }?.note as? [BaseKey: Key])?[baseKey]
    }

    /// Returns nil for the clearing of another namespace.
    private func translate(keyless event: Event<BaseKey, Value>) -> Event<Key, Value>? {
        var translated: Event<Key, Value> = event.recast(key: nil)
        translated.prefix = nil
        guard let own = mapping.prefix, let cleared = event.prefix, own.removingKeyPrefix(cleared) == nil else {
            return translated
        }
        translated.prefix = cleared.removingKeyPrefix(own)
        return translated.prefix == nil ? nil : translated
    }
}
