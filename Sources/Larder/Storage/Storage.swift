/// Values of one type under keys of another, wherever they are kept.
///
///     let cities: Storage<String, City> = MemoryStorage(countLimit: 1_000)
///         .combined(with: DiskStorage.folder("cities", in: .cachesDirectory).mapJSONObject(City.self))
///
/// Every combinator returns this type, or one of its halves. Copies refer to the same storage, and can be used from
/// any task. Printing one shows its layers as a tree.
public struct Storage<Key: Hashable & Sendable, Value: Sendable>: StorageWrapper {
    @usableFromInline let stack: Stack<Key, Value>

    init(stack: Stack<Key, Value>) { self.stack = stack }

    /// The layer's keys and values must have this storage's types.
    package init(_ layer: AnyLayer, loads: SharedLoads = SharedLoads()) {
        stack = Stack(layer, loads: loads)
    }

    package init(boxing layer: any Layer<Key, Value>, loads: SharedLoads = SharedLoads()) {
        self.init(BridgeLayer(boxing: layer), loads: loads)
    }

    /// Creates a storage over a backend of your own.
    @inlinable
    public init(backend: some StorageBackend<Key, Value>) { self.init(backend: backend, read: backend.boxedRead) }

    @usableFromInline
    init(backend: some StorageBackend<Key, Value>, read: @escaping BoxedRead) {
        stack = Stack(BackendLayer(backend, read: read), loads: backend.context.tier.loads)
    }

    /// Creates a storage from its three operations. Larder adds atomic updates and observation within this process.
    ///
    /// - Parameters:
    ///   - name: How the storage appears in errors, statistics and descriptions.
    ///   - retrieve: Returns nil for a miss. A throw means "could not find out".
    ///   - set: Stores a value. It must not write its own key through this storage.
    ///   - remove: Removes a value, if there is one.
    @inlinable
    public init(
        name: String = "custom",
        retrieve: @escaping @Sendable (Key) async throws -> Value?,
        set: @escaping @Sendable (Value, Key) async throws -> Void,
        remove: @escaping @Sendable (Key) async throws -> Void
    ) {
        let backend = ClosureBackend(context: BackendContext(name: name), retrieve: retrieve, set: set, remove: remove)
        self.init(backend: backend, read: backend.directRead)
    }

    /// Returns this storage.
    @inlinable
    public func asStorage() -> Storage<Key, Value> { self }
}
