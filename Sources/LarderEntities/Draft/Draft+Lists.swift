import Larder

// A list that is appended to is a shallow tree of ``ListPart``s. An append rewrites the list's own record, which is
// short, and now and then adds a part. Parts have no life of their own: they go when the list is replaced or removed.
extension Draft {
    /// How many members, or lower parts, make a part.
    private static let partLength = 32

    /// Stores entities, and adds those that are not yet members to the end of a list.
    func append<Entity: Identifiable & Sendable>(
        _ entities: [Entity], toListNamed name: String, _ precedence: Precedence
    ) async throws where Entity.ID: Sendable {
        let (roots, key) = (entities.map(AnyEntity.init), EntityKey(NamedList<Entity>.self, name))
        try await load([key])
        try await store(roots, precedence)
        guard let stamp = try stamp(for: key, after: precedence) else {
            outcome.wasDiscarded = true
            outcome.discardedCount += 1
            return
        }
        let current = self[key]?.revision
        var list = current?.template.entity.value as? NamedList<Entity> ?? NamedList(id: name, entities: [])
        let last = Set(current?.links ?? [])
        for member in roots.map(\.key).distinct where !last.contains(member) && !isInPart(member, of: key) {
            if let entity = self[member]?.revision.template.entity.value as? Entity { list.entities.append(entity) }
        }
        if list.entities.count >= Self.partLength { try await makeParts(in: &list, stamp: stamp) }
        link(AnyEntity(list), stamp: stamp)
    }

    /// The parts of those of `keys` that are lists or parts, at any depth.
    func parts(of keys: some Sequence<EntityKey>) async throws -> [EntityKey] {
        var found: Set<EntityKey> = []
        var level = keys.filter(\.kind.isAlias)
        while !level.isEmpty {
            try await readHeaders(level)
            let children = level.flatMap { key in
                self[key]?.revision.links ?? headers[key]?.references.keys.compactMap {
                    records?.catalog.key(storedAs: $0)
                } ?? []
            }
            level = children.filter { $0.list != nil && found.insert($0).inserted }
        }
        return Outside.ordered(found)
    }

    private func isInPart(_ member: EntityKey, of list: EntityKey) -> Bool {
        parents(of: member).contains { $0.list == list && self[$0]?.revision.links.contains(member) == true }
    }

    private func makeParts<Entity>(in list: inout NamedList<Entity>, stamp: Double) async throws {
        let hollow = Set(list.parts.map { AnyEntity($0).key }.filter(isHollow))
        list.parts.removeAll { hollow.contains(AnyEntity($0).key) }
        try erase(hollow.union(await parts(of: hollow)))

        func makeID() -> String { "\(String(EntryMetadata.makeVersion(), radix: 16)) \(list.id)" }
        var rest = list.entities[...]
        while rest.count >= Self.partLength {
            var part = ListPart(id: makeID(), entities: Array(rest.prefix(Self.partLength)))
            rest = rest.dropFirst(Self.partLength)
            link(AnyEntity(part), stamp: stamp)
            // Heights only fall towards the end, so the parts that are as high as the new one are the last.
            while list.parts.suffix(Self.partLength - 1).count(where: { $0.height == part.height }) == Self.partLength
                - 1
            {
                let lower = list.parts.suffix(Self.partLength - 1) + [part]
                list.parts.removeLast(Self.partLength - 1)
                part = ListPart(id: makeID(), height: part.height + 1, parts: Array(lower))
                link(AnyEntity(part), stamp: stamp)
            }
            list.parts.append(part)
        }
        list.entities = Array(rest)
    }

    /// Whether removals have left a part without members.
    private func isHollow(_ part: EntityKey) -> Bool {
        self[part]?.revision.links.allSatisfy { $0.list != nil && isHollow($0) } ?? true
    }

    /// Writes a list or a part, whose children are all there already.
    private func link(_ entity: AnyEntity, stamp: Double) {
        let links = entity.children.map(\.key)
        let snapshot = Snapshot(entity, children: links.compactMap { self[$0]?.revision.template })
        set(record(Revision(snapshot, links: links), stamp: stamp, for: entity.key), for: entity.key)
    }
}
