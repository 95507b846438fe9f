import Foundation
import Larder

/// Keeps bytes in Redis or Valkey, and keeps the tiers in front of it coherent on every node.
///
///     let redis = try RedisStorage(url: url, namespace: "shop")
///     let products = MemoryStorage<String, Product>()
///         .combined(with: redis.mapJSONObject(Product.self))
///         .backed(by: database)
///
/// It works with a single server and with a cluster, of Redis 6 or later. `update` is atomic across nodes. Create one
/// for a namespace and share it: it holds a connection and a thread for each primary, until it is released.
public struct RedisStorage: StorageWrapper {
    private let storage: Storage<String, Data>

    /// Creates a storage, and starts to connect. A server that cannot be reached fails the operations, not this call.
    ///
    /// - Parameters:
    ///   - url: `redis://[[user]:password@]host[:port][/database]`, or `rediss://` for TLS. For a cluster, any node.
    ///   - namespace: Sets this storage's keys apart from all others on the server.
    ///   - watching: Whether changes by other nodes reach observers, and drop the copies in front.
    ///   - loadLease: If given, one node at a time loads a missing key, and the others wait this long for it at most
    ///     before one of them takes over. Choose a time longer than a load takes.
    ///   - atomicBatches: Whether a batch lands whole or not at all. Only a single server can do that; a cluster
    ///     refuses such a batch.
    ///   - limits: The largest key and value.
    ///   - connectionOptions: How it reaches the server.
    /// - Throws: `.invalidArgument` for a URL or an option that can never work, and `.unsupported` for `rediss://`
    ///   on Linux without the package trait `RedisTLS`.
    public init(
        url: URL, namespace: String, watching: Bool = true, loadLease: Duration? = nil, atomicBatches: Bool = false,
        limits: StorageLimits = StorageLimits(), connectionOptions: ConnectionOptions = ConnectionOptions()
    ) throws {
        let client = try RedisClient(url: url, options: connectionOptions, valueSize: limits.valueSize)
        try self.init(
            transport: client, namespace: namespace, watching: watching, loadLease: loadLease,
            atomicBatches: atomicBatches, limits: limits)
        client.start()
    }

    /// Creates a storage over a client of your own. The other parameters are those of
    /// ``init(url:namespace:watching:loadLease:atomicBatches:limits:connectionOptions:)``.
    public init(
        transport: some RedisTransport, namespace: String, watching: Bool = true, loadLease: Duration? = nil,
        atomicBatches: Bool = false, limits: StorageLimits = StorageLimits()
    ) throws {
        let options = RedisOptions(
            watching: watching, loadLease: loadLease, atomicBatches: atomicBatches, limits: limits)
        let backend = try RedisBackend(transport: transport, namespace: namespace, options: options)
        if watching { backend.startWatching() }
        if backend.options.loadLease != nil { backend.context.info.leasesLoads = true }
        storage = Storage(backend: backend)
    }

    /// This storage with its type erased.
    public func asStorage() -> Storage<String, Data> { storage }
}
