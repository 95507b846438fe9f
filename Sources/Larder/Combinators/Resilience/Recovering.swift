extension StorageProtocol {
    /// Answers a true miss with `value`. A read that fails still throws.
    ///
    ///     let launches = counts.defaulting(to: 0)
    ///
    /// The default is made up: it is not stored, listed or counted by `contains`. `update` starts from it.
    public func defaulting(to value: Value) -> Storage<Key, Value> {
        Storage(RecoveringLayer(erased, coversFailures: false) { _ in value })
    }

    /// Answers any failed read but a cancelled one with what `recover` returns. A miss arrives as `.notFound`.
    ///
    ///     let avatars = remote.fallback { _ in .placeholder }
    ///
    /// The value is made up: it is not stored, listed or counted by `contains`. `update` starts from it only on a
    /// true miss, and otherwise throws, so a value that could not be read is never overwritten.
    public func fallback(with recover: @escaping @Sendable (any Error) async throws -> Value) -> Storage<Key, Value> {
        Storage(RecoveringLayer(erased, recover: recover))
    }
}

extension ReadOnlyStorageProtocol {
    /// Answers a true miss with `value`. A read that fails still throws.
    public func defaulting(to value: Value) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(RecoveringLayer(erasedReads, coversFailures: false) { _ in value })
    }

    /// Answers any failed read but a cancelled one with what `recover` returns. A miss arrives as `.notFound`.
    public func fallback(
        with recover: @escaping @Sendable (any Error) async throws -> Value
    ) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(RecoveringLayer(erasedReads, recover: recover))
    }
}

private final class RecoveringLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer

    private let coversFailures: Bool
    private let recover: @Sendable (any Error) async throws -> AnyValue

    init<Value: Sendable>(
        _ base: AnyLayer, coversFailures: Bool = true, recover: @escaping @Sendable (any Error) async throws -> Value
    ) {
        info = LayerInfo(coversFailures ? "fallback" : "defaulting", over: [base.info], masksRemovals: true)
        self.base = base
        self.coversFailures = coversFailures
        self.recover = { AnyValue(try await recover($0)) }
    }

    /// An update's shortcut only changes an entry that is there.
    var shortcuts: Shortcuts { base.shortcuts }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        var request = request
        if coversFailures { request.stopsAtFailure = false }
        var readings = await base.read(keys, request)
        let lacking = readings.positions { (try? $0.get()) == nil }
        readings[lacking] = await lacking.each(stopsAtFailure: false) { [self, readings] position in
            guard let error = readings[position].failure else { return try await standIn(forMissing: keys[position]) }
            guard coversFailures, !(error is CancellationError || error is NotModified) else { throw error }
            try Task.checkCancellation()
            var entry = Entry(try await recover(error))
            entry.provenance = .recovered(error)
            return entry
        }
        return readings
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await base.edit(key, request, startingFrom: { try await standIn(forMissing: key) }, editor)
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        base.observe(key, observer.adapted(\.withoutAbsence))
    }

    /// A closure that throws the miss back leaves it a miss.
    private func standIn(forMissing key: AnyKey) async throws -> AnyEntry? {
        do {
            var entry = Entry(try await recover(StorageError(.notFound, layer: info.tierName, key: key)))
            entry.provenance = .defaulted
            return entry
        } catch StorageError.Code.notFound {
            return nil
        }
    }
}
