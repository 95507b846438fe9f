import Synchronization

/// An entity's identity: its concrete type and its id.
///
/// A key is copied and looked up many times for each time that it is made. So it is one reference, and hashed once.
struct EntityKey: Hashable, Sendable {
    /// The usual ids are kept as they are, which is far quicker than an `AnyHashable`.
    ///
    /// Unchecked: `other` is only ever made from a `Sendable` value.
    enum Identifier: Equatable, @unchecked Sendable {
        case integer(Int)
        case text(String)
        indirect case other(AnyHashable)
    }

    private final class Identity: Sendable {
        let kind: EntityKind
        let identifier: Identifier
        let spelling = AtomicLazyReference<Catalog.Spelling>()

        init(_ kind: EntityKind, _ identifier: Identifier) { (self.kind, self.identifier) = (kind, identifier) }
    }

    private let identity: Identity
    private let digest: Int

    init(_ kind: EntityKind, _ identifier: Identifier) {
        identity = Identity(kind, identifier)
        switch identifier {
        case .integer(let id): digest = id.hashValue ^ kind.digest
        case .text(let id): digest = id.hashValue ^ kind.digest
        case .other(let id): digest = id.hashValue ^ kind.digest
        }
    }

    init<Entity: Identifiable>(_ type: Entity.Type, _ id: Entity.ID) where Entity.ID: Sendable {
        if Entity.ID.self == Int.self, let id = id as? Int {
            self.init(.of(type), .integer(id))
        } else if Entity.ID.self == String.self, let id = id as? String {
            self.init(.of(type), .text(id))
        } else {
            self.init(.of(type), .other(id))
        }
    }

    var kind: EntityKind { identity.kind }
    var type: Any.Type { identity.kind.type }
    var identifier: Identifier { identity.identifier }

    var id: Any {
        switch identifier {
        case .integer(let id): id
        case .text(let id): id
        case .other(let id): id.base
        }
    }

    /// What `spell` gave when this key, or a copy of it, was first asked.
    func spelling(_ spell: () throws -> Catalog.Spelling) rethrows -> Catalog.Spelling {
        try identity.spelling.load() ?? identity.spelling.storeIfNil(spell())
    }

    static func == (left: Self, right: Self) -> Bool {
        left.digest == right.digest && left.kind === right.kind && left.identifier == right.identifier
    }

    func hash(into hasher: inout Hasher) { hasher.combine(digest) }

    /// What sets and dictionaries call. The digest is a seeded hash already, so it is only mixed with the table's seed.
    func _rawHashValue(seed: Int) -> Int {
        let product = UInt64(truncatingIfNeeded: digest ^ seed).multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
        return Int(truncatingIfNeeded: product.high ^ product.low)
    }
}

extension Sequence<EntityKey> {
    /// The keys in order, each once.
    var distinct: [EntityKey] {
        var seen = Set<EntityKey>(minimumCapacity: underestimatedCount)
        return filter { seen.insert($0).inserted }
    }
}
