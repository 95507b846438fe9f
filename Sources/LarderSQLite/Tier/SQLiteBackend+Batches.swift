import Foundation
import Larder

extension SQLiteBackend: UnboxingBackend {
    func read(boxed keys: [AnyKey]) async throws -> [AnyEntry?] {
        let stored = try keys.map { try storedBytes(of: $0.as()) }
        return try await withTier("reading a batch") { tier in
            let rows = try await tier.read(options) { reader in
                try reader.connection.snapshot { try reader.entries(forKeys: stored) }
            }
            return rows.map { use($0, in: tier)?.map(AnyValue.init) }
        }
    }

    func write(boxed mutations: [AnyMutation], ifFirstMeets condition: WriteCondition?) async throws -> Bool {
        let typed = mutations.map { Mutation<String, Data>(key: $0.key.as(), entry: $0.entry?.map { $0.as() }) }
        guard let condition, let first = typed.first else { return try await commit(typed, if: []) }
        return try await commit(typed, if: [(first.key, condition)])
    }
}
