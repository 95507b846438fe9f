import Foundation
import Larder

extension EntityStore {
    /// The entities of one type, as a storage that composes like any other.
    ///
    ///     let books = entities.storage(for: Book.self).backed(by: remote)
    ///
    /// What is written or filled through it is normalized, and stays in memory until it is removed or expires. A key
    /// must be its value's id. A set or a removal lands whatever the stamps are. An entity that has expired is absent
    /// from the storage, but stays in the parents and handles that hold it. `changes()` reports a parent for a change to
    /// its child only while that parent is in memory.
    public func storage<Entity: Identifiable & Sendable>(for type: Entity.Type) -> Storage<Entity.ID, Entity>
    where Entity.ID: Sendable {
        // Other stores' writes are only followed for known types. If it cannot be persisted, each call says so.
        _ = try? archive?.catalog.keyPrefix(of: type)
        let channel = state.withLock { state in
            let channel =
                state.channels[ObjectIdentifier(type)] as? TypeChannel<Entity> ?? TypeChannel()
            state.channels[ObjectIdentifier(type)] = channel
            return channel
        }
        return Storage(boxing: EntityLayer(store: self, channel: channel), loads: channel.loads)
    }
}

extension EntityStore {
    /// Notes in a detector that its load begins now.
    func stampLoad(_ detector: ChangeDetector) {
        var condition = WriteCondition.always
        condition.token = makeStamp().description
        detector.keep(.success(condition), for: self)
    }

    /// The stamp of a request's load, or else a new one.
    func stamp(of request: Request) throws -> Double {
        try value(of: request.detector?.condition(for: self)?.token.flatMap(Double.init))
    }
}

/// The tier behind `storage(for:)`.
///
/// It is not a `StorageBackend`, because one write can change other keys and other types, and because it has to tell a
/// removal, which empties parents, from an eviction, which must not.
final class EntityLayer<Entity: Identifiable & Sendable>: Layer where Entity.ID: Sendable {
    typealias Key = Entity.ID
    typealias Value = Entity

    let store: EntityStore
    let channel: TypeChannel<Entity>

    init(store: EntityStore, channel: TypeChannel<Entity>) {
        self.store = store
        self.channel = channel
    }

    var info: LayerInfo { store.info }

    var shortcuts: Shortcuts {
        Shortcuts(hit: { [self] (id: Key) -> Entity? in
            let now = info.now
            guard let entry = peek(id), entry.metadata.isFresh(at: now), entry.metadata.renewed(at: now) == nil else {
                return nil
            }
            info.hits.add(1, ordering: .relaxed)
            return entry.value
        })
    }

    func key(_ id: Key) -> EntityKey { EntityKey(Entity.self, id) }

    func peek(_ id: Key) -> Entry<Entity>? { entries([key(id)])[id] }

    func read(_ ids: Batch<Key>, _ request: Request) async -> Batch<Reading<Entity>> {
        await ids.readings {
            let found = try await load(ids.map(key))
            let hits = ids.count { found[$0] != nil }
            info.hits.add(hits, ordering: .relaxed)
            info.misses.add(ids.count - hits, ordering: .relaxed)
            return found
        }
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try info.require(.listing)
        return try await page(of: allKeys()[...], in: selection)
    }

    func track(_ id: Key, _ detector: ChangeDetector) { channel.detectors.add(detector, forKey: AnyKey(id)) }

    /// A fill is stamped with the start of its load, so that it cannot undo later changes to nested entities.
    func claim(_ id: Key, _ detector: ChangeDetector, through guards: Guards) async {
        if detector.work != .update { store.stampLoad(detector) }
    }

    func dropAtOnce(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        channel.detectors.supersede(target.key.map(AnyKey.init), sparing: authors)
        return false
    }

    /// The observer of a key holds its entity, which would otherwise not hear of changes to its children.
    func observe(_ id: Key?, _ observer: Observer<Key, Entity>) -> [Registration] {
        let hold = id.map { Hold([key($0)], in: store) }
        return [channel.events.add(observer, forKey: id), Registration { withExtendedLifetime(hold) {} }]
    }

    /// Every entity that may be present. Whatever is in memory is also persisted, if anything is.
    func allKeys() async throws -> [EntityKey] {
        try await store.archive?.keys(of: Entity.self) ?? store.keysInMemory { $0 == Entity.self }
    }

    /// Those of `keys` that are present and selected, going by their headers where they are not in memory.
    func select(_ keys: [EntityKey], in selection: Selection<Key>, _ draft: Draft) async throws -> [Key] {
        try await draft.readHeaders(keys)
        return keys.compactMap { key in
            let header = draft.headers[key].flatMap { $0.isPresent ? $0 : nil }
            guard let id = key.id as? Key, let metadata = draft[key]?.metadata ?? header?.metadata,
                !metadata.isExpired(at: draft.now), selection.includes(id),
                selection.query.tag.map(metadata.tags.contains) ?? true
            else { return nil }
            return id
        }
    }

    private func page(of keys: ArraySlice<EntityKey>, in selection: Selection<Key>) async throws -> KeyPage<Key> {
        let size = 512
        var page = KeyPage(try await store.withDraft { try await select(Array(keys.prefix(size)), in: selection, $0) })
        if keys.count > size { page.next = { [self] in try await self.page(of: keys.dropFirst(size), in: selection) } }
        return page
    }

    private func load(_ keys: [EntityKey]) async throws -> [Key: Entry<Entity>] {
        let hold = try await store.holdPresent(keys)
        return withExtendedLifetime(hold) { entries(keys) }
    }

    /// The unexpired entries in memory, as of one moment.
    private func entries(_ keys: [EntityKey]) -> [Key: Entry<Entity>] {
        let (records, excerpt) = store.state.withLock { state in
            (keys.map { state.graph[$0] }, state.graph.excerpt(of: keys))
        }
        let now = info.now
        var found: [Key: Entry<Entity>] = [:]
        for case (let key, let record?) in zip(keys, records) where !record.metadata.isExpired(at: now) {
            if let entry: Entry<Entity> = record.entry(holding: excerpt.value(of: key)) {
                found[entry.value.id] = entry
            }
        }
        return found
    }
}
