import Larder

/// Stored records that have been read, and which of their references still lead anywhere.
struct FetchedRecords {
    typealias Child = (name: String, key: EntityKey, reference: StoredRecord.Reference)
    typealias Item = (stored: StoredRecord, children: [Child])

    let records: [EntityKey: Item]
    /// The entities that are gone, though they may have a record: they require one that was removed.
    private(set) var lost: Set<EntityKey>

    private let inMemory: (EntityKey) -> Record?

    init(_ records: [EntityKey: Item], removed: Set<EntityKey>, inMemory: @escaping (EntityKey) -> Record?) {
        self.records = records
        self.inMemory = inMemory
        lost = removed
        func required(by key: EntityKey) -> [Child] { records[key]?.children.filter(\.reference.isRequired) ?? [] }
        walkDepthFirst(from: records.compactMap { $0.value.children.isEmpty ? nil : $0.key }) { key in
            required(by: key).map(\.key)
        } leave: { key in
            if !required(by: key).allSatisfy(isCurrent) { lost.insert(key) }
        }
    }

    func isLoadable(_ key: EntityKey) -> Bool { records[key] != nil && !lost.contains(key) }

    /// The references to entities that have not been removed since.
    func children(of key: EntityKey) -> [Child] { records[key]?.children.filter(isCurrent) ?? [] }

    /// Decodes an entity, dropping every reference but those to `children`.
    func decode(_ key: EntityKey, with children: [Child], value: (EntityKey) throws -> Snapshot?) throws -> Snapshot {
        guard let stored = records[key]?.stored else { throw StorageError.absent(key) }
        var values: [String: Snapshot] = [:]
        for child in children { values[child.name] = try value(child.key) }
        return try stored.decode(key, references: values)
    }

    /// The entity with only its required children, for a descendant that refers back to it and is decoded first.
    func standIn(for key: EntityKey, _ standIns: inout [EntityKey: Snapshot]) throws -> Snapshot? {
        func required(by key: EntityKey) -> [Child] { children(of: key).filter(\.reference.isRequired) }
        try walkDepthFirst(from: [key]) { key in
            standIns[key] == nil ? required(by: key).map(\.key).filter(isLoadable) : []
        } leave: { key in
            guard standIns[key] == nil else { return }
            let value = try decode(key, with: required(by: key)) { standIns[$0] ?? inMemory($0)?.revision.template }
            standIns[key] = value
        }
        return standIns[key]
    }

    private func isCurrent(_ child: Child) -> Bool {
        let generation = records[child.key]?.stored.generation ?? inMemory(child.key)?.generation
        return generation == child.reference.generation && !lost.contains(child.key)
    }
}
