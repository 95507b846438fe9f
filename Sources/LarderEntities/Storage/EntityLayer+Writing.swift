import Foundation
import Larder

extension EntityLayer {
    func apply(_ mutations: [Mutation<Key, Entity>], _ request: Request) async throws -> [Mutation<Key, Entity>]? {
        try await store.withDraft { draft in
            guard request.detector?.isSuperseded != true else { return nil }
            return try await write(mutations, request, to: draft)
        }
    }

    func edit(_ id: Key, _ request: Request, _ editor: @escaping Editor<Entity>) async throws -> Steps<Entity> {
        try await store.withDraft { draft in
            let key = key(id)
            try await draft.load([key])
            let original = draft[key]?.metadata.isExpired(at: draft.now) == false ? draft.value(of: key) : nil
            guard let step = try editor(draft[key]?.entry(holding: original)).first else { return Steps() }
            let stored = try await write([Mutation(key: id, entry: step)], editedFrom: original, request, to: draft)
            return Steps(stored.first?.entry)
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        try info.require(selection.clearingCapability)
        try await store.withDraft { draft in
            draft.request = request
            if selection.query == KeyQuery(), selection.filter == nil, request.purpose != .eviction {
                return try await draft.removeAll(Entity.self, stamp: store.makeStamp())
            }
            let ids = try await select(allKeys(), in: selection, draft)
            _ = try await write(ids.map { Mutation(key: $0, entry: nil) }, request, to: draft)
            draft.clearing = Draft.Clearing(type: Entity.self, prefix: selection.query.prefix)
        }
    }

    func tend(_ id: Key, _ upkeep: Upkeep) async throws {
        guard upkeep.renews else { return }
        try await store.withDraft { draft in
            try await draft.load([key(id)])
            guard let renewed = draft[key(id)]?.metadata.renewed(at: draft.now) else { return }
            draft.amend(key(id)) { $0.metadata = renewed }
        }
    }

    /// Returns the mutations as stored.
    private func write(
        _ mutations: [Mutation<Key, Entity>], editedFrom original: Snapshot? = nil, _ request: Request, to draft: Draft
    ) async throws -> [Mutation<Key, Entity>] {
        let named = Set(mutations.map { key($0.key) })
        (draft.request, draft.requested) = (request, named)
        let precedence = Precedence(stamp: try store.stamp(of: request)) {
            request.purpose != .fill || named.contains($0)
        }

        var stored = mutations.map { Mutation(key: $0.key, entry: $0.entry.map { request.stamped($0, at: draft.now) }) }
        var (sets, removals, evictions): ([Int], [EntityKey], [EntityKey]) = ([], [], [])
        for (index, mutation) in stored.enumerated() {
            guard let entry = mutation.entry else {
                if request.purpose == .fill { draft.missed.insert(key(mutation.key)) }
                if request.staysInCaches {
                    evictions.append(key(mutation.key))
                } else {
                    removals.append(key(mutation.key))
                }
                continue
            }
            guard entry.value.id == mutation.key else { throw StorageError.wrongID(for: key(mutation.key)) }
            let isKeepable = !request.carriesCopies || !entry.metadata.isExpired(at: draft.now)
            if isKeepable { sets.append(index) } else { evictions.append(key(mutation.key)) }
        }

        try await draft.store(
            sets.compactMap { stored[$0].entry }.map { AnyEntity($0.value) }, editedFrom: original,
            directly: true, precedence)
        guard !draft.outcome.wasDiscarded else {
            throw StorageError.entities(
                .conflict, "a loaded \(Entity.self) requires an entity that was removed meanwhile.")
        }
        for entry in sets.compactMap({ stored[$0].entry }) {
            draft.amend(key(entry.value.id)) { record in
                record.revision = Revision(
                    record.revision.template, links: record.revision.links, version: entry.metadata.version)
                (record.metadata, record.isPinned) = (entry.metadata, true)
            }
        }
        try await draft.remove(removals, precedence)
        try await evict(evictions, from: draft)

        for index in sets {
            let key = key(stored[index].key)
            stored[index].entry = draft[key]?.entry(holding: draft.value(of: key))
            // Newer versions of nested entities have stood, so what is stored is not what was given.
            if draft.outcome.discardedCount > 0 { stored[index].entry?.provenance = .revised }
        }
        return stored
    }

    /// Makes entities absent from the storage, and leaves them to the parents and handles that hold them.
    private func evict(_ keys: [EntityKey], from draft: Draft) async throws {
        try await draft.load(keys)
        for key in keys {
            draft.amend(key) { ($0.metadata.expiresAt, $0.isPinned) = (.distantPast, false) }
        }
    }
}
