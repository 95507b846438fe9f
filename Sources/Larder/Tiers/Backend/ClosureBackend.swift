/// The backend behind every custom storage that has only retrieve, set and remove.
struct ClosureBackend<Key: Hashable & Sendable, Value: Sendable>: SplittingBackend {
    let context: BackendContext<Key, Value>
    let batchLimit = 1
    // The storage types only offer the operations that they were given closures for.
    var retrieve: @Sendable (Key) async throws -> Value? = { _ in nil }
    var set: @Sendable (Value, Key) async throws -> Void = { _, _ in }
    var remove: @Sendable (Key) async throws -> Void = { _ in }

    func read(_ key: Key, options: ReadOptions) async throws -> Entry<Value>? {
        do {
            return try await retrieve(key).map { Entry($0) }
        } catch StorageError.Code.notFound {
            return nil
        }
    }

    func write(_ mutation: Mutation<Key, Value>, if condition: WriteCondition) async throws -> Entry<Value>? {
        if let entry = mutation.entry {
            try await set(entry.value, mutation.key)
        } else {
            do { try await remove(mutation.key) } catch StorageError.Code.notFound {}
        }
        return nil
    }
}
