import Foundation
import Larder

/// One step of collection, within one draft.
///
/// There is no marking of the whole store, which writes would outdate. Each record that is no root searches upwards
/// through its holders for one. If it finds none, it goes together with all that it passed, which takes care of
/// cycles. The search and the deletion are one transaction, so nothing can become reachable in between.
final class Collector {
    /// Most searches end at the first holder, so few are listed at a time.
    private static let holdersPage = 16

    private(set) var sweep: Sweep

    private let draft: Draft
    private let records: RecordReader
    private let policy: CollectionPolicy
    private let limits: [(prefix: String, limit: CollectionPolicy.Limit)]
    /// What other processes hold, and what taking back a tentative write would need.
    private var spared: Set<String> = []
    private var reachable: Set<String> = []
    private var condemned: Set<String> = []

    init(_ sweep: Sweep, policy: CollectionPolicy, in draft: Draft, _ records: RecordReader) throws {
        (self.sweep, self.policy, self.draft, self.records) = (sweep, policy, draft, records)
        limits = try policy.limits.map { (try records.catalog.keyPrefix(of: $0.type), $0) }
    }

    /// Looks at the next records of a pass. Returns the key to go on from, or nil after the last.
    func step(from start: String, length: Int) async throws -> String? {
        let (names, next) = try await records.step(through: Catalog.prefix, from: start, length: length)
        try await collect(among: names, counting: true)
        if next == nil { sweep.finishCounting() }
        return next
    }

    /// Looks at some of the entities that have turned out to be beyond a size limit.
    func stepThroughSurplus(length: Int) async throws {
        let names = Array(sweep.unvisited.suffix(length))
        sweep.unvisited.removeLast(names.count)
        try await collect(among: names, counting: false)
    }

    private func collect(among names: [String], counting: Bool) async throws {
        spared = try await draft.readLeases().union(draft.namesInOriginals())
        let stored = try await records.stored(names)
        try await records.read(stored.flatMap { $0?.references.filter(\.value.isRequired).keys.sorted() ?? [] })
        for case (let name, let record?) in zip(names, stored) where !condemned.contains(name) {
            if isLost(name, record) {
                condemned.insert(name)
            } else if !isRoot(name, record) {
                condemned.formUnion(try await unreachable(with: name))
            } else if counting, !isKept(name), case .direct = record.history.origin,
                let (prefix, limit) = sizeLimit(of: name)
            {
                let item = Sweep.Item(name: name, commit: record.history.commit, size: record.bytes.count)
                sweep.count(item, towards: limit, of: prefix)
            }
        }
        guard draft.store.evictUnlessHeld(condemned.compactMap(records.catalog.key)) else { return }
        records.purge(condemned)
        sweep.deletedCount += condemned.count
        draft.collectedCount = condemned.count
    }

    /// The record and all its ancestors if none of them is a root, or else nothing.
    private func unreachable(with start: String) async throws -> [String] {
        guard !reachable.contains(start), !isHeld(start) else { return [] }
        var (found, visitedCount) = ([start], 0)
        // For each ancestor, the child through which the search came to it.
        var below: [String: String] = [:]
        while visitedCount < found.count {
            let child = found[visitedCount]
            visitedCount += 1
            var page: [String] = []
            repeat {
                page = try await draft.holders(of: child, after: page.last, limit: Self.holdersPage)
                for (holder, record) in zip(page, try await records.stored(page)) where holds(holder, record, child) {
                    // Nothing is known about a damaged record, so it may be a root.
                    if record.map({ reachable.contains(holder) || isRoot(holder, $0) || isHeld(holder) }) ?? true {
                        reachable.formUnion(sequence(first: child) { below[$0] })
                        return []
                    }
                    guard holder != start, below[holder] == nil else { continue }
                    below[holder] = child
                    found.append(holder)
                }
            } while page.count == Self.holdersPage
        }
        return found
    }

    private func holds(_ holder: String, _ record: StoredRecord?, _ child: String) -> Bool {
        guard let record else { return records.damaged.contains(holder) }
        return !condemned.contains(holder) && record.references[child]?.generation == records.known(child)?.generation
    }

    private func isRoot(_ name: String, _ record: StoredRecord) -> Bool {
        if Catalog.isAlias(name) || isKept(name) { return true }
        switch record.history.origin {
        case .unknown: return policy.keepsEarlierRecords
        case .nested: return false
        case .direct(let time):
            let date = Date(timeIntervalSince1970: time)
            let lifetime = limits(of: name).compactMap(\.limit.lifetime).min()
            return !record.metadata.isExpired(at: draft.now) && lifetime.map { draft.now < date.adding($0) } ?? true
                && sweep.surplus[name] != record.history.commit
        }
    }

    private func isKept(_ name: String) -> Bool { draft.ledger.keptPrefixes.contains(where: name.starts(withBytesOf:)) }

    private func isHeld(_ name: String) -> Bool {
        guard !spared.contains(name) else { return true }
        return records.catalog.key(storedAs: name).map { key in draft.store.state.withLock { $0.graph.isHeld(key) } }
            ?? false
    }

    /// Whether the entity is absent, because one that it requires was removed while it was not in memory.
    private func isLost(_ name: String, _ record: StoredRecord) -> Bool {
        let lacksChild = record.references.contains { child, reference in
            reference.isRequired && records.known(child)?.generation != reference.generation
                && !records.damaged.contains(child) && !spared.contains(child)
        }
        return lacksChild && !isHeld(name)
    }

    private func limits(of name: String) -> [(prefix: String, limit: CollectionPolicy.Limit)] {
        limits.filter { name.starts(withBytesOf: $0.prefix) }
    }

    private func sizeLimit(of name: String) -> (prefix: String, bytes: Int)? {
        limits(of: name).compactMap { entry in entry.limit.size.map { (entry.prefix, $0) } }.min { $0.1 < $1.1 }
    }
}

extension Draft {
    /// The entities that tentative writes have changed, and those that they held before.
    fileprivate func namesInOriginals() async throws -> [String] {
        guard let records else { return [] }
        let keys = try await records.keys(in: KeyRange(prefix: Original.keyPrefix))
        return try await records.archive.readDespiteDamage(keys).flatMap { key, bytes in
            let record = try? Original.read(bytes, storedAs: key).record.map {
                try StoredRecord.read($0, storedAs: key)
            }
            return [key.dropping(bytes: Original.keyPrefix.utf8.count)] + (record?.references ?? [:]).keys
        }
    }
}
