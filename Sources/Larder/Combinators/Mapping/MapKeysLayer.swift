/// Shows a layer under other keys.
package final class MapKeysLayer: Layer {
    package let info: LayerInfo
    package let shortcuts: Shortcuts

    private let base: AnyLayer
    private let mapping: KeyMapping<AnyKey, AnyKey>

    package init<Key, BaseKey, Value>(_ stack: Stack<BaseKey, Value>, _ typed: KeyMapping<Key, BaseKey>) {
        (base, mapping) = (stack.layer, KeyMapping(boxing: typed))
        var capabilities = base.info.capabilities
        // Without a prefix, this layer's keys can only be found by listing them all and mapping them back.
        if mapping.fromBase == nil || (mapping.prefix == nil && !capabilities.contains(.listing)) {
            capabilities.subtract([.listing, .clearing, .tags])
        }
        // No other mapping is known to keep the keys' order.
        if mapping.prefix == nil { capabilities.remove(.orderedListing) }
        info = LayerInfo(mapping.name, over: [base.info], capabilities: capabilities, pace: base.info.pace)
        let toBase = typed.toBase
        // A one-way mapping must sign its writes, to know their events.
        let (set, update) = typed.fromBase == nil ? (nil, nil) : (stack.setAtOnce, stack.updateAtOnce)
        shortcuts = Shortcuts(
            Shortcuts.Typed<Key, Value>(
                hit: stack.hit.map { hit in { @Sendable in hit(toBase($0)) } },
                set: set.map { set in { @Sendable in set($0, toBase($1)) } },
                update: update.map { update in { @Sendable in try update(toBase($0), $1) } }))
    }

    package func peek(_ key: AnyKey) -> AnyEntry? { base.peek(mapping.toBase(key)) }

    package nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        let baseKeys = keys.map(mapping.toBase)
        let request = tagging(request, zip(baseKeys, keys))
        // A refresh may replace a value, as a write does.
        return await base.read(baseKeys, request.depth == .origin ? signed(request, zip(baseKeys, keys)) : request)
    }

    package func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> {
        try info.require(.listing)
        guard let fromBase = mapping.fromBase, let selection = mapping.toBase(selection) else { return KeyPage([]) }
        return try await base.keys(in: selection).mapPages { $0.compactMap(fromBase) }
    }

    package nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws
        -> [AnyMutation]?
    {
        let mapped = mutations.map { Mutation(key: mapping.toBase($0.key), entry: $0.entry) }
        let stored = try await base.apply(mapped, signed(request, zip(mapped.map(\.key), mutations.map(\.key))))
        return stored.map { zip(mutations, $0).map { Mutation(key: $0.key, entry: $1.entry) } }
    }

    package func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        let baseKey = mapping.toBase(key)
        return try await base.edit(baseKey, tagging(signed(request, [(baseKey, key)]), [(baseKey, key)]), editor)
    }

    package func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        guard let selection = mapping.toBase(selection) else { return try info.require(selection.clearingCapability) }
        try await base.removeAll(in: selection, request)
    }

    package func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws { try await base.tend(mapping.toBase(key), upkeep) }

    package func progressSources(for key: AnyKey) -> [ProgressSource] {
        base.progressSources(for: mapping.toBase(key))
    }

    package func track(_ key: AnyKey, _ detector: ChangeDetector) { base.track(mapping.toBase(key), detector) }

    package func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async {
        await base.claim(mapping.toBase(key), detector, through: guards)
    }

    package func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        switch target {
        case .key(let key): base.dropAtOnce(.key(mapping.toBase(key)), sparing: authors)
        case .all(let selection): mapping.toBase(selection).map { base.dropAtOnce(.all($0), sparing: authors) } ?? false
        }
    }

    package func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        base.observe(key.map(mapping.toBase), observer.adapted { [self] in translate($0, observedKey: key) })
    }

    private func translate(_ event: Event<AnyKey, AnyValue>, observedKey: AnyKey?) -> Event<AnyKey, AnyValue>? {
        guard let baseKey = event.key else { return translate(keyless: event) }
        if let key = observedKey ?? key(for: baseKey, in: event) {
            return event.recast(key: key, outcome: event.outcome)
        }
        // News from another process, or of a disowned write, could be about any key of a one-way mapping.
        let isFromAfar = (event.cause == .change(.invalidated) || event.cause == .uncertain) && event.authors.isEmpty
        return mapping.fromBase == nil && isFromAfar ? event.recast(key: nil) : nil
    }

    /// The fills beneath ask for their tags by the base's keys.
    private func tagging(_ request: Request, _ keys: @autoclosure () -> some Sequence<(AnyKey, AnyKey)>) -> Request {
        guard let tagger = request.tagger else { return request }
        var request = request
        request.tagger = { [keys = Dictionary(keys()) { $1 }] baseKey, value in
            keys[baseKey].map { tagger($0, value) } ?? []
        }
        return request
    }

    /// A one-way mapping cannot map an event's key back, so it sends its keys along with the write.
    private func signed(_ request: Request, _ keys: @autoclosure () -> some Sequence<(AnyKey, AnyKey)>) -> Request {
        mapping.fromBase == nil ? request.signed(by: self, note: Dictionary(keys()) { $1 }) : request
    }

    private func key(for baseKey: AnyKey, in event: Event<AnyKey, AnyValue>) -> AnyKey? {
        if let fromBase = mapping.fromBase { return fromBase(baseKey) }
        return (event.authors.last { $0.layer == ObjectIdentifier(self) }?.note as? [AnyKey: AnyKey])?[baseKey]
    }

    /// Returns nil for the clearing of another namespace.
    private func translate(keyless event: Event<AnyKey, AnyValue>) -> Event<AnyKey, AnyValue>? {
        var translated: Event<AnyKey, AnyValue> = event.recast(key: nil)
        translated.prefix = nil
        guard let own = mapping.prefix, let cleared = event.prefix, own.removingKeyPrefix(cleared) == nil else {
            return translated
        }
        translated.prefix = cleared.removingKeyPrefix(own)
        return translated.prefix == nil ? nil : translated
    }
}
