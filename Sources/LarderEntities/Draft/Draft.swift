import Foundation
import Larder

/// The changes of one transaction, laid over the graph. Nobody else sees them until they are committed.
///
/// A store has one draft open at a time. It belongs to one task and holds no lock, so it may call user code and wait.
final class Draft {
    /// A `removeAll`, as the observers of `storage(for:)` are to hear of it.
    struct Clearing {
        /// Nil for every type.
        var type: Any.Type?
        var prefix: String?

        func covers(_ other: Any.Type) -> Bool { type == nil || type == other }
    }

    let store: EntityStore
    let now: Date
    var ledger: Ledger
    /// Nil for a store that does not persist.
    let records: RecordReader?

    /// The new records, where nil is a removal. Ancestors are among them once ``reviseAncestors()`` has run.
    private(set) var changes: [EntityKey: Record?] = [:]
    /// The keys whose own record changed, children first.
    private(set) var written: [EntityKey] = []
    /// The entities that were removed, even if they were then stored again.
    var removed: Set<EntityKey> = []
    var tombstones: [Int: Tombstone] = [:]
    var removalStamps: [EntityKey: Double] = [:]
    /// What is persisted about entities that are about to be overwritten, and so need not be loaded.
    var headers: [EntityKey: RecordReader.Header] = [:]
    /// The entities that begin a new generation, which nothing that is persisted can refer to.
    var created: Set<EntityKey> = []
    var clearing: Clearing?
    /// The request of `storage(for:)` that the draft serves, and the keys that it names.
    var request = Request() { didSet { bringsLifetime = request.lifetime != nil } }
    var requested: Set<EntityKey> = []
    /// Asking the request takes a key path, which is too slow to do for each entity.
    private(set) var bringsLifetime = false
    /// Those of the requested keys for which a load found nothing.
    var missed: Set<EntityKey> = []
    var outcome = WriteOutcome()
    /// Records that are not entities and land in the same batch, by stored key. Nil is a removal.
    var attachments: [String: Data?] = [:]
    /// The entities that a transaction has read, updated or removed, as opposed to stored whatever they were.
    var consulted: [EntityKey] = []
    /// The entities whose handles are to show another from now on.
    var moves: [EntityKey: EntityKey] = [:]
    /// The same for the groups of indexes that are the ids of those entities.
    var movedGroups: [String: String] = [:]

    /// The stored keys of entities whose index entries are to be checked, though they have not changed.
    var toRefile: [String] = []
    var refilings: [Refiling] = []
    /// The records that are written or deleted, children first, once the draft's writes have ended.
    private(set) var storedChanges: [StoredChange] = []
    /// The records of which only the index entries change.
    var refiledRecords: [StoredChange] = []

    /// The queries that the draft opens, the new windows of any, and which of those must be read afresh.
    var opened: [OpenQueries.ID: OpenQueries.Query] = [:]
    var windows: [OpenQueries.ID: Window] = [:]
    var rereads: Set<OpenQueries.ID> = []
    var followed: Followed?
    /// The entities that were to be loaded for upkeep, and could not be read.
    var unreadable: Set<EntityKey> = []
    /// Those of the store's unreadable rows that the draft deals with.
    var retiredRows: Set<EntityKey> = []
    var collectedCount = 0
    /// False for a draft that only prepares for the one which the store has asked others to wait for.
    var endsTurn = true

    /// Children that have yet to be taken out of their parents' values.
    var pendingDrops: [EntityKey: PendingDrops] = [:]

    private let firstLedger: Ledger
    private var addedParents: [EntityKey: Set<EntityKey>] = [:]
    private var unrevised: [EntityKey] = []

    init(store: EntityStore, ledger: Ledger, now: Date) {
        self.store = store
        self.ledger = ledger
        self.now = now
        firstLedger = ledger
        records = store.archive.map(RecordReader.init)
    }

    /// Whether there is nothing to persist.
    var isEmpty: Bool {
        written.isEmpty && clearing == nil && attachments.isEmpty && refiledRecords.isEmpty
            && records?.purged.isEmpty != false && !ledger.differsInUpkeep(from: firstLedger)
            && !(endsTurn && hasTurn)
    }

    var hasTurn: Bool { ledger.turn.map { $0.owner == store.archive?.id } ?? false }

    /// Works out ``storedChanges``. Nothing may be written after this.
    func listStoredChanges() throws {
        guard let records else { return }
        settle()
        storedChanges = try written.distinct.map {
            StoredChange(name: try records.catalog.storedKey(of: $0), key: $0, record: self[$0])
        }
        guard !records.purged.isEmpty else { return }
        let purged = records.purged.subtracting(storedChanges.map(\.name)).sorted()
        storedChanges += purged.map { StoredChange(name: $0, key: nil, record: nil) }
    }

    /// The tombstones that the store has and will no longer keep.
    var forgottenTombstones: Range<Int> {
        let old = store.state.withLock { $0.ledger.tombstones }
        return old.clamped(to: 0..<ledger.tombstones.lowerBound)
    }

    subscript(key: EntityKey) -> Record? {
        if !pendingDrops.isEmpty { settleDrops(from: key) }
        return unsettled(key)
    }

    /// The record, which may still have the children in ``pendingDrops``.
    func unsettled(_ key: EntityKey) -> Record? { changes[key] ?? committed(key) }

    func committed(_ key: EntityKey) -> Record? { store.state.withLock { $0.graph[key] } }

    /// The keys that neither the draft nor memory has anything for.
    func unknown(among keys: [EntityKey]) -> [EntityKey] {
        store.state.withLock { state in keys.filter { changes[$0] == nil && state.graph[$0] == nil } }
    }

    /// Whether `find` would give the entity. One that has expired is left only to those who hold it.
    func shows(_ key: EntityKey) -> Bool {
        guard let record = self[key] else { return false }
        return !record.metadata.isExpired(at: now) || store.state.withLock { $0.graph.shows(key, at: now) }
    }

    /// May include entities that have dropped the child in this draft.
    func parents(of key: EntityKey) -> [EntityKey] {
        store.state.withLock { Array($0.graph.nodes[key]?.parents ?? []) } + (addedParents[key] ?? [])
    }

    func value(of key: EntityKey) -> Snapshot? {
        reviseAncestors()
        return Excerpt(of: [key]) { self[$0]?.revision }.value(of: key)
    }

    /// Spares a large write the growing of its tables, step by step.
    func reserve(forWrites count: Int) {
        changes.reserveCapacity(changes.count + count)
        created.reserveCapacity(created.count + count)
    }

    /// Writes or removes a record.
    func set(_ record: Record?, for key: EntityKey) {
        var record = record
        record?.history.commit = ledger.journal.next
        adopt(record, for: key)
        written.append(key)
    }

    /// Changes memory only, to what is persisted already.
    func adopt(_ record: Record?, for key: EntityKey) {
        if record?.revision !== self[key]?.revision {
            unrevised.append(key)
            for child in record?.revision.links ?? [] { addedParents[child, default: []].insert(key) }
        }
        changes[key] = .some(record)
    }

    /// Writes a parent that has gained ``pendingDrops``, at a cost that does not grow with its children.
    func noteDrops(from key: EntityKey) {
        guard var record = unsettled(key) else { return }
        record.revision = Revision(record.revision.template, links: record.revision.links)
        record.history.commit = ledger.journal.next
        changes[key] = record
        unrevised.append(key)
        written.append(key)
    }

    /// Makes ``changes`` complete.
    func settle() {
        for key in Array(pendingDrops.keys) { settleDrops(from: key) }
        reviseAncestors()
    }

    /// Gives a new revision to each ancestor of what has changed, once, however many paths lead to it.
    func reviseAncestors() {
        guard !unrevised.isEmpty else { return }
        let related = store.state.withLock { state in
            exchange(&unrevised, with: []).filter {
                $0.kind.holdsEntities || addedParents[$0] != nil || state.graph.nodes[$0]?.parents.isEmpty == false
            }
        }
        walkDepthFirst(from: related) { key in
            if var record = unsettled(key), !record.revision.links.isEmpty, needsRevision(key, record) {
                record.revision = Revision(record.revision.template, links: record.revision.links)
                changes[key] = record
            }
            return parents(of: key)
        }
    }

    /// Brings persisted entities into memory, with all that they hold.
    ///
    /// - Parameter isForUpkeep: Whether no caller has asked for them. They are then neither pinned nor written.
    func load(_ keys: [EntityKey], skippingExpired: Bool = false, isForUpkeep: Bool = false) async throws {
        guard let records else { return }
        let missing = unknown(among: keys)
        guard !missing.isEmpty else { return }
        let loaded = try await records.load(
            missing, unexpiredAt: skippingExpired ? now : nil, pinningAll: store.retention == .strong && !isForUpkeep,
            // Stored references fit what is persisted. That is what memory has, unless this draft brings it up to date.
            inMemory: followed == nil ? committed : unsettled)
        store.withState { state in
            for (key, record) in loaded { state.graph.install(record, for: key) }
        }
        store.scheduleExpiry(of: loaded.values)
        guard !changes.isEmpty else { return }

        // What was loaded knows nothing of this draft yet.
        let (untouched, writtenBefore) = (loaded.filter { changes[$0.key] == nil }, written.count)
        unrevised += untouched.filter { $0.value.revision.links.contains { changes[$0] != nil } }.keys
        try drop(removed, from: Array(untouched.keys))
        if isForUpkeep { written.removeSubrange(writtenBefore...) }
    }

    /// Loads for an index or a query, which one record that cannot be read must not stop.
    func loadForUpkeep(_ keys: [EntityKey]) async throws {
        try await skippingUnreadable(keys) { try await load($0, isForUpkeep: true) }
    }

    /// Calls `read` with the keys, and then with ever fewer until each that cannot be read has been reported.
    func skippingUnreadable(_ keys: [EntityKey], _ read: ([EntityKey]) async throws -> Void) async throws {
        do {
            try await read(keys)
        } catch let error as StorageError where error.code == .corrupt || error.code == .undecodable {
            guard keys.count > 1 else {
                unreadable.formUnion(keys)
                return store.report(error)
            }
            try await skippingUnreadable(Array(keys[..<(keys.count / 2)]), read)
            try await skippingUnreadable(Array(keys[(keys.count / 2)...]), read)
        }
    }

    private func settleDrops(from key: EntityKey) {
        guard let gone = pendingDrops.removeValue(forKey: key)?.gone, !gone.isEmpty, var record = unsettled(key)
        else { return }
        record.revision = record.revision.dropping(gone.contains) ?? record.revision
        changes[key] = record
    }

    /// A revision of this draft that has not been read yet will see the change anyway.
    private func needsRevision(_ key: EntityKey, _ record: Record) -> Bool {
        record.revision.value != nil || record.revision === committed(key)?.revision
    }
}

/// What became of the entities in a write.
struct WriteOutcome: Sendable {
    /// Whether an entity that the caller named was discarded.
    var wasDiscarded = false
    /// How many were, nested ones included.
    var discardedCount = 0
}
