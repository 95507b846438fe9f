import Foundation
import Larder
import LarderTesting

/// Workloads that show how a tier with a size limit chooses what to evict.
package enum EvictionChecks {
    /// All of one length, so that entries of equal values have equal sizes.
    package static func key(_ number: Int) -> String { "key-\(10_000 + number)" }

    package static let value: Data = Data(count: 100)

    /// Popular keys, mixed with a loop and with keys that come only once.
    package static func mixedRequests(count: Int) -> [String] {
        var random = SeededGenerator(seed: 4)
        return (0..<count).map { index in
            switch index % 4 {
            case 0: key(1_000 + index / 4 % 60)
            case 1: key(2_000 + index)
            default: key(Int(pow(100, Double.random(in: 0..<1, using: &random))))
            }
        }
    }

    /// Reads each key, and sets it on a miss. Returns which were hits.
    @discardableResult
    package static func replay(
        _ keys: some Sequence<String>, on storage: some StorageProtocol<String, Data>
    ) async throws -> [Bool] {
        var hits: [Bool] = []
        for key in keys {
            let isHit = try await storage.retrieveIfPresent(forKey: key) != nil
            if !isHit { try await storage.set(value, forKey: key) }
            hits.append(isHit)
        }
        return hits
    }

    /// Which of the requests a memory hits, if it has room for `capacity` entries of `entrySize` bytes.
    package static func hitsInMemory(of keys: [String], capacity: Int, entrySize: Int) async throws -> [Bool] {
        try await replay(keys, on: MemoryStorage<String, Data>(costLimit: capacity * entrySize) { _ in entrySize })
    }
}
