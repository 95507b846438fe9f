/// The half of a ``Storage`` that writes.
public struct WriteOnlyStorage<Key: Hashable & Sendable, Value: Sendable>: WriteOnlyStorageProtocol,
    CustomStringConvertible
{
    @usableFromInline let stack: Stack<Key, Value>

    @inlinable
    init(stack: Stack<Key, Value>) { self.stack = stack }

    package init(_ layer: AnyLayer) { stack = Stack(layer) }

    /// Creates a storage from its two operations.
    ///
    /// - Parameters:
    ///   - name: How the storage appears in errors, statistics and descriptions.
    ///   - set: Stores a value.
    ///   - remove: Removes a value, if there is one.
    public init(
        name: String = "custom",
        set: @escaping @Sendable (Value, Key) async throws -> Void,
        remove: @escaping @Sendable (Key) async throws -> Void
    ) {
        self.init(
            BackendLayer(ClosureBackend(context: BackendContext(name: name, isOrigin: true), set: set, remove: remove)))
    }

    /// Stores `value`, replacing any entry for `key` with its deadline and tags.
    @inlinable
    public nonisolated(nonsending) func set(_ value: Value, forKey key: Key) async throws {
        if let set = stack.setAtOnce { return set(value, key) }
        try await stack.store(AnyValue(value), forKey: AnyKey(key))
    }

    /// Removes the value for `key`, if there is one.
    public nonisolated(nonsending) func remove(forKey key: Key) async throws {
        try await stack.write([Mutation(key: key, entry: nil)])
    }

    /// Returns this storage.
    @inlinable
    public func asWriteOnlyStorage() -> WriteOnlyStorage<Key, Value> { self }

    /// The layers, as a tree.
    public var description: String { stack.description }
}
