import Larder

/// What the store asks about an entity's type. A cast to a protocol is slow, so each type is looked at once.
final class EntityKind: Sendable {
    private static let known = Locked<[ObjectIdentifier: EntityKind]>([:])

    let type: Any.Type
    let holdsEntities: Bool
    let isAlias: Bool
    let persistent: (any PersistentEntity.Type)?
    let digest: Int

    private init(_ type: Any.Type) {
        self.type = type
        holdsEntities = type is any EntityContainer.Type
        isAlias = type is any AliasEntity.Type
        persistent = type as? any PersistentEntity.Type
        digest = ObjectIdentifier(type).hashValue
    }

    /// The one instance for a type.
    static func of(_ type: Any.Type) -> EntityKind {
        known.withLock { known in
            if let kind = known[ObjectIdentifier(type)] { return kind }
            let kind = EntityKind(type)
            known[ObjectIdentifier(type)] = kind
            return kind
        }
    }
}
