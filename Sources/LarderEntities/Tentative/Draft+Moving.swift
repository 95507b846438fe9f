import Larder

// An entity that is given another id is, to the store, one that goes and one that comes. What pointed at the first is
// handed to the second in the same draft.
extension Draft {
    /// Has the parents, handles and queries of entities that are gone hold the ones that replace them.
    ///
    /// - Parameter isLoaded: Whether all the entities of a type that hold any of them are known to be in memory.
    func move(_ moves: [EntityKey: EntityKey], exceptInStored isLoaded: (Any.Type) -> Bool) async throws {
        guard !moves.isEmpty else { return }
        try await load(Array(moves.values))
        try await loadStoredParents(of: Array(moves.keys), skipping: isLoaded)
        for parent in moves.keys.flatMap(parents).distinct {
            guard let old = self[parent]?.revision else { continue }
            var (entity, children) = (old.template.entity, old.template.children.byKey)
            entity.replaceChildren { child in
                guard let new = moves[child.key], let value = self[new]?.revision.template else { return child }
                children[new] = value
                return value.entity
            }
            let links = old.links.map { link in moves[link].flatMap { self[$0] == nil ? nil : $0 } ?? link }.distinct
            amend(parent) {
                $0.revision = Revision(Snapshot(entity, children: links.compactMap { children[$0] }), links: links)
            }
        }
        note(moves)
    }

    /// Does the same for handles and queries only, where an earlier commit has replaced the entities.
    func redirect(_ moves: [EntityKey: EntityKey]) async throws {
        try await loadForUpkeep(
            store.state.withLock { state in moves.filter { state.graph.nodes[$0.key] != nil } }.map(\.value))
        note(moves)
    }

    /// Points the open queries whose group is a replaced id at the new one, and those that this draft opens too.
    func regroupWindows() {
        guard !movedGroups.isEmpty || !opened.isEmpty else { return }
        let queries = store.state.withLock { $0.queries }
        for (id, query) in movedGroups.isEmpty
            ? opened : opened.merging(queries.all, uniquingKeysWith: { own, _ in own })
        {
            var window = windows[id] ?? query.window
            guard let group = movedGroups[window.scope.group] ?? queries.movedGroups[window.scope.group] else {
                continue
            }
            window.scope.group = group
            windows[id] = window
            rereads.insert(id)
        }
    }

    private func note(_ moves: [EntityKey: EntityKey]) {
        for (old, new) in moves {
            self.moves[old] = new
            guard let old = old.id as? any IndexKey, let new = new.id as? any IndexKey else { continue }
            movedGroups[old.indexValue.groupText] = new.indexValue.groupText
        }
    }

    /// Unless the store tracks holders, this reads the records of each type that could be a parent.
    private func loadStoredParents(of keys: [EntityKey], skipping isLoaded: (Any.Type) -> Bool) async throws {
        guard let records else { return }
        let children = Set(try keys.map(records.catalog.storedKey))
        var parents: [String] = []
        if ledger.holders?.isBuilt == true {
            for child in children { parents += try await holders(of: child) }
        } else {
            for type in records.catalog.types(holding: keys) where !isLoaded(type) {
                let names = try await records.archive.storedKeys(of: type)
                for case (let name, let record?) in zip(names, try await records.stored(names))
                where record.references.keys.contains(where: children.contains) {
                    parents.append(name)
                }
            }
        }
        try await loadForUpkeep(parents.compactMap(records.catalog.key).distinct)
    }
}
