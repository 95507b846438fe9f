/// Shows a layer's values as another type. The transforms are also given the key, so a codec can bind a value to it.
package final class MapValuesLayer<Key: Hashable & Sendable, BaseValue: Sendable, Value: Sendable>: KeyPreservingLayer {
    package typealias Decode = @Sendable (BaseValue, Key) throws -> Value
    package typealias Encode = @Sendable (Value, Key) throws -> BaseValue

    package let info: LayerInfo
    package let base: any Layer<Key, BaseValue>

    private let isCheap: Bool
    private let decode: Decode
    private let encode: Encode

    /// - Parameters:
    ///   - isCheap: Whether `decode` is trivial, and so may run in `peek` and on the caller's actor.
    ///   - decode: Nil for a write-only storage, which never calls it.
    ///   - encode: Nil for a read-only storage, which never calls it.
    package init(
        _ base: any Layer<Key, BaseValue>, name: String, isCheap: Bool = false, decode: Decode?, encode: Encode?
    ) {
        info = LayerInfo(name, over: [base.info])
        self.base = base
        self.isCheap = isCheap
        self.decode = decode ?? { _, key in throw StorageError(.unsupported, layer: name, key: key) }
        self.encode = encode ?? { _, key in throw StorageError(.unsupported, layer: name, key: key) }
    }

    // A value that cannot be decoded is not "available at once". The read that follows throws the error.
    package var shortcuts: Shortcuts<Key, Value> {
        guard isCheap, let hit = base.shortcuts.hit else { return Shortcuts() }
        return Shortcuts(hit: { [decode] key in hit(key).flatMap { try? decode($0, key) } })
    }

    package func peek(_ key: Key) -> Entry<Value>? {
        guard isCheap, let entry = base.peek(key) else { return nil }
        return try? entry.holding(decode(entry.value, key))
    }

    package func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await base.read(key, tagging(request)).map { try decoded($0, key) }
    }

    package func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        let found = try await base.read(batch: keys, tagging(request))
        return Dictionary(uniqueKeysWithValues: try found.map { ($0.key, try decoded($0.value, $0.key)) })
    }

    package func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]?
    {
        let encodings = try mutations.map { Mutation(key: $0.key, entry: try encoded($0.entry, $0.key)) }
        guard let stored = try await base.apply(encodings, request) else { return nil }
        return try Swift.zip(mutations, stored).map { given, stored in
            Mutation(key: given.key, entry: try result(stored.entry, ofWriting: given.entry, given.key))
        }
    }

    package func update(
        _ key: Key, _ request: Request, _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        let written = Locked<Entry<Value>?>(nil)
        let stored = try await base.update(key, tagging(request)) { [self] current in
            let shown: Entry<Value>?
            do {
                shown = try current.map { try decoded($0, key) }
            } catch  where request.excuses?(error) == true {
                shown = nil
            }
            let next = try transform(shown)
            _ = written.withLock { [next] in exchange(&$0, with: next) }
            return try encoded(next, key)
        }
        return try result(stored, ofWriting: written.withLock { $0 }, key)
    }

    package func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(
            key,
            observer.adapted { [self] event in
                switch (event.outcome, event.key) {
                case (.entry(let make), let key?):
                    event.recast(key: key, outcome: .entry { try self.decoded(make(), key) })
                case (.absent, _): event.recast(key: event.key, outcome: .absent)
                default: event.recast(key: event.key)
                }
            })
    }

    /// The fills beneath ask for their tags by the base's values. One that does not decode fails the read anyway.
    private func tagging(_ request: Request) -> Request {
        guard let tagger = request.tagger else { return request }
        var request = request
        request.tagger = { [decode] key, value in
            guard let key = key as? Key, let value = value as? BaseValue else { return [] }
            return (try? tagger(key, decode(value, key))) ?? []
        }
        return request
    }

    /// Decodes what was stored only if the backend changed it.
    private func result(_ stored: Entry<BaseValue>?, ofWriting given: Entry<Value>?, _ key: Key) throws -> Entry<Value>?
    {
        guard let stored else { return nil }
        if case .stored = stored.provenance, let given { return stored.holding(given.value) }
        return try decoded(stored, key)
    }

    private func decoded(_ entry: Entry<BaseValue>, _ key: Key) throws -> Entry<Value> {
        do {
            return entry.holding(try decode(entry.value, key))
        } catch {
            throw failure(error) { .undecodable(error, as: Value.self, layer: info.tierName, key: key) }
        }
    }

    private func encoded(_ entry: Entry<Value>?, _ key: Key) throws -> Entry<BaseValue>? {
        do {
            return try entry.map { $0.holding(try encode($0.value, key)) }
        } catch {
            throw failure(error) { .unencodable(error, from: Value.self, layer: info.tierName, key: key) }
        }
    }

    /// A codec's own `StorageError` stands, unless it would pass for a miss. The tier counts the error either way.
    private func failure(_ error: any Error, otherwise wrap: () -> StorageError) -> StorageError {
        info.subtree.first(where: \.children.isEmpty)?.errors.add(1, ordering: .relaxed)
        guard let error = error as? StorageError, error.code != .notFound else { return wrap() }
        return error
    }
}
