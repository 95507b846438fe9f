#if !canImport(Network) && !RedisTLS
import Larder

/// Stands where TLS would, in a build without it.
enum TLSStream {
    private static let refusal = StorageError(
        .unsupported, layer: "redis",
        message: """
            a rediss:// URL needs TLS, which this build leaves out. Install libssl's headers, and add \
            traits: ["RedisTLS"] to the dependency on Larder in Package.swift.
            """)

    static func requireSupport() throws { throw refusal }

    static func connect(to _: Address, options _: RedisStorage.ConnectionOptions, alarm _: Alarm) throws
        -> any ByteStream
    {
        throw refusal
    }
}
#endif
