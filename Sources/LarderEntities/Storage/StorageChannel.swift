import Larder

/// Carries the store's commits to the observers and loads of one type's `storage(for:)`.
protocol StorageChannel: Sendable {
    /// Called under the store's lock, once the graph has the draft. Returns what is left to do outside it.
    func announce(_ draft: Draft, changed: Set<EntityKey>, in graph: Graph) -> [() -> Void]
    /// The same for another store's commit, of which nothing is known.
    func announceUnreadCommit() -> () -> Void
}

final class TypeChannel<Value: Identifiable & Sendable>: StorageChannel where Value.ID: Sendable {
    typealias Key = Value.ID

    let detectors = ChangeDetectors()
    let events = Broadcaster<Key, Value>()
    let loads = SharedLoads()

    func announce(_ draft: Draft, changed: Set<EntityKey>, in graph: Graph) -> [() -> Void] {
        let keys = draft.requested.union(draft.changes.keys.lazy.filter { $0.type == Value.self })
        let clearing = draft.clearing.flatMap { $0.covers(Value.self) ? $0 : nil }
        let excerpt = events.observerCount > 0 ? graph.excerpt(of: keys) : nil
        var announced: [Event<Key, Value>] = []

        for key in keys {
            guard key.type == Value.self, let id = key.id as? Key else { continue }
            // To the stack that asked, the effects on other entities are somebody else's writes.
            let request = draft.requested.contains(key) ? draft.request : Request()
            detectors.noteWrite(of: AnyKey(id), request)
            guard let excerpt else { continue }
            if draft.missed.contains(key), clearing == nil {
                announced.append(Event(Mutation(key: id, entry: nil), request))
            } else if let record = graph[key] {
                guard changed.contains(key) else { continue }
                let outcome = EventOutcome<Value>.entry { try record.entry(key, in: excerpt) }
                let cause: EventCause = request.purpose == .fill ? .fill : .change(.set)
                announced.append(Event(key: id, cause: cause, outcome: outcome, authors: request.authors))
            } else if clearing == nil, !request.staysInCaches {
                announced.append(Event(Mutation(key: id, entry: nil), request))
            }
        }
        if let followed = draft.followed {
            // What other processes wrote of the entities that are not in memory is not known.
            let unloaded = followed.entities?.filter { $0.type == Value.self && draft.changes[$0] == nil }
            announced += (unloaded?.map { $0.id as? Key } ?? [nil]).map(outdate)
        }
        if let clearing {
            detectors.supersede(nil, sparing: draft.request.authors)
            if draft.request.purpose != .eviction {
                announced.append(Event(cleared: Selection(KeyQuery(prefix: clearing.prefix)), draft.request))
            }
        }
        return announced.map { events.enqueue($0).finish }
    }

    func announceUnreadCommit() -> () -> Void { events.enqueue(outdate(nil)).finish }

    /// Supersedes the loads of one entity, or of all, and returns the event that says so.
    private func outdate(_ id: Key?) -> Event<Key, Value> {
        detectors.supersede(id.map(AnyKey.init), sparing: [])
        return Event(key: id, cause: .change(.invalidated))
    }
}

extension Record {
    /// The entry of `storage(for:)`. Its version changes with anything that the entity holds.
    func entry<Entity>(holding value: Snapshot?) -> Entry<Entity>? {
        guard let entity = value?.entity.value as? Entity else { return nil }
        var entry = Entry(entity, metadata: metadata)
        entry.metadata.version = revision.version
        return entry
    }

    fileprivate func entry<Entity>(_ key: EntityKey, in excerpt: Excerpt) throws -> Entry<Entity> {
        guard let entry: Entry<Entity> = entry(holding: excerpt.value(of: key)) else { throw StorageError.absent(key) }
        return entry
    }
}
