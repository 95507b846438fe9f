/// Shows a layer's values as another type. The transforms are also given the key, so a codec can bind a value to it.
package final class MapValuesLayer: ForwardingLayer {
    private typealias Conversion = @Sendable (AnyValue, AnyKey) throws -> AnyValue

    package let info: LayerInfo
    package let base: AnyLayer
    package let shortcuts: Shortcuts

    private let isCheap: Bool
    private let valueType: Any.Type
    private let decode: Conversion
    private let encode: Conversion

    /// - Parameters:
    ///   - isCheap: Whether `decode` is trivial, and so may run in `peek` and on the caller's actor.
    ///   - decode: Nil for a write-only storage, which never calls it.
    ///   - encode: Nil for a read-only storage, which never calls it.
    package init<Key: Hashable & Sendable, BaseValue: Sendable, Value: Sendable>(
        _ base: Stack<Key, BaseValue>, name: String, isCheap: Bool = false,
        decode: (@Sendable (BaseValue, Key) throws -> Value)?, encode: (@Sendable (Value, Key) throws -> BaseValue)?
    ) {
        let decode = decode ?? { _, key in throw StorageError(.unsupported, layer: name, key: key) }
        let encode = encode ?? { _, key in throw StorageError(.unsupported, layer: name, key: key) }
        info = LayerInfo(name, over: [base.layer.info], pace: base.layer.info.pace)
        self.base = base.layer
        self.isCheap = isCheap
        self.decode = { AnyValue(try decode($0.as(), $1.as())) }
        self.encode = { AnyValue(try encode($0.as(), $1.as())) }
        valueType = Value.self
        // A value that cannot be decoded is not "available at once". The read that follows throws the error.
        shortcuts =
            if isCheap, let hit = base.hit {
                Shortcuts { (key: Key) -> Value? in hit(key).flatMap { try? decode($0, key) } }
            } else {
                Shortcuts()
            }
    }

    package func peek(_ key: AnyKey) -> AnyEntry? {
        guard isCheap, let entry = base.peek(key) else { return nil }
        return try? entry.holding(decode(entry.value, key))
    }

    package nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        let suitsBase = request.needsValue && request.tagger == nil
        let readings = await suitsBase ? base.read(keys, request) : base.read(keys, forBase(request))
        return keys.map(with: readings) { key, reading in
            guard case .success(let entry?) = reading else { return reading }
            return Result { try decoded(entry, key) }
        }
    }

    package nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws
        -> [AnyMutation]?
    {
        let encodings = try mutations.map { Mutation(key: $0.key, entry: try encoded($0.entry, $0.key)) }
        guard let stored = try await base.apply(encodings, request) else { return nil }
        return try zip(mutations, stored).map { given, stored in
            Mutation(key: given.key, entry: try result(stored.entry, ofWriting: given.entry, given.key))
        }
    }

    package func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        let given = Locked(AnySteps())
        let stored = try await base.edit(key, forBase(request)) { [self] current in
            let shown: AnyEntry?
            do {
                shown = try current.map { try decoded($0, key) }
            } catch  where request.excuses?(error) == true {
                shown = nil
            }
            let steps = try editor(shown)
            _ = given.withLock { exchange(&$0, with: steps) }
            return try steps.map { try encoded($0, key) }
        }
        return Batch(of: try zip(stored, given.withLock { $0 }).map { try result($0, ofWriting: $1, key) })
    }

    package func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        base.observe(
            key,
            observer.adapted { [self] event in
                guard case .entry(let make) = event.outcome else { return event }
                return event.recast(
                    key: event.key,
                    outcome: event.key.map { key in .entry { try self.decoded(make(), key) } } ?? .unknown)
            })
    }

    /// The fills beneath ask for their tags by the base's values. One that does not decode fails the read anyway.
    private func forBase(_ request: Request) -> Request {
        var request = request
        // Only decoding tells whether there is a value.
        request.needsValue = true
        guard let tagger = request.tagger else { return request }
        request.tagger = { [decode] key, value in (try? tagger(key, decode(value, key))) ?? [] }
        return request
    }

    /// Decodes what was stored only if the backend changed it.
    private func result(_ stored: AnyEntry?, ofWriting given: AnyEntry?, _ key: AnyKey) throws -> AnyEntry? {
        guard let stored else { return nil }
        if case .stored = stored.provenance, let given { return stored.holding(given.value) }
        return try decoded(stored, key)
    }

    private func decoded(_ entry: AnyEntry, _ key: AnyKey) throws -> AnyEntry {
        do {
            return entry.holding(try decode(entry.value, key))
        } catch {
            throw failure(error, key) { .undecodable(error, as: valueType, layer: info.tierName, key: key) }
        }
    }

    private func encoded(_ entry: AnyEntry?, _ key: AnyKey) throws -> AnyEntry? {
        do {
            return try entry.map { $0.holding(try encode($0.value, key)) }
        } catch {
            throw failure(error, key) { .unencodable(error, from: valueType, layer: info.tierName, key: key) }
        }
    }

    /// A codec's own `StorageError` stands, unless it would pass for a miss. The tier counts the error either way.
    @inline(never)
    private func failure(_ error: any Error, _ key: AnyKey, otherwise wrap: () -> StorageError) -> StorageError {
        let own = (error as? CodecFailure)?.error(forKey: key, layer: info.tierName) ?? error as? StorageError
        let failure = own.flatMap { $0.code == .notFound ? nil : $0 } ?? wrap()
        info.frontTier.meter.failures.add(failure)
        return failure
    }
}
