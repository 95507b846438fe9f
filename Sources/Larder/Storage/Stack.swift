/// What the three storage types wrap: a layer, with its types and its shortcuts.
///
/// A hit stays in the caller's inlined code. Everything here that is asynchronous leaves the caller's actor, which is
/// what keeps I/O and decoding off the main actor.
@usableFromInline
package final class Stack<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// Its keys and values are boxed, and have this stack's types.
    package let layer: AnyLayer
    @usableFromInline let hit: Shortcuts.Typed<Key, Value>.Hit?
    @usableFromInline let setAtOnce: Shortcuts.Typed<Key, Value>.Set?
    @usableFromInline let updateAtOnce: Shortcuts.Typed<Key, Value>.Update?

    /// How `retrieve(forKey:orLoad:)` reads.
    private let overlay: Overlay
    /// The top layer, if it must also run around that.
    private let interceptor: InterceptingLayer?
    /// All calls of `prefetch` share it.
    let prefetchLimit = LoadLimit(Prefetch.width)

    /// Stacks that are given the same `loads` share those of `retrieve(forKey:orLoad:)`.
    init(_ layer: AnyLayer, loads: SharedLoads = SharedLoads()) {
        self.layer = layer
        interceptor = layer as? InterceptingLayer
        overlay = Overlay(interceptor?.core ?? layer, loads: loads)
        let shortcuts = layer.shortcuts.typed(Key.self, Value.self)
        (hit, setAtOnce, updateAtOnce) = (shortcuts.hit, shortcuts.set, shortcuts.update)
    }

    var description: String { layer.info.tree.joined(separator: "\n") }

    /// The layer with its own types, for code that is not on a hot path.
    var typedLayer: any Layer<Key, Value> { BridgeLayer<Key, Value, AnyKey, AnyValue>(unboxing: layer) }

    // MARK: Reading

    @usableFromInline
    func entry(forKey key: AnyKey) async throws -> AnyEntry? { try await read(Batch(key))[0].get() }

    @usableFromInline
    func entry(forKey key: AnyKey, orLoad load: @escaping BoxedLoad) async throws -> AnyEntry? {
        try await read(Batch(key), orLoadFrom: .loader(load))[0].get()
    }

    func refresh(_ key: AnyKey) async throws -> AnyEntry? { try await read(Batch(key), depth: .origin)[0].get() }

    /// The value of an entry that must exist.
    @inlinable
    func value(of entry: AnyEntry?, forKey key: Key) throws -> Value {
        guard let entry else { throw notFound(key) }
        return entry.value.as()
    }

    func values(forKeys keys: some Sequence<Key>, orLoadFrom source: Source? = nil) async throws -> [Key: Value] {
        let keys = Outside.ordered(Set(keys))
        var values = [Key: Value](minimumCapacity: keys.count)
        var missed = Batch<AnyKey>()
        for key in keys {
            if let value = hit?(key) { values[key] = value } else { missed.append(AnyKey(key)) }
        }
        guard !missed.isEmpty else { return values }
        for (key, reading) in zip(missed, await read(missed, orLoadFrom: source)) {
            if let entry = try reading.get() { values.updateValue(entry.value.as(), forKey: key.as()) }
        }
        return values
    }

    /// A caller's read, which also counts as a use of the entries that it finds.
    @inline(__always)
    private nonisolated(nonsending) func read(
        _ keys: Batch<AnyKey>, orLoadFrom source: Source? = nil, depth: Request.Depth = .nearestCopy
    ) async -> Readings {
        var request = Request()
        (request.depth, request.stopsAtFailure) = (depth, true)
        let readings: Readings
        if let source, let interceptor {
            readings = await interceptor.read(keys) { [overlay, request] in
                await overlay.read(keys, request, from: source)
            }
        } else if let source {
            readings = await overlay.read(keys, request, from: source)
        } else {
            readings = await layer.read(keys, request)
        }
        guard readings.contains(where: \.needsFollowUp) else { return readings }
        if Task.isCancelled { await layer.info.awaitReturnOfLeases() }
        for position in readings.positions(where: { $0.entry?.metadata.slidingLifetime != nil }) {
            guard readings[position].entry?.metadata.renewed(at: layer.info.now) != nil else { continue }
            do { try await layer.tend(keys[position], .renew) } catch { layer.info.report(error) }
        }
        return readings
    }

    func followProgress(of key: AnyKey) -> ProgressFollower {
        let own = ProgressSource(loads: overlay.loads, key: key) { [layer] in layer.isAtHand(key) }
        return ProgressFollower([own] + layer.progressSources(for: key))
    }

    // MARK: Writing

    @usableFromInline
    func store(_ value: AnyValue, forKey key: AnyKey) async throws {
        _ = try await layer.apply([Mutation(key: key, entry: Entry(value, notes: EntryNotes()))], Request())
    }

    func write(_ mutations: [Mutation<Key, Value>]) async throws {
        guard !mutations.isEmpty else { return }
        _ = try await layer.apply(mutations.map { $0.map(AnyKey.init, AnyValue.init) }, Request())
    }

    @usableFromInline
    func update(
        _ key: Key, startingFrom initial: Value?, _ change: @escaping @Sendable (inout Value) throws -> Void
    ) async throws -> Value {
        let updated = try await modify(key) { [self] value in
            guard var changed = value ?? initial else { throw notFound(key) }
            try change(&changed)
            value = changed
        }
        guard let updated else { throw notFound(key) }
        return updated
    }

    /// An entry that was there keeps its metadata. One that stays absent is not written.
    func modify(_ key: Key, _ change: @escaping @Sendable (inout Value?) throws -> Void) async throws -> Value? {
        var request = Request()
        request.route = ObjectIdentifier(self)
        let stored = try await layer.edit(AnyKey(key), request) { current in
            var value = current.map { $0.value.as(Value.self) }
            try change(&value)
            guard let value = value.map(AnyValue.init) else { return current == nil ? Steps() : Steps(nil) }
            return Steps(current?.holding(value) ?? Entry(value))
        }
        return stored.last.flatMap { $0.map { $0.value.as(Value.self) } }
    }

    @usableFromInline
    func notFound(_ key: Key) -> StorageError {
        StorageError(.notFound, layer: layer.info.tierName, key: key)
    }
}

extension Reading<AnyValue> {
    /// Whether it has failed, perhaps by a cancellation, or has a deadline that the read moves.
    fileprivate var needsFollowUp: Bool {
        if case .success(let entry) = self { entry?.metadata.slidingLifetime != nil } else { true }
    }
}
