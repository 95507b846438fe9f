import Foundation
import Larder

extension SQLiteBackend: ImmediateBackend {
    var writesAtOnce: Bool { !options.commit.waitsForDevice }

    func writeAtOnce(_ boxed: AnyMutation) throws -> Bool {
        let mutation: Mutation<String, Data> = boxed.unboxed()
        let changes = [try rowChange(for: mutation, isFill: false)]
        let tier = try usableTier(key: mutation.key, writes: true)
        guard options.sizeLimit == nil || tier.books.isComplete else { return false }
        let now = context.now
        do {
            let evictions = try tier.writeAtOnce(options) {
                try apply(changes, to: tier, at: now, with: &$0)
            }
            return finish(changes, evictions: evictions, in: tier)
        } catch let error as SQLiteError where error.isFull && mutation.entry == nil {
            // The ordinary way makes room for a removal.
            return false
        } catch {
            throw StorageError.explaining(error, layer: context.name, action: "writing", key: mutation.key)
        }
    }

    func write(_ mutation: Mutation<String, Data>, if condition: WriteCondition) async throws -> Entry<Data>? {
        guard try await commit([mutation], if: [(mutation.key, condition)]) else {
            throw StorageError(.conflict, layer: context.name, key: mutation.key)
        }
        return nil
    }

    func removeAll(matching query: KeyQuery) async throws {
        try await withTier("clearing", writes: true) { try await $0.removeAll(matching: query, options) }
    }

    /// Writes all of `mutations`, or returns false and writes none if one of `conditions` does not hold.
    func commit(
        _ mutations: [Mutation<String, Data>], if conditions: [(key: String, condition: WriteCondition)]
    ) async throws -> Bool {
        let isFill = conditions.contains { $0.condition.mark?.isForFill == true }
        let changes = try mutations.map { try rowChange(for: $0, isFill: isFill) }
        let checks = try conditions.map { (try storedBytes(of: $0.key), $0.condition) }
        let key = mutations.count == 1 ? mutations[0].key : nil

        return try await withTier(key == nil ? "writing a batch" : "writing", key: key, writes: true) { tier in
            if options.sizeLimit != nil { await tier.books.waitForOpening() }
            let now = context.now
            let write: @Sendable (inout EntryWriter) throws -> Int? = { writer in
                for (key, condition) in checks where try !writer.isMet(condition, forKey: key, at: now) { return nil }
                return try self.apply(changes, to: tier, at: now, with: &writer)
            }
            let onlyRemoves = changes.allSatisfy { $0.entry == nil }
            let evictions = try await onlyRemoves ? tier.remove(options, write) : tier.write(options, write)
            return finish(changes, evictions: evictions, in: tier)
        }
    }

    /// Returns how many entries were evicted.
    private func apply(
        _ changes: [RowChange], to tier: Tier, at now: Date, with writer: inout EntryWriter
    ) throws -> Int {
        let expired = changes.earliestDeadline == nil ? 0 : try tier.tidy(upTo: 2 * changes.count, at: now, &writer)
        guard let limit = options.sizeLimit else {
            try writer.apply(batch: changes, at: now)
            return expired
        }
        try writer.startMeasuring()
        return try tier.catchingUp(with: writer.reader) {
            try writer.apply(batch: changes, at: now)
            return try expired + writer.evict(toFit: limit, at: now)
        }
    }

    /// Follows up a commit. Returns false if `evictions` is nil, which means that nothing was written.
    private func finish(_ changes: [RowChange], evictions: Int?, in tier: Tier) -> Bool {
        guard let evictions else { return false }
        if evictions > 0 { context.reportEvictions(evictions) }
        if let limit = options.sizeLimit { tier.followUpWrite(limit: limit) }
        if let deadline = changes.earliestDeadline { tier.expiryTimer.schedule(for: deadline) }
        return true
    }

    private func rowChange(for mutation: Mutation<String, Data>, isFill: Bool) throws -> RowChange {
        let key = mutation.key
        try options.limits.checkValue(ofSize: mutation.entry?.value.count ?? 0, forKey: key, layer: context.name)
        let change = RowChange(key: try storedBytes(of: key), entry: mutation.entry, isFill: isFill)
        guard let limit = options.sizeLimit, change.size > limit else { return change }
        throw StorageError(
            .limitExceeded, layer: context.name, key: key,
            message: """
                the entry for \(StorageError.quote(key)) has \(change.size) bytes, and the whole storage may hold \
                \(limit). Store less, or raise `sizeLimit`.
                """)
    }
}

extension [RowChange] {
    fileprivate var earliestDeadline: Date? {
        // By position, since an iterator would copy each change.
        indices.compactMap { self[$0].entry?.metadata.expiresAt }.min()
    }
}
