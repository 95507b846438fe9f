/// Something that values can be read from. Conforming gives a type every read operation and combinator.
public protocol ReadOnlyStorageProtocol<Key, Value>: Sendable {
    /// What values are found by.
    associatedtype Key: Hashable & Sendable
    /// What is stored.
    associatedtype Value: Sendable

    /// Returns the value for `key`, or throws a ``StorageError`` with the code `.notFound` if there is none.
    nonisolated(nonsending) func retrieve(forKey key: Key) async throws -> Value

    /// This storage with its type erased, offering only reads.
    func asReadOnlyStorage() -> ReadOnlyStorage<Key, Value>
}

/// Something that values can be written to. Conforming gives a type every write operation and combinator.
public protocol WriteOnlyStorageProtocol<Key, Value>: Sendable {
    /// What values are found by.
    associatedtype Key: Hashable & Sendable
    /// What is stored.
    associatedtype Value: Sendable

    /// Stores `value`, replacing any entry for `key` with its deadline and tags.
    nonisolated(nonsending) func set(_ value: Value, forKey key: Key) async throws

    /// Removes the value for `key`, if there is one.
    nonisolated(nonsending) func remove(forKey key: Key) async throws

    /// This storage with its type erased, offering only writes.
    func asWriteOnlyStorage() -> WriteOnlyStorage<Key, Value>
}

/// Something that values can be read from and written to. Implement retrieve, set and remove to get all the rest.
///
/// - Important: Larder can only order and observe the writes that pass through it, and a direct call of your own `set`
///   does not. So hand out ``asStorage()``. For a struct, call that once and keep the result: it holds the observers
///   and shared loads.
public protocol StorageProtocol<Key, Value>: ReadOnlyStorageProtocol, WriteOnlyStorageProtocol {
    /// This storage with its type erased.
    func asStorage() -> Storage<Key, Value>
}

/// A storage that is a face over a ``Storage``, as all of Larder's own are. Implement only ``asStorage()``.
public protocol StorageWrapper<Key, Value>: StorageProtocol, CustomStringConvertible {
    /// What values are found by. It is restated here so that it is inferred from ``asStorage()``.
    associatedtype Key
    /// What is stored.
    associatedtype Value

    /// The storage that every operation goes to.
    func asStorage() -> Storage<Key, Value>
}

extension ReadOnlyStorageProtocol {
    /// Wraps ``retrieve(forKey:)``.
    public func asReadOnlyStorage() -> ReadOnlyStorage<Key, Value> {
        let context: BackendContext<Key, Value> = CustomStorages.context(for: self, isOrigin: true)
        let backend = ClosureBackend(context: context, retrieve: { try await retrieve(forKey: $0) })
        return ReadOnlyStorage(BackendLayer(backend, read: backend.directRead))
    }

    package var erasedReads: AnyLayer { asReadOnlyStorage().stack.layer }
    package var readingLayer: any Layer<Key, Value> { asReadOnlyStorage().stack.typedLayer }
}

extension WriteOnlyStorageProtocol {
    /// Wraps ``set(_:forKey:)`` and ``remove(forKey:)``.
    public func asWriteOnlyStorage() -> WriteOnlyStorage<Key, Value> {
        let backend = ClosureBackend<Key, Value>(
            context: CustomStorages.context(for: self, isOrigin: true),
            set: { try await set($0, forKey: $1) }, remove: { try await remove(forKey: $0) })
        return WriteOnlyStorage(BackendLayer(backend))
    }

    package var erasedWrites: AnyLayer { asWriteOnlyStorage().stack.layer }
    package var writingLayer: any Layer<Key, Value> { asWriteOnlyStorage().stack.typedLayer }
}

extension StorageProtocol {
    /// Wraps retrieve, set and remove, adding atomic updates and observation.
    public func asStorage() -> Storage<Key, Value> {
        let backend = ClosureBackend<Key, Value>(
            context: CustomStorages.context(for: self), retrieve: { try await retrieve(forKey: $0) },
            set: { try await set($0, forKey: $1) }, remove: { try await remove(forKey: $0) })
        let layer = CustomStorages.queueingUpdates(of: self, BackendLayer(backend, read: backend.directRead))
        return Storage(layer, loads: backend.context.tier.loads)
    }

    /// The reads of ``asStorage()``.
    @inlinable
    public func asReadOnlyStorage() -> ReadOnlyStorage<Key, Value> { ReadOnlyStorage(stack: asStorage().stack) }

    /// The writes of ``asStorage()``.
    @inlinable
    public func asWriteOnlyStorage() -> WriteOnlyStorage<Key, Value> { WriteOnlyStorage(stack: asStorage().stack) }

    package var erased: AnyLayer { asStorage().stack.layer }
    package var layer: any Layer<Key, Value> { asStorage().stack.typedLayer }
}

extension StorageWrapper {
    /// Turns a missing implementation into a compile error, where the inherited default would recurse for ever.
    @available(*, unavailable, message: "A StorageWrapper must implement asStorage().")
    public func asStorage() -> Storage<Key, Value> { fatalError() }

    /// The layers, as a tree.
    public var description: String { asStorage().stack.description }

    /// Returns the value for `key`, or throws `.notFound`. A hit in memory does not suspend.
    @inlinable
    public nonisolated(nonsending) func retrieve(forKey key: Key) async throws -> Value {
        try await asReadOnlyStorage().retrieve(forKey: key)
    }

    /// Stores `value`, replacing any entry for `key` with its deadline and tags.
    @inlinable
    public nonisolated(nonsending) func set(_ value: Value, forKey key: Key) async throws {
        try await asWriteOnlyStorage().set(value, forKey: key)
    }

    /// Removes the value for `key`, if there is one.
    public nonisolated(nonsending) func remove(forKey key: Key) async throws {
        try await asWriteOnlyStorage().remove(forKey: key)
    }
}
