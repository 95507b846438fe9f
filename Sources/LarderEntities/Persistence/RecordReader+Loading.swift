import Foundation
import Larder

extension RecordReader {
    /// What a write needs to know about the entity that it replaces.
    struct Header {
        let stamp: Double
        let generation: UInt64
        let metadata: EntryMetadata
        /// False if an entity that it requires has been removed.
        let isPresent: Bool
        let history: History
        let references: [String: StoredRecord.Reference]

        var hasOptionalChildren: Bool { references.values.contains { !$0.isRequired } }
    }

    /// Reads without decoding, so that an entity that is damaged or no longer decodes can be replaced or removed.
    func headers(
        of keys: [EntityKey], removed: Set<EntityKey>, inMemory: @escaping (EntityKey) -> Record?
    ) async throws -> [EntityKey: Header] {
        let fetched = try await fetch(keys, headersOnly: true, removed: removed, inMemory: inMemory)
        var headers: [EntityKey: Header] = [:]
        for key in keys {
            guard let stored = fetched.records[key]?.stored else { continue }
            headers[key] = Header(
                stamp: stored.stamp, generation: stored.generation, metadata: stored.metadata,
                isPresent: !fetched.lost.contains(key), history: stored.history, references: stored.references)
        }
        return headers
    }

    /// Reads the entities and whatever they hold that is not in memory.
    ///
    /// Those of `keys` that have expired at `date` are left out, unless one of the others holds them.
    func load(
        _ keys: [EntityKey], unexpiredAt date: Date?, pinningAll: Bool, inMemory: @escaping (EntityKey) -> Record?
    ) async throws -> [EntityKey: Record] {
        let keys = keys.distinct
        let found = try await stored(keys.map(catalog.storedKey), despiteDamage: false, hidingPurged: true)
        var (loaded, parents) = ([EntityKey: Record](minimumCapacity: keys.count), [EntityKey]())
        for case (let key, let stored?) in zip(keys, found) {
            if let date, stored.metadata.isExpired(at: date) { continue }
            // Most records refer to no others, and need no walk.
            if stored.references.isEmpty {
                loaded[key] = Record(stored, value: try stored.decode(key, references: [:]), pinned: pinningAll)
            } else {
                parents.append(key)
            }
        }
        guard !parents.isEmpty else { return loaded }
        let atHand: (EntityKey) -> Record? = { [loaded] in loaded[$0] ?? inMemory($0) }
        let fetched = try await fetch(parents, headersOnly: false, removed: [], inMemory: atHand)
        return try archive.decode(parents, from: fetched, pinningAll: pinningAll, inMemory: atHand)
            .merging(loaded) { first, _ in first }
    }

    /// Reads one batch for each level of nesting.
    private func fetch(
        _ keys: [EntityKey], headersOnly: Bool, removed: Set<EntityKey>, inMemory: @escaping (EntityKey) -> Record?
    ) async throws -> FetchedRecords {
        var records: [EntityKey: FetchedRecords.Item] = [:]
        var seen = Set<EntityKey>(minimumCapacity: keys.count)
        var level = keys.filter { seen.insert($0).inserted }
        while !level.isEmpty {
            let found = try await stored(level.map(catalog.storedKey), despiteDamage: headersOnly, hidingPurged: true)
            for case (let key, let stored?) in zip(exchange(&level, with: []), found) {
                let children = stored.references.compactMap { name, reference -> FetchedRecords.Child? in
                    guard reference.isRequired || !headersOnly else { return nil }
                    return catalog.key(storedAs: name).map { (name, $0, reference) }
                }
                records[key] = (stored, children)
                level += children.map(\.key).filter { inMemory($0) == nil && seen.insert($0).inserted }
            }
        }
        return FetchedRecords(records, removed: removed, inMemory: inMemory)
    }
}

extension Archive {
    func decode(
        _ roots: [EntityKey], from fetched: FetchedRecords, pinningAll: Bool, inMemory: @escaping (EntityKey) -> Record?
    ) throws -> [EntityKey: Record] {
        var loaded: [EntityKey: Record] = [:]
        var standIns: [EntityKey: Snapshot] = [:]
        try walkDepthFirst(from: roots.filter(fetched.isLoadable)) { key in
            fetched.children(of: key).map(\.key).filter(fetched.isLoadable)
        } leave: { key in
            guard let stored = fetched.records[key]?.stored else { return }
            let value = try fetched.decode(key, with: fetched.children(of: key)) { child in
                try (loaded[child] ?? inMemory(child))?.revision.template ?? fetched.standIn(for: child, &standIns)
            }
            loaded[key] = Record(stored, value: value, pinned: pinningAll)
        }
        return loaded
    }
}

extension Record {
    fileprivate init(_ stored: StoredRecord, value: Snapshot, pinned: Bool) {
        var links: [EntityKey] = []
        if !value.children.isEmpty {
            // A migration may have dropped a reference, or made up a child that is not stored yet.
            let referenced = Set(value.children.map(\.entity.key))
            links = value.entity.children.map(\.key).distinct.filter(referenced.contains)
        }
        self.init(
            revision: Revision(value, links: links), stamp: stored.stamp, generation: stored.generation,
            metadata: stored.metadata, isPinned: pinned || value.entity.isAlias, history: stored.history)
    }
}
