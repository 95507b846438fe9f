import Foundation
import Larder

/// What is stored in place of a nested entity: `{"$entity": "entity:book:7"}`.
struct EntityReference: Codable {
    enum CodingKeys: String, CodingKey {
        case storedKey = "$entity"
    }

    let storedKey: String
}

/// Thrown for a reference that leads nowhere, and caught by the nearest array, dictionary or optional.
struct DroppedReference: Error {}

extension PersistentEntity {
    var entityKey: EntityKey { EntityKey(Self.self, id) }

    /// The entity as JSON, with a reference in place of each entity that `names` has a stored key for.
    static func encode(_ entity: AnyEntity, referringTo names: [EntityKey: String]) throws -> Data {
        guard let value = entity.value as? Self else { throw MalformedBytes("it is of another type") }
        guard !names.isEmpty else { return try JSONEncoder.sharedForEntities.encode(value) }
        return try JSONEncoder.sharedForEntities.encode(ReferenceEncoder.Contents(value: value, names: names))
    }

    /// Decodes or migrates a stored entity, taking its children from `references`.
    static func decode(_ stored: StoredRecord, references: [String: Snapshot]) throws -> AnyEntity {
        guard stored.modelVersion <= storedVersion else {
            throw MalformedBytes("it was stored by version \(stored.modelVersion) of the model, which is newer")
        }
        // Most entities hold no others, and need not pay for the decoder that looks for references.
        if stored.references.isEmpty, stored.modelVersion == storedVersion {
            return AnyEntity(try JSONDecoder.sharedForEntities.decode(Self.self, from: stored.json))
        }
        let decoder = JSONDecoder.forEntities
        decoder.userInfo[.modelVersion] = stored.modelVersion
        decoder.userInfo[.references] = references
        do {
            return AnyEntity(try decoder.decode(Root<Self>.self, from: stored.json).entity)
        } catch DecodingError.keyNotFound(let key, let context) {
            guard let type = self as? any DefaultingEntity.Type else { throw DecodingError.keyNotFound(key, context) }
            let defaults = FieldDefaults(type.storedDefaults, isTemplate: true)
            return AnyEntity(try defaults.decode(Root<Self>.self, from: stored.json, with: decoder).entity)
        }
    }
}

extension StoredRecord {
    /// The entity, with its children taken from `references`. The error of one that does not decode names it.
    func decode(_ key: EntityKey, references: [String: Snapshot]) throws -> Snapshot {
        let type = try key.persistentType
        do {
            let entity = try type.decode(self, references: references)
            guard entity.key == key else { throw MalformedBytes("it has another id") }
            return Snapshot(entity, children: Array(references.values))
        } catch {
            let cause = error is DroppedReference ? MalformedBytes("it requires an entity that is not stored") : error
            throw StorageError.undecodable(cause, as: type, layer: EntityStore.name, key: "\(key.id)")
        }
    }
}

private struct Root<Entity: PersistentEntity>: Decodable {
    let entity: Entity

    init(from base: any Decoder) throws {
        let decoder = ReferenceDecoder(base: base)
        let version = base.userInfo[.modelVersion] as? Int ?? Entity.storedVersion
        entity =
            try version < Entity.storedVersion ? Entity.migrate(from: version, decoder: decoder) : Entity(from: decoder)
    }
}

extension CodingUserInfoKey {
    // The initializer is failable only by its protocol, and never fails.
    static let references = CodingUserInfoKey(rawValue: "larder.entities.references")!
    fileprivate static let modelVersion = CodingUserInfoKey(rawValue: "larder.entities.modelVersion")!
}

extension JSONEncoder {
    /// Its options must stay as they are.
    static let sharedForEntities = forEntities

    package static var forEntities: JSONEncoder {
        let encoder = JSONEncoder()
        encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
        encoder.nonConformingFloatEncodingStrategy = .convertToString(
            positiveInfinity: "Infinity", negativeInfinity: "-Infinity", nan: "NaN")
        return encoder
    }
}

extension JSONDecoder {
    /// Its options must stay as they are.
    static let sharedForEntities = forEntities

    package static var forEntities: JSONDecoder {
        let decoder = JSONDecoder()
        decoder.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "Infinity", negativeInfinity: "-Infinity", nan: "NaN")
        return decoder
    }
}
