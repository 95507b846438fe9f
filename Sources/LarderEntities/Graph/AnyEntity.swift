/// An entity of any type.
struct AnyEntity: Sendable {
    let key: EntityKey
    private(set) var value: any Sendable

    init<Entity: Identifiable & Sendable>(_ entity: Entity) where Entity.ID: Sendable {
        key = EntityKey(Entity.self, entity.id)
        value = entity
    }

    var isAlias: Bool { key.kind.isAlias }

    private var container: (any EntityContainer)? { key.kind.holdsEntities ? value as? any EntityContainer : nil }

    /// The entities that this one holds directly, in the order of their declaration.
    var children: [AnyEntity] {
        func collect<Container: EntityContainer>(_ container: Container) -> [AnyEntity] {
            var found: [AnyEntity] = []
            Container.slot.collect(container, &found)
            return found
        }
        guard let container else { return [] }
        return collect(container)
    }

    /// This entity with only the children that it cannot do without.
    var withRequiredChildren: AnyEntity {
        var entity = self
        entity.replaceChildren { _ in nil }
        return entity
    }

    /// This cut, with the children that `whole` can do without.
    func restoringChildren(from whole: AnyEntity) -> AnyEntity {
        func restore<Container: EntityContainer>(_ cut: Container) -> any Sendable {
            var container = cut
            if let whole = whole.value as? Container { Container.slot.restore(&container, whole) }
            return container
        }
        var entity = self
        if let container { entity.value = restore(container) }
        return entity
    }

    /// Returns false if a child was to be dropped, but is required.
    @discardableResult
    mutating func replaceChildren(_ replacement: (AnyEntity) -> AnyEntity?) -> Bool {
        func replace<Container: EntityContainer>(in container: Container) -> (any Sendable, Bool) {
            var container = container
            let isComplete = Container.slot.replace(&container, replacement)
            return (container, isComplete)
        }
        guard let container else { return true }
        let (replaced, isComplete) = replace(in: container)
        value = replaced
        return isComplete
    }
}
