extension ReadOnlyStorage {
    /// Creates a storage from a loader that answers many keys in one call.
    ///
    ///     let database = ReadOnlyStorage<Int, Product>.batched(upTo: 500) { ids in try await db.products(ids) }
    ///
    /// A batch read reaches `retrieve` whole. Single reads that arrive while it is busy wait, and then go together.
    ///
    /// - Parameters:
    ///   - limit: The most keys in one call. A larger batch is sent in parts, one after another.
    ///   - name: How the storage appears in errors, statistics and descriptions.
    ///   - retrieve: Gets distinct keys, and returns the values that exist. A throw fails every key of that call.
    public static func batched(
        upTo limit: Int, name: String = "origin", retrieve: @escaping @Sendable ([Key]) async throws -> [Key: Value]
    ) -> ReadOnlyStorage<Key, Value> {
        let context = BackendContext<Key, Value>(name: name, isOrigin: true)
        return ReadOnlyStorage(BackendLayer(BatchedOrigin(context: context, limit: max(limit, 1), retrieve: retrieve)))
    }
}

private final class BatchedOrigin<Key: Hashable & Sendable, Value: Sendable>: SplittingBackend {
    let context: BackendContext<Key, Value>
    let batchLimit: Int

    private let retrieve: @Sendable ([Key]) async throws -> [Key: Value]
    private let singles: Gathering<SingleKey, Key, Entry<Value>?>
    /// Held by the call that makes the origin busy. A loader that waits for another load gives it up meanwhile.
    private let turn = Slots(1)

    init(
        context: BackendContext<Key, Value>, limit: Int,
        retrieve: @escaping @Sendable ([Key]) async throws -> [Key: Value]
    ) {
        self.context = context
        self.retrieve = retrieve
        batchLimit = limit
        singles = Gathering(upTo: limit)
    }

    func read(_ key: Key, options _: ReadOptions) async throws -> Entry<Value>? {
        try await singles.run(key, in: SingleKey()) {
            try await turn.run($0)
        } work: { [self] members in
            let keys = members.map(\.item)
            return await keys.readings { try await entries(Outside.ordered(Set(keys))) }.map(Optional.some)
        }
    }

    /// A batch gains nothing by waiting.
    func read(batch keys: [Key], options _: ReadOptions) async throws -> [Key: Entry<Value>] {
        try await turn.isFree ? turn.run { try await entries(keys) } : entries(keys)
    }

    func write(_ mutation: Mutation<Key, Value>, if _: WriteCondition) throws -> Entry<Value>? {
        throw StorageError(.unsupported, layer: context.name, key: mutation.key)
    }

    private func entries(_ keys: [Key]) async throws -> [Key: Entry<Value>] {
        try await retrieve(keys).mapValues { Entry($0) }
    }
}
