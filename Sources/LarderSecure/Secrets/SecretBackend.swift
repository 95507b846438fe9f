import Foundation
import Larder

/// One service's part of the system's store. The files in `Platform` give it its calls, all of which block:
/// `read(_:)`, `write(_:forKey:)`, `remove(_:)` and `keys()`.
struct SystemVault: Sendable {
    let service: String
    let accessGroup: String?
    let accessibility: SecretStorage.Accessibility

    var name: String { "secrets(\(service))" }

    func failure(_ code: StorageError.Code, _ message: String) -> StorageError {
        StorageError(code, layer: name, message: message)
    }
}

struct SecretBackend: StorageBackend {
    private static let contexts = SharedContexts<String, Data>()
    /// The store's daemon answers one call at a time, and libsecret's shared connection is then never contended.
    private static let thread = ThreadPool(name: "larder.secrets", limit: 1)

    let context: BackendContext<String, Data>

    private let vault: SystemVault
    private let limits: StorageLimits

    init(_ vault: SystemVault, limits: StorageLimits) {
        // Not by access group: a query without one also finds the items that have one.
        context = Self.contexts.context(for: vault.service) {
            BackendContext(name: vault.name, capabilities: [.listing, .clearing, .persistence])
        }
        self.vault = vault
        self.limits = limits
    }

    func read(_ key: String, options: ReadOptions) async throws -> Entry<Data>? {
        let key = try stored(key)
        return try await Self.thread.run { try vault.read(key).map { Entry($0) } }
    }

    func write(_ mutation: Mutation<String, Data>, if condition: WriteCondition) async throws -> Entry<Data>? {
        let (key, value) = (try stored(mutation.key), mutation.entry?.value)
        try limits.checkValue(ofSize: value?.count ?? 0, forKey: key, layer: context.name)
        try await Self.thread.run {
            if let value { try vault.write(value, forKey: key) } else { try vault.remove(key) }
        }
        return nil
    }

    func keys(matching query: KeyQuery) async throws -> KeyPage<String> {
        try await Self.thread.run { KeyPage(Set(try vault.keys()).filter(query.matchesPrefix)) }
    }

    func removeAll(matching query: KeyQuery) async throws {
        try await Self.thread.run {
            for key in try vault.keys() where query.matchesPrefix(of: key) { try vault.remove(key) }
        }
    }

    private func stored(_ key: String) throws -> String {
        String(decoding: try limits.storedBytes(of: key, layer: context.name), as: UTF8.self)
    }
}
