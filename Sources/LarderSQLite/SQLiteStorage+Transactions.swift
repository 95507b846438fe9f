import Foundation
import Larder

extension SQLiteStorage {
    /// Reads and changes several keys as one step, which no task or process can come between.
    ///
    ///     try await storage.transaction(forKeys: ["inbox/7", "archive/7"]) { values in
    ///         values["archive/7"] = values.removeValue(forKey: "inbox/7")
    ///     }
    ///
    /// An entry whose value changes keeps its deadline and tags. Observers and the tiers in front hear of each changed
    /// key, as after any write.
    ///
    /// - Parameters:
    ///   - keys: The keys that the transaction may read and write.
    ///   - change: Gets the values of those keys that have one, and sets and removes as it likes. It may run more than
    ///     once, so it should have no other effect. If it throws, nothing is written.
    /// - Returns: What `change` returned in the run that was committed.
    @discardableResult
    public func transaction<Output: Sendable>(
        forKeys keys: some Sequence<String> & Sendable, _ change: @Sendable (inout [String: Data]) throws -> Output
    ) async throws -> Output {
        let keys = Set(keys)
        return try await backend.context.tier.gates.run(keys.map(AnyKey.init)) {
            while true {
                let entries = try await storage.layer.entries(forKeys: Array(keys), Request())
                var values = entries.mapValues(\.value)
                let output = try change(&values)
                if let stray = values.keys.first(where: { !keys.contains($0) }) { throw undeclared(stray) }
                if try await replace(entries, with: values, forKeys: keys) { return output }
                try Task.checkCancellation()
            }
        }
    }

    /// Returns false if another process has changed one of the keys since `entries` were read.
    private func replace(
        _ entries: [String: Entry<Data>], with values: [String: Data], forKeys keys: Set<String>
    ) async throws -> Bool {
        let (request, context) = (Request(), backend.context)
        let mutations = keys.filter { values[$0] != entries[$0]?.value }.sorted().map { key in
            let entry = values[key].map { entries[key]?.holding($0) ?? Entry($0) }
            return Mutation(key: key, entry: entry.map { request.stamped($0, at: context.now) })
        }
        guard !mutations.isEmpty else { return true }
        let conditions = keys.map { (key: $0, condition: WriteCondition.unchanged(from: entries[$0]?.metadata)) }
        let boxed = mutations.map { $0.map(AnyKey.init, AnyValue.init) }
        let stored = try await BackendLayer(backend).announcing(boxed.map(\.key), request) {
            do {
                return try await backend.commit(mutations, if: conditions) ? boxed : nil
            } catch {
                throw context.failure(error, "committing a transaction")
            }
        }
        return stored != nil
    }

    private func undeclared(_ key: String) -> StorageError {
        StorageError(
            .invalidArgument, layer: backend.context.name, key: key,
            message: """
                the transaction sets \(StorageError.quote(key)), which is not among its keys. \
                Nothing was written. Add it to `forKeys`.
                """)
    }
}
