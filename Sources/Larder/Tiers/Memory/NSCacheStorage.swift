import Foundation

/// Keeps values in an `NSCache`, whatever the types of the keys and values.
///
///     let thumbnails = NSCacheStorage<URL, Data>(costLimit: 50_000_000) { $0.count }
///
/// `NSCache` decides what to evict and when, so any entry may vanish at any time and its limits are not strict.
/// Deadlines, tags, listing and clearing work; batches are not atomic. Prefer ``MemoryStorage`` unless you want the
/// system's own eviction.
public struct NSCacheStorage<Key: Hashable & Sendable, Value: Sendable>: StorageWrapper {
    private let storage: Storage<Key, Value>

    /// Creates a storage without a limit, from which only the system evicts.
    public init() { storage = Storage(backend: NSCacheBackend()) }

    /// Creates a storage that asks `NSCache` to hold up to `countLimit` entries. With zero or less it holds none.
    public init(countLimit: Int) {
        storage = Storage(backend: NSCacheBackend(countLimit: countLimit))
    }

    /// Creates a storage that asks `NSCache` to keep the total cost within `costLimit`.
    ///
    /// - Parameters:
    ///   - costLimit: The limit, in any unit. With zero or less, the storage holds nothing.
    ///   - cost: Called for each value that is written. A negative cost counts as zero.
    public init(costLimit: Int, cost: @escaping @Sendable (Value) -> Int) {
        storage = Storage(backend: NSCacheBackend(costLimit: costLimit, cost: cost))
    }

    /// This storage with its type erased.
    public func asStorage() -> Storage<Key, Value> { storage }
}
