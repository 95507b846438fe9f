import Larder

extension Draft {
    /// The commits of other processes that a draft brings into memory.
    struct Followed {
        /// The stored keys of their entities and index groups. Nil stands for any.
        let keys: Set<String>?
        /// The entities among them whose types this process knows, in memory or not.
        let entities: [EntityKey]?
    }

    /// Replaces what is in memory with what other processes have stored since the commit at `position`.
    func follow(since position: UInt64) async throws {
        guard let records, position != ledger.journal.position else { return }
        let names = ledger.journal.keys(after: position)
        let entities = names?.compactMap(records.catalog.key)
        followed = Followed(keys: names, entities: entities)
        // A node without a record is that of a handle which waits for its entity.
        let suspects = store.state.withLock { state in
            entities?.filter { state.graph.nodes[$0] != nil } ?? Array(state.graph.nodes.keys)
        }
        let headers = try await records.headers(
            of: suspects.filter { $0.kind.persistent != nil }, removed: [], inMemory: { _ in nil })

        var (outdated, gone): (Set<EntityKey>, [EntityKey]) = ([], [])
        for key in suspects {
            let (known, header) = (committed(key), headers[key].flatMap { $0.isPresent ? $0 : nil })
            if let known, known.generation != header?.generation {
                gone.append(key)
            } else if let header {
                // One that was loaded ahead of its turn was linked to children as they were before.
                let isCurrent = known?.history.commit == header.history.commit && header.history.commit <= position
                if !isCurrent || known?.stamp != header.stamp { outdated.insert(key) }
            }
        }
        // A removal does not rewrite the parents that its process had not loaded. Reading them again drops the child.
        walkDepthFirst(from: gone) { key in
            outdated.insert(key)
            return parents(of: key)
        }

        var loaded: [EntityKey: Record] = [:]
        try await skippingUnreadable(Outside.ordered(outdated)) { [outdated] keys in
            let part = try await records.load(keys, unexpiredAt: nil, pinningAll: store.retention == .strong) {
                outdated.contains($0) ? nil : self.committed($0)
            }
            loaded.merge(part) { $1 }
        }
        for key in outdated where loaded[key] == nil { adopt(nil, for: key) }
        for (key, var record) in loaded {
            if committed(key)?.isPinned == true { record.isPinned = true }
            adopt(record, for: key)
        }
        // The parents of an entity that can no longer be read cannot be either.
        walkDepthFirst(from: outdated.filter { loaded[$0] == nil }.flatMap(parents)) { key in
            guard loaded[key] == nil, self[key] != nil else { return [] }
            adopt(nil, for: key)
            return parents(of: key)
        }
    }
}
