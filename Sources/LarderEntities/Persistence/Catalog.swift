import Foundation
import Larder

/// Translates between entities' keys and the keys that they are stored under, `entity:<stored name>:<id>`.
final class Catalog: Sendable {
    /// A stored key, which an entity's key keeps once a catalog has checked its type and spelled it.
    final class Spelling: Sendable {
        fileprivate let catalog: Catalog
        fileprivate let text: String

        fileprivate init(_ text: String, by catalog: Catalog) { (self.text, self.catalog) = (text, catalog) }
    }

    static let prefix = "entity:"

    /// By key prefix: the types that the store has met, and all that those can hold.
    private let types = Locked<[String: any PersistentEntity.Type]>([:])
    private let prefixes = Locked<[ObjectIdentifier: String]>([:])

    func keyPrefix(of type: Any.Type) throws -> String {
        if let prefix = prefixes.withLock({ $0[ObjectIdentifier(type)] }) { return prefix }
        let prefix = try register(Self.persistent(type))
        _ = try keyPrefixes(heldBy: type)
        prefixes.withLock { $0[ObjectIdentifier(type)] = prefix }
        return prefix
    }

    /// The key prefixes of all that an entity of the type can hold.
    func keyPrefixes(heldBy type: Any.Type) throws -> Set<String> {
        Set(try typesHeld(by: type).compactMap { $0 as? any PersistentEntity.Type }.map(register))
    }

    var knownTypes: [Any.Type] { types.withLock { $0.values.map { $0 as Any.Type } } }

    static func isAlias(_ storedKey: String) -> Bool {
        storedKey.starts(withBytesOf: prefix + "alias(") || storedKey.starts(withBytesOf: prefix + "list(")
    }

    func storedKey(of key: EntityKey) throws -> String {
        func spell() throws -> String { try (keyPrefix(of: key.type) + Self.text(of: key)).nfc }
        let spelling = try key.spelling { Spelling(try spell(), by: self) }
        return try spelling.catalog === self ? spelling.text : spell()
    }

    /// Nil if no type that the store knows has the stored name, or if the id is not one of that type.
    func key(storedAs storedKey: String) -> EntityKey? { storedKey.prefixAndID.flatMap(key(withPrefix:id:)) }

    /// The same for a stored key in its two parts.
    func key(withPrefix prefix: String, id: String) -> EntityKey? { types.withLock { $0[prefix] }?.key(withID: id) }

    /// The types that the store has met whose records can refer to an entity of the same type as one of `keys`.
    func types(holding keys: [EntityKey]) -> [any PersistentEntity.Type] {
        let wanted = Set(keys.map { ObjectIdentifier($0.type) })
        return types.withLock { $0 }.sorted { $0.key < $1.key }.map(\.value).filter { type in
            var (unvisited, seen): ([Any.Type], Set<ObjectIdentifier>) = ([type], [])
            while let next = unvisited.popLast() {
                let nested = (next as? any EntityContainer.Type)?.nestedTypes ?? []
                if nested.contains(where: { wanted.contains(ObjectIdentifier($0)) }) { return true }
                // An entity in between has a record of its own.
                unvisited += nested.filter {
                    !($0 is any PersistentEntity.Type) && seen.insert(ObjectIdentifier($0)).inserted
                }
            }
            return false
        }
    }

    static func persistent(_ type: Any.Type) throws -> any PersistentEntity.Type {
        if let persistent = EntityKind.of(type).persistent { return persistent }
        let culprit = (type as? any AliasEntity.Type)?.nestedTypes.last ?? type
        throw StorageError.entities(
            .unsupported, "this store persists its entities, and \(culprit) cannot be. Conform it to PersistentEntity.")
    }

    private func register(_ type: any PersistentEntity.Type) throws -> String {
        let name = type.storedName
        guard !name.isEmpty, !name.utf8.contains(UInt8(ascii: ":")) else {
            throw StorageError.entities(
                .invalidArgument, "the stored name of \(type) is empty or has a colon. Choose another.")
        }
        let prefix = "\(Self.prefix)\(name):"
        let owner = types.withLock { types in
            if types[prefix] == nil { types[prefix] = type }
            return types[prefix] ?? type
        }
        guard owner == type else {
            throw StorageError.entities(
                .invalidArgument,
                "\(owner) and \(type) have the same stored name, \(StorageError.quote(name)). Give each its own.")
        }
        return prefix
    }

    private static func text(of key: EntityKey) throws -> String {
        if case .integer(let number) = key.identifier { return String(number) }
        if case .text(let text) = key.identifier { return text }
        do {
            guard let id = key.id as? any Encodable else { throw MalformedBytes("its id is not Encodable") }
            return String(decoding: try JSONEncoder.sharedForEntities.encode(id), as: UTF8.self)
        } catch {
            throw StorageError.unencodable(error, from: key.type, layer: EntityStore.name, key: "\(key.id)")
        }
    }
}

extension EntityKey {
    /// Throws `.unsupported` if the type is not one.
    var persistentType: any PersistentEntity.Type { get throws { try kind.persistent ?? Catalog.persistent(type) } }
}

extension PersistentEntity {
    fileprivate static func key(withID text: String) -> EntityKey? {
        if ID.self == Int.self { return Int(text).map { EntityKey(.of(Self.self), .integer($0)) } }
        if ID.self == String.self { return EntityKey(.of(Self.self), .text(text)) }
        return (try? JSONDecoder.sharedForEntities.decode(ID.self, from: Data(text.utf8))).map {
            EntityKey(Self.self, $0)
        }
    }
}
