/// A typed name for an entity, or for an array of them.
///
///     extension EntityAlias<User> { static let currentUser = EntityAlias("currentUser") }
///     extension EntityAlias<[Post]> { static let feed = EntityAlias("feed") }
///
/// An alias keeps its value alive. Aliases of different types never collide, even with the same name.
public struct EntityAlias<Value>: Hashable, Sendable {
    /// The name, which is also what the alias is persisted under.
    public let name: String

    /// Creates an alias.
    public init(_ name: String) { self.name = name }
}

/// An alias in the graph is an aggregate like any other, whose id is its name.
protocol AliasEntity: Aggregate {}

struct NamedEntity<Entity: Identifiable & Sendable>: AliasEntity where Entity.ID: Sendable {
    let id: String
    var entity: Entity

    static var nestedEntities: [NestedEntity<Self>] { [NestedEntity(\.entity)] }
}

struct NamedList<Entity: Identifiable & Sendable>: AliasEntity where Entity.ID: Sendable {
    let id: String
    var entities: [Entity]

    init(id: String, entities: [Entity]) {
        self.id = id
        var seen: Set<Entity.ID> = []
        self.entities = entities.filter { seen.insert($0.id).inserted }
    }

    static var nestedEntities: [NestedEntity<Self>] { [NestedEntity(\.entities)] }
}

extension NamedEntity: Encodable, Decodable, PersistentEntity where Entity: PersistentEntity {
    static var storedName: String { "alias(\(Entity.storedName))" }
}

extension NamedList: Encodable, Decodable, PersistentEntity where Entity: PersistentEntity {
    static var storedName: String { "list(\(Entity.storedName))" }
}
