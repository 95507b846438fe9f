extension StorageProtocol {
    /// Treats values that are `.undecodable` or `.corrupt` as misses, for a cache that can load them again.
    ///
    ///     let cities = disk.mapJSONObject(City.self).treatingUndecodableAsMissing().backed(by: api)
    ///
    /// Put it right after the codecs of one tier. A fill or an update then replaces such a value, so do not use it for
    /// data that has no other copy. Each one that is met goes to `onBackgroundFailure`, and its key is listed until it
    /// is replaced. Every other failure still throws.
    public func treatingUndecodableAsMissing() -> Storage<Key, Value> { Storage(ExcusingLayer(layer)) }
}

extension ReadOnlyStorageProtocol {
    /// Treats values that are `.undecodable` or `.corrupt` as misses, and reports them to `onBackgroundFailure`.
    public func treatingUndecodableAsMissing() -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(ExcusingLayer(readingLayer))
    }
}

private final class ExcusingLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    init(_ base: any Layer<Key, Value>) {
        info = LayerInfo("treatingUndecodableAsMissing", over: [base.info])
        self.base = base
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        do {
            return try await base.read(key, request)
        } catch  where excuses(error) {
            return try await reload(key, request)
        }
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        do {
            return try await base.read(batch: keys, request)
        } catch StorageError.Code.undecodable, StorageError.Code.corrupt {
            return try await readEach(keys, request)
        }
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await base.apply(mutations, request.signed(by: self))
    }

    /// The layer that meets the bad value does the excusing, so that replacing it stays one atomic step.
    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        var request = request.signed(by: self)
        if hasCopies {
            // A bad copy must not pass for a missing value, when the origin has one to start from.
            do {
                return try await base.update(key, request, transform)
            } catch  where excuses(error) {
                _ = try await reload(key, request)
            }
        }
        request.excuses = { [self] in excuses($0) }
        return try await base.update(key, request, transform)
    }

    /// A value that was written by another route may not decode, so whoever needs it has to read it.
    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(
            key,
            observer.adapted { [self] event in
                guard case .entry = event.outcome, !event.isAuthored(by: self) else { return event }
                return event.recast(key: event.key)
            })
    }

    /// Whether the bad value may be a copy that was made beneath this layer.
    private var hasCopies: Bool { info.subtree.contains { $0.children.count > 1 } }

    /// Replaces a bad copy, which would otherwise answer every later read.
    private func reload(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        guard hasCopies, request.depth < .origin else { return nil }
        var request = request
        request.depth = .origin
        do {
            return try await base.read(key, request)
        } catch StorageError.Code.undecodable, StorageError.Code.corrupt {
            return nil
        }
    }

    private func excuses(_ error: any Error) -> Bool {
        guard StorageError.Code.undecodable ~= error || StorageError.Code.corrupt ~= error else { return false }
        info.report(error)
        return true
    }
}
