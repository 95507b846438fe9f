/// The half of a ``Storage`` that reads.
///
///     let atlas = ReadOnlyStorage<String, City> { name in try await api.city(named: name) }
public struct ReadOnlyStorage<Key: Hashable & Sendable, Value: Sendable>: ReadOnlyStorageProtocol,
    CustomStringConvertible
{
    @usableFromInline let stack: Stack<Key, Value>

    @inlinable
    init(stack: Stack<Key, Value>) { self.stack = stack }

    package init(_ layer: AnyLayer) { stack = Stack(layer) }

    /// Creates a storage from a loader.
    ///
    /// - Parameters:
    ///   - name: How the storage appears in errors, statistics and descriptions.
    ///   - retrieve: Returns nil for a miss. A throw means "could not find out".
    @inlinable
    public init(name: String = "origin", retrieve: @escaping @Sendable (Key) async throws -> Value?) {
        let backend = ClosureBackend(context: BackendContext(name: name, isOrigin: true), retrieve: retrieve)
        self = Storage(backend: backend, read: backend.directRead).asReadOnlyStorage()
    }

    /// Returns the value for `key`, or throws `.notFound`. A hit in memory does not suspend.
    @inlinable
    public nonisolated(nonsending) func retrieve(forKey key: Key) async throws -> Value {
        if let value = stack.hit?(key) { return value }
        return try stack.value(of: await stack.entry(forKey: AnyKey(key)), forKey: key)
    }

    /// Returns this storage.
    @inlinable
    public func asReadOnlyStorage() -> ReadOnlyStorage<Key, Value> { self }

    /// The layers, as a tree.
    public var description: String { stack.description }
}
