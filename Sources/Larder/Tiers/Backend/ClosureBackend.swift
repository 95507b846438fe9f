/// The backend behind every custom storage that has only retrieve, set and remove.
@usableFromInline
struct ClosureBackend<Key: Hashable & Sendable, Value: Sendable>: StorageBackend, SplittingBackend {
    @usableFromInline let context: BackendContext<Key, Value>
    @usableFromInline let retrieve: @Sendable (Key) async throws -> Value?
    private let set: @Sendable (Value, Key) async throws -> Void
    private let remove: @Sendable (Key) async throws -> Void

    /// The storage types only offer the operations that they were given closures for.
    @usableFromInline
    init(
        context: BackendContext<Key, Value>, retrieve: @escaping @Sendable (Key) async throws -> Value? = { _ in nil },
        set: @escaping @Sendable (Value, Key) async throws -> Void = { _, _ in },
        remove: @escaping @Sendable (Key) async throws -> Void = { _ in }
    ) {
        (self.context, self.retrieve, self.set, self.remove) = (context, retrieve, set, remove)
    }

    var batchLimit: Int { 1 }

    /// It calls the closure directly, which spares every load a call of `read`.
    @inlinable
    var directRead: BoxedRead {
        let retrieve = retrieve
        @Sendable nonisolated(nonsending) func read(_ key: AnyKey, _: ReadOptions) async throws -> AnyEntry? {
            do {
                return try await retrieve(key.as()).map { Entry(AnyValue($0), notes: EntryNotes()) }
            } catch StorageError.Code.notFound {
                return nil
            }
        }
        return read
    }

    @usableFromInline
    nonisolated(nonsending) func read(_ key: Key, options: ReadOptions) async throws -> Entry<Value>? {
        try await directRead(AnyKey(key), options)?.map { $0.as() }
    }

    @usableFromInline
    func write(_ mutation: Mutation<Key, Value>, if condition: WriteCondition) async throws -> Entry<Value>? {
        if let entry = mutation.entry {
            try await set(entry.value, mutation.key)
        } else {
            do { try await remove(mutation.key) } catch StorageError.Code.notFound {}
        }
        return nil
    }
}
