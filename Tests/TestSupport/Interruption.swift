import Foundation
import Larder

/// What another process does to a shared store while a load is under way. Each leaves the loaded key absent.
package enum Interruption: String, CaseIterable, Sendable {
    case removal, batchRemoval, clearing, clearingOfTypedKeys, clearingByTag, setThenEviction, setThenExpiry
    /// Loads and writes of other keys, which are no reason to drop the loaded value.
    case otherKeys

    /// The size limit that the other process must open the store with.
    package static let sizeLimit: Int = 5_000

    private static let key = "7"

    /// Loads a key while `interrupt` runs, and returns whether the value was kept. Throws if a later load is not.
    package static func isLoadKept(
        in storage: Storage<String, Data>, during interrupt: @escaping @Sendable () async throws -> Void
    ) async throws -> Bool {
        _ = try await storage.retrieve(forKey: key) {
            try await interrupt()
            return Data("loaded".utf8)
        }
        let isKept = try await storage.contains(key)
        _ = try await storage.retrieve(forKey: key) { Data("loaded again".utf8) }
        guard try await storage.contains(key) else { throw TestFailure("an undisturbed load was not kept") }
        return isKept
    }

    /// The other process's side.
    package func perform(on storage: Storage<String, Data>) async throws {
        switch self {
        case .removal: try await storage.remove(forKey: Self.key)
        case .batchRemoval: try await storage.remove(forKeys: ["another", Self.key])
        case .clearing: try await storage.removeAll()
        case .clearingOfTypedKeys: try await storage.mapKeys(to: Int.self).removeAll()
        case .clearingByTag: try await storage.removeAll(tagged: "tag")
        case .setThenEviction:
            try await storage.set(Data(count: 3_000), forKey: Self.key)
            try await storage.set(Data(count: 3_000), forKey: "another")
        case .setThenExpiry: try await storage.set(Data(), forKey: Self.key, expiresIn: .nanoseconds(1))
        case .otherKeys:
            for index in 0..<20 { _ = try await storage.retrieve(forKey: "load-\(index)") { Data(count: 1_000) } }
            try await storage.set(Data(), forKey: "another")
            try await storage.remove(forKey: "load-19")
        }
    }
}
