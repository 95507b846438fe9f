extension StorageProtocol {
    /// Answers a true miss with `value`. A read that fails still throws.
    ///
    ///     let launches = counts.defaulting(to: 0)
    ///
    /// The default is made up: it is not stored, listed or counted by `contains`. `update` starts from it.
    public func defaulting(to value: Value) -> Storage<Key, Value> {
        Storage(RecoveringLayer(layer, defaultingTo: value))
    }

    /// Answers any failed read but a cancelled one with what `recover` returns. A miss arrives as `.notFound`.
    ///
    ///     let avatars = remote.fallback { _ in .placeholder }
    ///
    /// The value is made up: it is not stored, listed or counted by `contains`. `update` starts from it only on a
    /// true miss, and otherwise throws, so a value that could not be read is never overwritten.
    public func fallback(with recover: @escaping @Sendable (any Error) async throws -> Value) -> Storage<Key, Value> {
        Storage(RecoveringLayer(layer, recover: recover))
    }
}

extension ReadOnlyStorageProtocol {
    /// Answers a true miss with `value`. A read that fails still throws.
    public func defaulting(to value: Value) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(RecoveringLayer(readingLayer, defaultingTo: value))
    }

    /// Answers any failed read but a cancelled one with what `recover` returns. A miss arrives as `.notFound`.
    public func fallback(
        with recover: @escaping @Sendable (any Error) async throws -> Value
    ) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(RecoveringLayer(readingLayer, recover: recover))
    }
}

private final class RecoveringLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let coversFailures: Bool
    private let recover: @Sendable (any Error) async throws -> Value

    init(
        _ base: any Layer<Key, Value>, coversFailures: Bool = true,
        recover: @escaping @Sendable (any Error) async throws -> Value
    ) {
        info = LayerInfo(coversFailures ? "fallback" : "defaulting", over: [base.info], masksRemovals: true)
        self.base = base
        self.coversFailures = coversFailures
        self.recover = recover
    }

    convenience init(_ base: any Layer<Key, Value>, defaultingTo value: Value) {
        self.init(base, coversFailures: false) { _ in value }
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        do {
            if let entry = try await base.read(key, request) { return entry }
        } catch  where coversFailures && !(error is CancellationError || error is NotModified) {
            try Task.checkCancellation()
            var entry = Entry(try await recover(error))
            entry.provenance = .recovered(error)
            return entry
        }
        return try await standIn(forMissing: key)
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        guard !coversFailures else { return try await readEach(keys, request) }
        var found = try await base.read(batch: keys, request)
        for key in keys where found[key] == nil { found[key] = try await standIn(forMissing: key) }
        return found
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await base.update(key, request, startingFrom: { try await standIn(forMissing: key) }, transform)
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key, observer.adapted(\.doubtingAbsence))
    }

    /// A closure that throws the miss back leaves it a miss.
    private func standIn(forMissing key: Key) async throws -> Entry<Value>? {
        do {
            var entry = Entry(try await recover(StorageError(.notFound, layer: info.tierName, key: key)))
            entry.provenance = .defaulted
            return entry
        } catch StorageError.Code.notFound {
            return nil
        }
    }
}
