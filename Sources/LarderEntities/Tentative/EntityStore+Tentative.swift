import Foundation
import Larder

/// The types that tentative writes are for. Making this teaches the store their stored names.
package struct TentativeTypes: Sendable {
    let listed: [any PersistentEntity.Type]
    let known: Set<ObjectIdentifier>

    package init(_ types: [any PersistentEntity.Type], in store: EntityStore) throws {
        listed = types
        var (found, unvisited): (Set<ObjectIdentifier>, [Any.Type]) = ([], types)
        while let type = unvisited.popLast() {
            guard found.insert(ObjectIdentifier(type)).inserted else { continue }
            unvisited += (type as? any EntityContainer.Type)?.nestedTypes ?? []
            guard let persistent = type as? any PersistentEntity.Type else { continue }
            _ = try store.archive?.catalog.keyPrefix(of: type)
            if !(type is any AliasEntity.Type) { unvisited += persistent.aliasTypes }
        }
        known = found
    }
}

extension PersistentEntity {
    static var aliasTypes: [Any.Type] { [NamedEntity<Self>.self, NamedList<Self>.self] }
}

extension EntityStore {
    /// The storage that it persists to, if any.
    package var storageInfo: LayerInfo? { archive?.storage.layer.info }

    package var clock: any StorageClock { info.clock }

    /// Commits what `body` does as one transaction. `body` may run more than once.
    package func withTentativeDraft<Success>(
        of types: TentativeTypes, _ body: (TentativeDraft) async throws -> Success
    ) async throws -> Success {
        guard let archive else { throw StorageError.entities(.unsupported, "this store does not persist.") }
        return try await withDraft { draft in
            for prefix in try types.listed.map(archive.catalog.keyPrefix)
            where !draft.ledger.keptPrefixes.contains(prefix) {
                draft.ledger.keptPrefixes.append(prefix)
            }
            return try await body(TentativeDraft(draft, archive: archive, types: types))
        }
    }

    /// The stored key of the entity, or of the one that it has become.
    package func storedKey<Entity: PersistentEntity>(of type: Entity.Type, id: Entity.ID) -> String? {
        let key = EntityKey(type, id)
        return try? archive?.catalog.storedKey(of: state.withLock { $0.graph.current(key) })
    }

    package func id<Entity: PersistentEntity>(of type: Entity.Type, storedAs name: String) -> Entity.ID? {
        guard let key = archive?.catalog.key(storedAs: name), key.type == type else { return nil }
        return key.id as? Entity.ID
    }
}
