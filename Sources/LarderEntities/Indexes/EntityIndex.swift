import Larder

/// An index of any entity type, as a store's list of indexes takes it.
///
/// Unchecked: a class that has a subclass cannot be checked. Both only hold constants that are `Sendable`.
public class AnyEntityIndex: @unchecked Sendable {
    /// Where an index has an entity.
    struct Placement {
        let groups: [String]
        /// The sort key, a space, and the id's place among ties if it has one.
        let order: String
        /// Whether the id can be told from its place.
        let spellsID: Bool
    }

    /// The name that the index is persisted under.
    public let name: String
    /// The version of its declaration.
    public let version: Int

    let entityType: Any.Type
    let sortType: Any.Type
    /// Nil for an entity that is in no group.
    let place: @Sendable (AnyEntity) -> Placement?

    fileprivate init<Entity: Identifiable, Group: IndexKey, Key: IndexKey>(
        name: String, version: Int, sortKey: @escaping @Sendable (Entity) -> Key,
        groups: @escaping @Sendable (Entity) -> [Group]
    ) where Entity: SendableMetatype {
        (self.name, self.version, entityType, sortType) = (name, version, Entity.self, Key.self)
        let idType = Entity.ID.self as? any IndexKey.Type
        place = { any in
            guard let entity = any.value as? Entity else { return nil }
            var texts: [String] = []
            for group in groups(entity) { texts.append(group.indexValue.groupText) }
            guard !texts.isEmpty else { return nil }
            if texts.count > 1 { texts = Set(texts).sorted() }
            let order = sortKey(entity).indexValue.shortText + " "
            if case .integer(let id) = any.key.identifier {
                return Placement(groups: texts, order: order + id.indexValue.text, spellsID: true)
            }
            let tie = idType?.indexValue(of: entity.id) ?? IndexValue()
            return Placement(groups: texts, order: order + tie.shortText, spellsID: false)
        }
    }
}

/// Puts the entities of one type into groups, each in one order, so that a list of them is quick to show.
///
///     let assigned = EntityIndex<Issue, Int>("assigned", sortedBy: \.updatedAt) { issue in
///         issue.isOpen ? [issue.assigneeID] : []
///     }
///     let entities = EntityStore(persistingTo: database, indexes: [assigned])
///     let inbox = try await entities.query(assigned, in: 7, order: .reverse, limit: 50)
///
/// Entities with equal sort keys go by their ids. The closures see the entity's fields, and the fields and required
/// entities of whatever it holds. The collections and optionals of entities that lie deeper are shown empty. The index
/// follows every change to what they see.
///
/// - Important: The closures must depend on the entity alone, and not on the time or the locale. What they return is
///   stored, so raise `version` whenever you change them.
///
/// Unchecked: see ``AnyEntityIndex``.
public final class EntityIndex<Entity: Identifiable & Sendable, Group: IndexKey>: AnyEntityIndex, @unchecked Sendable
where Entity.ID: Sendable {
    /// Declares an index with groups.
    ///
    /// - Parameters:
    ///   - name: What the index is persisted under. Each of a store's indexes has its own.
    ///   - version: When it rises, the index is built anew from the stored entities.
    ///   - sortKey: The entity's place in each of its groups. Combine several with ``IndexValue``.
    ///   - groups: The groups that the entity is in, such as its labels. With none, the index leaves it out.
    public init<Key: IndexKey>(
        _ name: String, version: Int = 1, sortedBy sortKey: @escaping @Sendable (Entity) -> Key,
        groups: @escaping @Sendable (Entity) -> [Group]
    ) {
        super.init(name: name, version: version, sortKey: sortKey, groups: groups)
    }
}

extension EntityIndex where Group == SingleKey {
    /// Declares an index that has all the entities of a type in one list.
    ///
    ///     let byTitle = EntityIndex<Issue, SingleKey>("byTitle", sortedBy: \.title)
    public convenience init<Key: IndexKey>(
        _ name: String, version: Int = 1, sortedBy sortKey: @escaping @Sendable (Entity) -> Key
    ) {
        self.init(name, version: version, sortedBy: sortKey) { _ in [SingleKey()] }
    }
}

extension IndexKey {
    /// A cast to a known type is far cheaper than one to a protocol.
    fileprivate static func indexValue(of value: some Any) -> IndexValue? { (value as? Self)?.indexValue }
}
