import Foundation
import Larder

// Indexes follow from a draft's final changes, just before it is saved. A record lists its own entries, so any process
// can take an entity out of an index, and only one that has the declaration can put it in.
extension Draft {
    func declaration(of index: IndexState) -> AnyEntityIndex? { store.declaration(of: index) }

    /// Works out ``refilings``, for what has changed and for what sees it.
    func refile() async throws {
        guard !ledger.indexes.isEmpty, records?.isWiped != true else { return }
        settle()
        if let records { try await refileStored(records) } else { refileInMemory() }
    }

    /// Adds the entries that come and go, and their groups' counts, to a batch. Returns the keys of those groups.
    func writeRefilings(to mutations: inout [AnyMutation], _ records: RecordReader) async throws -> [String] {
        var growth: [String: Int] = [:]
        let mark = Entry(AnyValue(Data()))
        for refiling in refilings {
            for (entry, change) in refiling.differences {
                mutations.append(AnyMutation(key: AnyKey(entry), entry: change > 0 ? mark : nil))
                growth[entry.beforeSpace, default: 0] += change
            }
        }
        let resized = growth.filter { $0.value != 0 }.sorted { $0.key < $1.key }
        for ((group, change), count) in zip(resized, try await records.counts(ofGroups: resized.map(\.key))) {
            mutations.append(AnyMutation(group, count + change > 0 ? Data(String(count + change).utf8) : nil))
        }
        return Array(growth.keys)
    }

    /// Here every ancestor of a change is in memory, and so among the changes.
    private func refileInMemory() {
        var cuts: [EntityKey: AnyEntity] = [:]
        for (key, record) in changes where store.indexedTypes.contains(ObjectIdentifier(key.type)) {
            var new: [String] = []
            if let record {
                let entity = shownToIndexes(record.revision, cuts: &cuts)
                // Not every id can be spelled, so the generation keeps apart those that read the same.
                for index in ledger.indexes {
                    let placement = declaration(of: index)?.place(entity)
                    index.addEntries(for: placement, id: "\(key.id)\0\(record.generation)", to: &new)
                }
            }
            let old = store.memoryIndexes.withLock { $0.entries(of: key) }
            if old != new { refilings.append(Refiling(key: key, old: old, new: new)) }
        }
    }

    private func refileStored(_ records: RecordReader) async throws {
        let prefixes = ledger.indexes.map(\.entityPrefix)
        let written = storedChanges.filter { prefixes.contains(where: $0.name.starts(withBytesOf:)) }
        let unwritten = try await loadUnwritten(toRefile + holdersSeeingChange(records), records)
        let subjects = written + unwritten
        try await records.read(subjects.map(\.name))
        if !records.damaged.isEmpty { restartIndexes(covering: written.map(\.name).filter(records.damaged.contains)) }

        var cuts: [EntityKey: AnyEntity] = [:]
        let (indexes, declarations) = (ledger.indexes, ledger.indexes.map(declaration))
        refilings.reserveCapacity(subjects.count)
        for subject in subjects {
            let stored = records.known(subject.name)?.indexEntries ?? []
            let entity = subject.record.map { shownToIndexes($0.revision, cuts: &cuts) }
            var refiling = Refiling(key: subject.key, old: [], new: [])
            for number in indexes.indices where indexes[number].covers(subject.name) {
                let filed = stored.isEmpty ? [] : stored.filter { $0.starts(withBytesOf: indexes[number].tag) }
                if !filed.isEmpty { refiling.old += filed }
                if let declaration = declarations[number] {
                    file(subject, at: entity.flatMap(declaration.place), in: indexes[number], adding: &refiling.new)
                } else if entity != nil || !isDeleted(subject) {
                    refiling.new += filed
                    attachments[indexes[number].staleMarkPrefix + subject.name] = Data()
                    ledger.indexes[number].hasStaleMarks = true
                }
            }
            guard refiling.new != stored else { continue }
            subject.indexEntries = refiling.new
            refilings.append(refiling)
        }
        refiledRecords = unwritten.filter { $0.indexEntries != nil }
    }

    /// Gives a record its entries in an index that this process declares, and brings its marks up to date.
    private func file(
        _ subject: StoredChange, at placement: AnyEntityIndex.Placement?, in index: IndexState,
        adding entries: inout [String]
    ) {
        let name = subject.name
        index.addEntries(for: placement, id: name.dropping(bytes: index.entityPrefix.utf8.count), to: &entries)
        if let key = subject.key, unreadable.contains(key) { attachments[index.unreadableMarkPrefix + name] = Data() }
        if index.hasStaleMarks { attachments[index.staleMarkPrefix + name] = .some(nil) }
    }

    /// For a record without an entity: whether it goes, as opposed to not having been loaded.
    private func isDeleted(_ subject: StoredChange) -> Bool {
        records?.purged.contains(subject.name) == true || subject.key.map { changes[$0] != nil } == true
    }

    /// Those of the records that the draft does not write, with their entities if a declared index needs them.
    private func loadUnwritten(_ names: [String], _ records: RecordReader) async throws -> [StoredChange] {
        guard !names.isEmpty else { return [] }
        var seen = Set(storedChanges.map(\.name))
        let unwritten = names.filter { seen.insert($0).inserted }.map { ($0, records.catalog.key(storedAs: $0)) }
        let readable = unwritten.filter { name, _ in
            ledger.indexes.contains { $0.covers(name) && declaration(of: $0) != nil }
        }
        try await loadForUpkeep(readable.compactMap(\.1))
        return unwritten.map { name, key in StoredChange(name: name, key: key, record: key.flatMap { self[$0] }) }
    }

    /// A damaged record no longer says which entries it had, so they can only be got rid of by starting again.
    func restartIndexes(covering names: some Sequence<String>) {
        for number in ledger.indexes.indices where names.contains(where: ledger.indexes[number].covers) {
            ledger.indexes[number].restart()
            ledger.hasLeftovers = true
        }
    }

    /// The stored entities to which an index may now give other entries, because of something that they hold.
    private func holdersSeeingChange(_ records: RecordReader) async throws -> [String] {
        func isSeen(_ name: String) -> Bool { ledger.indexes.contains { $0.sees(name) } }
        func isCovered(_ name: String) -> Bool { ledger.indexes.contains { $0.covers(name) } }

        guard ledger.indexes.contains(where: { !$0.nestedPrefixes.isEmpty }) else { return [] }
        let nested = storedChanges.filter { isSeen($0.name) }
        var pending: [String] = []
        for (change, old) in zip(nested, try await records.stored(nested.map(\.name))) {
            let (name, key) = (change.name, change.key)
            // Storing an aggregate writes all that it holds, and most of that is as it was.
            if old == nil, key.map(created.contains) == true, !records.damaged.contains(name) { continue }
            let new = try change.record.map { try records.archive.encode($0, in: self) }
            if new == nil || new?.hasSameContents(as: old) == false { pending.append(name) }
        }

        var (found, reached): ([String], Set<String>) = ([], Set(pending))
        while let child = pending.popLast() {
            let holders = try await self.holders(of: child).filter { isCovered($0) || isSeen($0) }
            found += holders.filter(isCovered)
            // An entity shows in, and is removed with, whatever requires it.
            let carriers = holders.filter(isSeen)
            for (holder, record) in zip(carriers, try await records.stored(carriers))
            where record?.references[child]?.isRequired == true && reached.insert(holder).inserted {
                pending.append(holder)
            }
        }
        return found
    }

    /// The entity with a cut in place of each child, so that an index sees only what it is kept right for.
    private func shownToIndexes(_ revision: Revision, cuts: inout [EntityKey: AnyEntity]) -> AnyEntity {
        var entity = revision.template.entity
        guard !revision.links.isEmpty else { return entity }
        var open: [EntityKey: AnyEntity] = [:]
        walkDepthFirst(from: revision.links) { key in
            guard cuts[key] == nil, let cut = self[key]?.revision.template.entity.withRequiredChildren else {
                return []
            }
            open[key] = cut
            return cut.children.map(\.key)
        } leave: { key in
            guard var cut = open.removeValue(forKey: key) else { return }
            cut.replaceChildren { cuts[$0.key] ?? $0 }
            cuts[key] = cut
        }
        entity.replaceChildren { cuts[$0.key] ?? $0 }
        return entity
    }
}
