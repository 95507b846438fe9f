import Larder
import LarderTesting
import TestTraits
import Testing

@Suite(.throttled)
struct MemoryLawTests {
    private static let storages: [String: @Sendable () -> Storage<String, Int>] = [
        "unbounded": { MemoryStorage().asStorage() },
        "count limit": { MemoryStorage(countLimit: 3).asStorage() },
        "cost limit": { MemoryStorage(costLimit: 9) { $0 }.asStorage() },
        "namespaced": { MemoryStorage().namespaced("n") },
        "evicting front": { MemoryStorage(countLimit: 1).combined(with: MemoryStorage<String, Int>()) },
        "NSCache": { NSCacheStorage().asStorage() },
        "NSCache, namespaced": { NSCacheStorage().namespaced("n") },
        "NSCache as a front": { NSCacheStorage(costLimit: 3) { $0 }.combined(with: MemoryStorage<String, Int>()) },
    ]

    @Test("Every memory storage keeps the storage laws", arguments: storages.keys.sorted())
    func laws(name: String) async throws {
        let make = try #require(Self.storages[name])
        try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3], makeStorage: make)
    }
}
