import Foundation
import Larder

/// Takes back all tentative writes, makes final ones, and then makes tentative ones again, within one draft.
///
/// An entity that was only tentative is taken out softly: its parents and handles keep their place for it, since it
/// will usually be written again. ``finish(renaming:)`` settles those that were not.
package final class Rebase {
    private let tentative: TentativeDraft
    /// The originals that have been put back.
    private var originals: [EntityKey: Original] = [:]
    /// Each entity that the draft has written, as the last whole transaction left it.
    private var latest: [EntityKey: Record?] = [:]
    /// What the final writes left. One with children is encoded at once, while those are as it refers to them.
    private var confirmed: [EntityKey: (record: Record?, bytes: Data?)] = [:]
    private var replayed: Set<EntityKey> = []
    /// The entities that only tentative writes had made, with the generation by which stored parents know them.
    private var newcomers: [EntityKey: UInt64] = [:]

    private var draft: Draft { tentative.draft }
    private var archive: Archive { tentative.archive }

    /// Puts the originals back.
    package init(in tentative: TentativeDraft) async throws {
        self.tentative = tentative
        for (key, bytes) in try await tentative.attachments(withPrefix: Original.keyPrefix) {
            tentative.attach(nil, at: key)
            guard let entity = archive.catalog.key(storedAs: String(key.dropFirst(Original.keyPrefix.count))) else {
                continue
            }
            do {
                originals[entity] = try Original.read(bytes, storedAs: key)
            } catch  where StorageError.Code.corrupt ~= error {
                // The entity stays as it is shown, until the server next changes it.
                archive.storage.layer.info.reportAtFront(error)
            }
        }
        try await draft.skippingUnreadable(Array(originals.keys)) { try await draft.load($0) }
        // What the app may write directly, such as an alias, stays as the app has left it.
        originals = originals.filter { [originals] key, original in
            // The parts of a list go the way of the list.
            let (key, original) = key.list.flatMap { list in originals[list].map { (list, $0) } } ?? (key, original)
            return tentative.isListed(key.type) || draft[key].map { $0.stamp <= original.stamp } ?? true
        }
        for (key, original) in originals where original.record == nil { newcomers[key] = draft[key]?.generation }
        try await noting {
            try await draft.skippingUnreadable(Array(originals.keys)) { keys in
                try await draft.restore(Dictionary(uniqueKeysWithValues: keys.map { ($0, originals[$0]?.record) }))
            }
        }
        // One that the model no longer decodes is as good as damaged.
        originals = originals.filter { latest[$0.key] != nil }
    }

    /// Makes final writes, whatever the stamps are. Returns the stored keys of the entities that it set or removed.
    package func confirm(_ transaction: EntityTransaction) async throws -> Set<String> {
        let stamp = draft.store.makeStamp()
        let written = try await confirming { try await tentative.run(transaction, stamp: stamp) }
        // A parent that has only lost a child keeps its stamp.
        return Set(try written.filter { draft[$0]?.stamp ?? stamp >= stamp }.map(tentative.name))
    }

    /// Removes, for good, the entities of the listed types that have not been written since `stamp` was made.
    package func removeEntities(stampedBefore stamp: Double) async throws {
        var outdated: [EntityKey] = []
        for type in tentative.types {
            let keys = (try await archive.keys(of: type) + latest.keys.filter { $0.type == type }).distinct
            try await draft.readHeaders(keys)
            outdated += keys.filter { key in
                (latest[key].map { $0?.stamp } ?? draft[key]?.stamp ?? draft.headers[key]?.stamp) ?? stamp < stamp
            }
        }
        try await confirming { try await draft.remove(outdated, Precedence(stamp: stamp) { _ in true }) }
    }

    /// Makes tentative writes, except to the entities that it is to spare. A transaction that fails makes none.
    package func replay(
        _ transaction: EntityTransaction, sparing isSpared: (String) -> Bool
    ) async throws -> TentativeDraft.Footprint {
        let mark = tentative.mark
        var hasFailed = false
        do {
            try await tentative.runTentatively(transaction)
        } catch  where !isFailureOfStorage(error) {
            hasFailed = true
        }
        var footprint = try tentative.footprint(of: transaction, since: mark)
        if hasFailed { footprint.written = [] }

        let written = tentative.keysWritten(since: mark)
        let unwanted = Set(try written.filter { try hasFailed || isSpared(tentative.name(of: $0)) })
        try await revert(written.filter(unwanted.contains))
        replayed.formUnion(written.filter { !unwanted.contains($0) })
        note(written)
        return footprint
    }

    /// Saves the new originals, and settles what has gone or come back.
    ///
    /// - Parameter rename: Gives the id that has replaced another. Parents and handles of the old one move to it.
    package func finish(renaming rename: (any Codable) throws -> any Codable) async throws {
        let unseen = replayed.filter { confirmed[$0] == nil && originals[$0] == nil }
        let stored = try await archive.readDespiteDamage(unseen.map(tentative.name))
        for key in replayed { try tentative.keepOriginal(try originalRecord(of: key, stored: stored), of: key) }

        let gone = latest.keys.filter { draft[$0] == nil }
        var moves: [EntityKey: EntityKey] = [:]
        for key in gone where newcomers[key] != nil {
            guard let id = key.id as? any Codable, let type = key.type as? any PersistentEntity.Type,
                let new = type.key(withID: try rename(id)), new != key
            else { continue }
            moves[key] = new
        }
        try await draft.move(moves, exceptInStored: tentative.isListed)
        try draft.drop(Set(gone), from: gone.flatMap(draft.parents))
        draft.removed.formUnion(gone)
        try await draft.relinkParents(of: originals.keys.filter { draft.committed($0) == nil && draft[$0] != nil })
        for key in originals.keys { draft.keepRevisionIfUnchanged(of: key) }
    }

    /// Has handles and queries follow ids that an earlier commit replaced, of which this store may not have heard.
    package func follow<ID: Codable & Hashable>(_ newIDs: [ID: ID]) async throws {
        var moves: [EntityKey: EntityKey] = [:]
        for type in tentative.types {
            for (old, new) in newIDs {
                guard let key = type.key(withID: old) else { break }
                moves[key] = type.key(withID: new)
            }
        }
        try await draft.redirect(moves)
    }

    private func originalRecord(of key: EntityKey, stored: [String: Data]) throws -> Data? {
        if let (record, bytes) = confirmed[key] {
            return try bytes ?? record.map { try archive.encode($0, in: draft).bytes }
        }
        return try originals[key].map(\.record) ?? stored[tentative.name(of: key)]
    }

    @discardableResult
    private func confirming(_ write: () async throws -> Void) async throws -> [EntityKey] {
        let written = try await noting(write)
        for key in written {
            let parent = draft[key].flatMap { $0.revision.links.isEmpty ? nil : $0 }
            confirmed[key] = (draft[key], try parent.map { try archive.encode($0, in: draft).bytes })
        }
        return written
    }

    @discardableResult
    private func noting(_ write: () async throws -> Void) async throws -> [EntityKey] {
        let mark = tentative.mark
        try await write()
        let written = tentative.keysWritten(since: mark)
        note(written)
        return written
    }

    private func note(_ written: [EntityKey]) {
        for key in written {
            if let generation = newcomers[key], draft[key]?.generation != generation {
                draft.amend(key) { $0.generation = generation }
            }
            latest[key] = .some(draft[key])
        }
    }

    /// Puts entities back as the last whole transaction left them.
    private func revert(_ keys: [EntityKey]) async throws {
        guard !keys.isEmpty else { return }
        var untouched: [EntityKey: String] = [:]
        for key in keys {
            if let record = latest[key] {
                draft.putBack(record, for: key)
            } else {
                untouched[key] = try tentative.name(of: key)
            }
        }
        guard !untouched.isEmpty else { return }
        let stored = try await archive.readDespiteDamage(Array(untouched.values))
        try await draft.restore(untouched.mapValues { stored[$0] })
    }

    /// Such a failure says nothing about the transaction, so it must fail the draft.
    private func isFailureOfStorage(_ error: any Error) -> Bool {
        guard let error = error as? StorageError else { return error is CancellationError }
        guard error.code != .corrupt, error.code != .undecodable else { return false }
        return error.code == .unavailable || archive.storage.layer.info.subtree.contains { $0.name == error.layer }
    }
}

extension PersistentEntity {
    fileprivate static func key(withID id: any Codable) -> EntityKey? { (id as? ID).map { EntityKey(Self.self, $0) } }
}
