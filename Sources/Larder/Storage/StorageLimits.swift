/// The largest key and value that a byte storage accepts. Larger ones are refused with `.limitExceeded`.
public struct StorageLimits: Hashable, Sendable {
    /// The longest key, in bytes of normalized UTF-8.
    public var keySize: Int
    /// The largest value, in bytes.
    public var valueSize: Int

    /// Creates limits. The defaults are 16 KiB for a key and 512 MiB for a value.
    public init(keySize: Int = 16 << 10, valueSize: Int = 512 << 20) {
        self.keySize = keySize
        self.valueSize = valueSize
    }

    /// The bytes under which `key` is stored.
    package func storedBytes(of key: String, layer: String) throws -> [UInt8] {
        let bytes = key.nfcBytes
        guard bytes.count > keySize else { return bytes }
        throw StorageError(
            .limitExceeded, layer: layer, key: key,
            message: """
                the key \(StorageError.quote(key)) has \(bytes.count) bytes, and the limit is \(keySize). \
                Use a shorter key, or raise the limit.
                """)
    }

    package func checkValue(ofSize size: Int, forKey key: String, layer: String) throws {
        guard size > valueSize else { return }
        throw StorageError(
            .limitExceeded, layer: layer, key: key,
            message: """
                the value for \(StorageError.quote(key)) has \(size) bytes, and the limit is \(valueSize). \
                Store less, or raise the limit.
                """)
    }
}
