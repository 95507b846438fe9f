extension EntityStore {
    // MARK: In memory

    /// The entity, if it is in memory. It never waits for a write or for I/O.
    public func find<Entity: Identifiable & Sendable>(_ type: Entity.Type, id: Entity.ID) -> EntityHandle<Entity>?
    where Entity.ID: Sendable {
        Hold(presentAmong: [EntityKey(type, id)], in: self).ifNotEmpty.map(EntityHandle.init(entity:))
    }

    /// Those of the entities that are in memory, in the order of `ids`.
    public func find<Entity: Identifiable & Sendable>(
        _ type: Entity.Type, ids: some Sequence<Entity.ID>
    ) -> EntityHandle<[Entity]> where Entity.ID: Sendable {
        EntityHandle(collection: Hold(presentAmong: ids.map { EntityKey(type, $0) }, in: self))
    }

    /// The alias, if it is in memory. The handle follows the alias to whichever entity it names.
    public func find<Entity: Identifiable & Sendable>(named alias: EntityAlias<Entity>) -> EntityHandle<Entity>?
    where Entity.ID: Sendable {
        find(NamedEntity<Entity>.self, id: alias.name)?.map { $0.entity }
    }

    /// The alias of a collection, if it is in memory. The handle follows the alias as members come and go.
    public func find<Entity: Identifiable & Sendable>(named alias: EntityAlias<[Entity]>) -> EntityHandle<[Entity]>?
    where Entity.ID: Sendable {
        find(NamedList<Entity>.self, id: alias.name)?.map { $0.members }
    }

    // MARK: In memory or persisted

    /// The entity, with all that it holds, or nil if it is neither in memory nor persisted.
    public func load<Entity: Identifiable & Sendable>(
        _ type: Entity.Type, id: Entity.ID
    ) async throws -> EntityHandle<Entity>? where Entity.ID: Sendable {
        try await holdPresent([EntityKey(type, id)]).ifNotEmpty.map(EntityHandle.init(entity:))
    }

    /// Those of the entities that are in memory or persisted, in the order of `ids`.
    public func load<Entity: Identifiable & Sendable>(
        _ type: Entity.Type, ids: some Sequence<Entity.ID>
    ) async throws -> EntityHandle<[Entity]> where Entity.ID: Sendable {
        EntityHandle(collection: try await holdPresent(ids.map { EntityKey(type, $0) }))
    }

    /// The alias, or nil if it is neither in memory nor persisted.
    public func load<Entity: Identifiable & Sendable>(named alias: EntityAlias<Entity>) async throws -> EntityHandle<
        Entity
    >?
    where Entity.ID: Sendable {
        try await load(NamedEntity<Entity>.self, id: alias.name)?.map { $0.entity }
    }

    /// The alias of a collection, or nil if it is neither in memory nor persisted.
    public func load<Entity: Identifiable & Sendable>(
        named alias: EntityAlias<[Entity]>
    ) async throws -> EntityHandle<[Entity]>? where Entity.ID: Sendable {
        try await load(NamedList<Entity>.self, id: alias.name)?.map { $0.members }
    }

    // MARK: Present or not

    /// Loads the entity and follows it. If it is absent, the handle shows nil until it is stored.
    public func observe<Entity: Identifiable & Sendable>(
        _ type: Entity.Type, id: Entity.ID
    ) async throws -> EntityHandle<Entity> where Entity.ID: Sendable {
        EntityHandle(entity: try await holdAll([EntityKey(type, id)]))
    }

    /// Loads the entities and follows them. The handle shows those that are present, in the order of `ids`.
    public func observe<Entity: Identifiable & Sendable>(
        _ type: Entity.Type, ids: some Sequence<Entity.ID>
    ) async throws -> EntityHandle<[Entity]> where Entity.ID: Sendable {
        EntityHandle(collection: try await holdAll(ids.map { EntityKey(type, $0) }))
    }

    /// Loads the alias and follows it. While it names nothing, the handle shows nil.
    public func observe<Entity: Identifiable & Sendable>(
        named alias: EntityAlias<Entity>
    ) async throws -> EntityHandle<Entity> where Entity.ID: Sendable {
        try await observe(NamedEntity<Entity>.self, id: alias.name).map { $0.entity }
    }

    /// Loads the alias of a collection and follows it. While it names nothing, the handle shows nil.
    public func observe<Entity: Identifiable & Sendable>(
        named alias: EntityAlias<[Entity]>
    ) async throws -> EntityHandle<[Entity]> where Entity.ID: Sendable {
        try await observe(NamedList<Entity>.self, id: alias.name).map { $0.members }
    }

    func holdPresent(_ keys: [EntityKey]) async throws -> Hold {
        let inMemory = Hold(presentAmong: keys, in: self)
        guard archive != nil, inMemory.keys.count < keys.count else { return inMemory }
        return try await withDraft { draft in
            try await draft.load(state.withLock { keys.map($0.graph.current) }, skippingExpired: true)
            return Hold(presentAmong: keys, in: self)
        }
    }

    private func holdAll(_ keys: [EntityKey]) async throws -> Hold {
        let now = info.now
        let hasExpired = state.withLock { state in
            keys.contains { state.graph[$0] != nil && !state.graph.shows($0, at: now) }
        }
        // Holding an expired entity that has yet to be freed would bring it back. Nothing is freed during a write.
        if hasExpired { try await gate.run { withState { $0.graph.suspects += keys } } }
        let hold = Hold(keys, in: self)
        _ = try await holdPresent(keys)
        return hold
    }
}
