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

/// The members are those of ``parts``, then ``entities``. Appending moves full runs into parts, so that it never has
/// to rewrite more than a few short records.
struct NamedList<Entity: Identifiable & Sendable>: AliasEntity where Entity.ID: Sendable {
    enum CodingKeys: CodingKey { case id, parts, entities }

    let id: String
    var parts: [ListPart<Entity>] = []
    var entities: [Entity]

    init(id: String, entities: [Entity]) {
        self.id = id
        var seen: Set<Entity.ID> = []
        self.entities = entities.filter { seen.insert($0.id).inserted }
    }

    var members: [Entity] { parts.isEmpty ? entities : parts.flatMap(\.members) + entities }

    static var nestedEntities: [NestedEntity<Self>] { [NestedEntity(\.parts), NestedEntity(\.entities)] }
}

/// A run of one list's members, or a run of lower parts. Its id is a random number, a space and the list's name.
struct ListPart<Entity: Identifiable & Sendable>: AliasEntity, AnyListPart where Entity.ID: Sendable {
    let id: String
    /// Zero for a run of members.
    var height = 0
    var parts: [ListPart] = []
    var entities: [Entity] = []

    var members: [Entity] { parts.flatMap(\.members) + entities }

    static var nestedEntities: [NestedEntity<Self>] { [NestedEntity(\.parts), NestedEntity(\.entities)] }

    static func list(named name: String) -> EntityKey { EntityKey(NamedList<Entity>.self, name) }
}

private protocol AnyListPart {
    static func list(named name: String) -> EntityKey
}

extension EntityKey {
    /// For a ``ListPart``: the list that it belongs to.
    var list: EntityKey? {
        guard let part = type as? any AnyListPart.Type else { return nil }
        return (id as? String)?.afterSpace.map { part.list(named: $0) }
    }
}

extension NamedEntity: Encodable, Decodable, PersistentEntity where Entity: PersistentEntity {
    static var storedName: String { "alias(\(Entity.storedName))" }
}

extension NamedList: Encodable, Decodable, PersistentEntity where Entity: PersistentEntity {
    static var storedName: String { "list(\(Entity.storedName))" }

    init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: CodingKeys.self)
        id = try fields.decode(String.self, forKey: .id)
        // Format version 1 had no parts.
        parts = try fields.contains(.parts) ? fields.decode([ListPart<Entity>].self, forKey: .parts) : []
        entities = try fields.decode([Entity].self, forKey: .entities)
    }
}

extension ListPart: Encodable, Decodable, PersistentEntity where Entity: PersistentEntity {
    static var storedName: String { "part(\(Entity.storedName))" }
}
