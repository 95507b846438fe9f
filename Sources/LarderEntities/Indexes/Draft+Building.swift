import Foundation
import Larder

// An index is built a step at a time, and each step commits the place to go on from. Writes keep an unfinished index
// as they keep any other, and a step compares an entity's entries with those that it has, so the two cannot clash.
extension Draft {
    /// How many entities one step of upkeep deals with.
    static let stepLength = 256

    /// Whether queries can be answered from the index.
    func isUsable(_ index: IndexState) -> Bool { index.isBuilt && declaration(of: index) != nil }

    /// Enters into the ledger the declared indexes that it lacks, or has in an older version.
    func registerIndexes() async throws {
        guard let records else { return }
        for declared in store.indexes.values.sorted(by: { $0.name < $1.name }) {
            let prefix = try records.catalog.keyPrefix(of: declared.entityType)
            var nested = try records.catalog.keyPrefixes(heldBy: declared.entityType)
            if let known = ledger.indexes.first(where: { $0.name == declared.name }) {
                guard known.version <= declared.version else { continue }
                if known.version == declared.version {
                    guard known.entityPrefix == prefix else { throw StorageError.indexOfOtherType(declared) }
                    guard !nested.isSubset(of: known.nestedPrefixes) else { continue }
                    nested.formUnion(known.nestedPrefixes)
                }
                dropIndex(named: known.name)
            }
            if !nested.isEmpty { try await startTrackingHolders() }
            ledger.indexes.append(
                IndexState(
                    name: declared.name, version: declared.version, entityPrefix: prefix,
                    nestedPrefixes: nested.sorted(), resumeAt: try await records.firstKey(withPrefix: prefix)))
        }
    }

    func dropIndex(named name: String) {
        guard ledger.indexes.contains(where: { $0.name == name }) else { return }
        ledger.indexes.removeAll { $0.name == name }
        ledger.hasLeftovers = true
    }

    /// Does one step of whatever this process can do for the indexes. Returns false if there was nothing.
    func advanceIndexes() async throws -> Bool {
        retiredRows = store.state.withLock { $0.unreadableRows }
        if !retiredRows.isEmpty {
            try await refileRetiredRows()
        } else if let index = ledger.indexes.first(where: store.canAdvance) {
            try await advance(index.name)
        } else if store.canRemoveLeftovers(in: ledger) {
            try await removeLeftovers()
        } else {
            return false
        }
        return true
    }

    /// Does one step towards an index that is complete and right.
    func advance(_ name: String) async throws {
        guard let records, let number = ledger.indexes.firstIndex(where: { $0.name == name }) else { return }
        let index = ledger.indexes[number]
        guard let start = index.resumeAt else { return try await mendStaleEntries(of: number) }
        // Until the holders are known, a change to a nested entity could pass an entity that the build has filed.
        if !index.nestedPrefixes.isEmpty, try await advanceHolders() { return }
        let step = try await records.step(through: index.entityPrefix, from: start)
        toRefile += step.names
        ledger.indexes[number].resumeAt = step.next
    }

    /// Refiles what processes without the declarations have written, as far as one step goes.
    func mendStaleEntries() async throws {
        for (number, index) in ledger.indexes.enumerated() where index.hasStaleMarks && declaration(of: index) != nil {
            try await mendStaleEntries(of: number)
            // What is about to be shown comes first, so that no list shows an entity in a place that it has left.
            toRefile += try changes.keys.compactMap { try records?.catalog.storedKey(of: $0) }.filter(index.covers)
        }
    }

    /// Marks as stale the entities that were left out as unreadable, since this program may be able to read them.
    func retryUnreadable() async throws {
        guard let records else { return }
        for (number, index) in ledger.indexes.enumerated() where declaration(of: index) != nil {
            let prefix = index.unreadableMarkPrefix
            for mark in try await records.keys(in: KeyRange(prefix: prefix)) {
                attachments[mark] = .some(nil)
                attachments[index.staleMarkPrefix + mark.dropping(bytes: prefix.utf8.count)] = Data()
                ledger.indexes[number].hasStaleMarks = true
            }
        }
    }

    private func refileRetiredRows() async throws {
        guard let records else { return }
        let names = try retiredRows.map(records.catalog.storedKey).sorted()
        try await records.read(names)
        restartIndexes(covering: names.filter { records.damaged.contains($0) })
        toRefile += names
    }

    private func mendStaleEntries(of number: Int) async throws {
        guard let records else { return }
        let prefix = ledger.indexes[number].staleMarkPrefix
        let step = try await records.step(through: prefix, from: prefix)
        for mark in step.names { attachments[mark] = .some(nil) }
        toRefile += step.names.map { $0.dropping(bytes: prefix.utf8.count) }
        ledger.indexes[number].hasStaleMarks = step.next != nil
    }

    /// Removes some keys of the indexes that have been dropped or started again.
    private func removeLeftovers() async throws {
        guard let records else { return }
        let live = (ledger.indexes + [ledger.holders].compactMap(\.self)).map(\.tag)
        var range = KeyRange(prefix: IndexState.keyPrefix, limit: 1)
        while let first = try await records.keys(in: range).first {
            let tag = String(decoding: first.utf8.prefix(IndexState.tagLength), as: UTF8.self)
            guard live.contains(tag) else {
                let leftovers = KeyRange(from: tag, below: tag + "\u{10FFFF}", limit: 8 * Self.stepLength)
                for key in [first] + (try await records.keys(in: leftovers)) { attachments[key] = .some(nil) }
                return
            }
            range.lowerBound = tag + IndexValue.ceiling
        }
        ledger.hasLeftovers = false
    }
}
