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
    ///   - options: What the storage does.
    ///   - connectionOptions: How it reaches the server.
    /// - Throws: `.invalidArgument` for a URL or an option that can never work, and `.unsupported` for `rediss://`
    ///   on Linux without the package trait `RedisTLS`.
    public init(
        url: URL, namespace: String, options: Options = Options(),
        connectionOptions: ConnectionOptions = ConnectionOptions()
    ) throws {
        let client = try RedisClient(url: url, options: connectionOptions, valueSize: options.limits.valueSize)
        try self.init(connection: client, namespace: namespace, options: options)
        client.start()
    }

    /// Creates a storage over a client of your own.
    public init(connection: some RedisConnection, namespace: String, options: Options = Options()) throws {
        let backend = try RedisBackend(connection: connection, namespace: namespace, options: options)
        if options.watching { backend.startWatching() }
        storage = Storage(byteBackend: backend)
    }

    /// This storage with its type erased.
    public func asStorage() -> Storage<String, Data> { storage }
}
