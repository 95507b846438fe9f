import Foundation
import Larder

extension Archive {
    /// Writes the draft as one batch, or throws ``Overtaken``.
    ///
    /// Where that is not atomic, the order limits the harm of a crash: children come before their parents, and a
    /// tombstone before its removal.
    func save(_ draft: Draft, _ records: RecordReader) async throws {
        try refuseRequiredCycles(among: draft.written, in: draft)
        let changes = draft.storedChanges
        // Holders are told from the references that a record had before.
        if draft.ledger.holders != nil, !records.isWiped { try await records.read(changes.map(\.name)) }

        var (batch, removals): ([AnyMutation], [String]) = ([], draft.forgottenTombstones.map(Self.tombstoneKey))
        batch.reserveCapacity(changes.count + 2 * draft.refilings.count)
        for change in changes {
            if let bytes = try bytes(after: change, in: draft, old: records.known(change.name)) {
                batch.append(AnyMutation(change.name, bytes))
            } else {
                removals.append(change.name)
            }
        }
        for change in draft.refiledRecords {
            guard var record = records.known(change.name), let entries = change.indexEntries else { continue }
            record.indexEntries = entries
            batch.append(AnyMutation(change.name, record.bytes))
        }
        let groups = try await draft.writeRefilings(to: &batch, records)
        batch += draft.attachments.map { AnyMutation($0.key, $0.value) }
        batch += removals.map { AnyMutation($0, nil) }

        var ledger = draft.ledger
        guard try await waitForTurn(in: ledger) else { throw Overtaken() }
        if draft.endsTurn || !draft.hasTurn { ledger.turn = nil }
        ledger.collection?.noteWrites(draft.written.count)
        ledger.journal.append(isShared && draft.clearing == nil ? changes.map(\.name) + groups : nil)
        let tombstones = draft.tombstones.map { AnyMutation(Self.tombstoneKey($0.key), $0.value.bytes) }
        try await write(&ledger, before: tombstones, after: exchange(&batch, with: []))
        draft.ledger = ledger
    }

    /// The new record, or nil if it is deleted. It notes the references that come and go.
    private func bytes(after change: StoredChange, in draft: Draft, old: StoredRecord?) throws -> Data? {
        guard let record = change.record else {
            draft.noteReferences(of: change.name, from: old, to: nil)
            return nil
        }
        var new = try encode(record, in: draft)
        if let entries = change.indexEntries {
            new.indexEntries = entries
        } else if let old, draft.ledger.indexes.contains(where: { $0.covers(change.name) }) {
            new.indexEntries = old.indexEntries
        }
        draft.noteReferences(of: change.name, from: old, to: new)
        return new.bytes
    }

    func encode(_ record: Record, in draft: Draft) throws -> StoredRecord {
        let entity = record.revision.template.entity
        let type = try entity.key.persistentType
        let required = Set(record.revision.links.isEmpty ? [] : entity.withRequiredChildren.children.map(\.key))
        var names: [EntityKey: String] = [:]
        var references: [String: StoredRecord.Reference] = [:]
        for child in record.revision.links {
            guard let generation = draft[child]?.generation else { continue }
            let name = try catalog.storedKey(of: child)
            names[child] = name
            references[name] = StoredRecord.Reference(generation: generation, isRequired: required.contains(child))
        }
        var metadata = record.metadata
        metadata.version = nil
        do {
            return StoredRecord(
                stamp: record.stamp, generation: record.generation, modelVersion: type.storedVersion,
                metadata: metadata, references: references, history: record.history,
                json: try type.encode(entity, referringTo: names))
        } catch {
            throw StorageError.unencodable(error, from: type, layer: EntityStore.name, key: "\(entity.key.id)")
        }
    }

    /// To decode a cycle, one of its entities must be able to do without the next. Only indirect enums allow otherwise.
    private func refuseRequiredCycles(among keys: [EntityKey], in draft: Draft) throws {
        var path: Set<EntityKey> = []
        let parents = keys.filter { $0.kind.holdsEntities && draft[$0]?.revision.links.isEmpty == false }
        try walkDepthFirst(from: parents) { key in
            path.insert(key)
            let required = draft[key]?.revision.template.entity.withRequiredChildren.children.map(\.key) ?? []
            guard required.contains(where: path.contains) else { return required }
            throw StorageError.entities(
                .unencodable, key: key,
                """
                \(key) is in a cycle of required fields, which could not be loaded again. Nothing was written. \
                Make one of the fields optional, or an array.
                """)
        } leave: { key in
            path.remove(key)
        }
    }
}
