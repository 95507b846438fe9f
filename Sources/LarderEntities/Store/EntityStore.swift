import Foundation
import Larder

/// One source of truth for related models: each entity is kept once, and a change to it shows wherever it is held.
///
///     let entities = EntityStore()
///     let shelf = try await entities.store(Shelf(id: 1, author: author, books: [book]))
///     try await entities.update(Book.self, id: book.id) { $0.title = "Solaris" }
///     shelf.value?.books.first?.title  // "Solaris"
///
/// An entity is any `Identifiable` struct, and its identity is its concrete type and its id. A store can be used from
/// any thread. Its writes take effect one at a time, each as a whole, and reads from memory never wait for them.
public final class EntityStore: Sendable {
    /// How long entities stay in memory.
    public struct Retention: Hashable, Sendable {
        private let keepsAll: Bool

        /// While a handle, an observer, an alias or a living parent holds them.
        public static let weak: Retention = Retention(keepsAll: false)
        /// Until they are removed.
        public static let strong: Retention = Retention(keepsAll: true)
    }

    struct State {
        var graph = Graph()
        var ledger = Ledger()
        var tombstones = Tombstones()
        var earlyStamps = EarlyStamps()
        /// The commit that memory is up to date with, or nil before the ledger has been read.
        var followed: UInt64?
        /// Whether the ledger may have changed since it was read.
        var isBehind = true
        var isReadOnly = false
        var queries = OpenQueries()
        /// Entities that a window was to show and could not read, which have yet to leave their indexes.
        var unreadableRows: Set<EntityKey> = []
        var hasRetriedUnreadable = false
        var collectedCount = 0
        var leases = Leases()
        /// The collection that goes on in the background.
        var sweep = Sweep()
        var lastWatcherID: Graph.WatcherID = 0
        var channels: [ObjectIdentifier: any StorageChannel] = [:]
    }

    static let name = "entities"

    let retention: Retention
    let removalLimit: Int
    let archive: Archive?
    /// Shared by the storages of all types, so that they and the store have one clock.
    let info: LayerInfo
    let state = Locked(State())
    /// Held from the opening of a draft to its commit.
    let gate = Gate()
    let watchers = Broadcaster<Graph.WatcherID, Excerpt>()
    let expiryTimer: ExpiryTimer

    /// The declared indexes, by name.
    let indexes: [String: AnyEntityIndex]
    let indexedTypes: Set<ObjectIdentifier>
    let memoryIndexes = Locked(MemoryIndexes())
    let collectionPolicy: CollectionPolicy?
    /// Whether the store can work as it was set up. Every write, load and query throws the failure.
    let setup: Result<Void, any Error>
    let housekeeper = Housekeeper()
    let leaseTimer: ExpiryTimer
    private let ledgerWatch = Locked<[Registration]>([])

    /// Creates a store that keeps entities in memory only.
    ///
    /// - Parameters:
    ///   - retention: How long entities stay in memory.
    ///   - removalLimit: How many removals of single entities keep their stamp. The oldest are forgotten first.
    ///   - clock: Gives default stamps and deadlines their time, in place of the system's clock.
    public convenience init(
        retention: Retention = .weak, removalLimit: Int = 10_000, clock: (any StorageClock)? = nil
    ) {
        self.init(archive: nil, retention: retention, removalLimit: removalLimit, clock: clock)
    }

    /// Creates a store with indexes that keeps entities in memory only.
    ///
    /// An entity of an indexed type stays in memory, and in its lists, until it is removed.
    ///
    /// - Parameters:
    ///   - indexes: The indexes that queries may use.
    ///   - retention: How long the entities of other types stay in memory.
    ///   - removalLimit: How many removals of single entities keep their stamp. The oldest are forgotten first.
    ///   - clock: Gives default stamps and deadlines their time, in place of the system's clock.
    public convenience init(
        indexes: [AnyEntityIndex], retention: Retention = .weak, removalLimit: Int = 10_000,
        clock: (any StorageClock)? = nil
    ) {
        self.init(archive: nil, indexes: indexes, retention: retention, removalLimit: removalLimit, clock: clock)
    }

    /// Creates a store that also writes to `storage`, and loads from it on demand.
    ///
    ///     let entities = EntityStore(persistingTo: try SQLiteStorage(url: url))
    ///
    /// Every entity must be a ``PersistentEntity``, and stays persisted until it is removed. A transaction is atomic
    /// there if the storage has `.atomicBatches`.
    ///
    /// - Important: Several stores may share the storage only if it has `.conditionalBatches`, as SQLite does.
    ///
    /// - Parameters:
    ///   - storage: Where the entities are persisted.
    ///   - retention: How long entities stay in memory.
    ///   - removalLimit: How many removals of single entities keep their stamp. The oldest are forgotten first.
    ///   - clock: Gives default stamps and deadlines their time, in place of the system's clock.
    public convenience init(
        persistingTo storage: some StorageProtocol<String, Data>, retention: Retention = .weak,
        removalLimit: Int = 10_000, clock: (any StorageClock)? = nil
    ) {
        self.init(archive: Archive(storage.asStorage()), retention: retention, removalLimit: removalLimit, clock: clock)
    }

    /// Creates a persisted store that has indexes, collects what nothing needs, or insists on being shareable.
    ///
    ///     let entities = EntityStore(persistingTo: database, indexes: [assigned], collecting: CollectionPolicy())
    ///
    /// Indexes and collection need `.orderedListing` and `.atomicBatches`. On a storage that lacks what is asked for,
    /// every write, load and query throws `.unsupported`.
    ///
    /// - Parameters:
    ///   - storage: Where the entities are persisted.
    ///   - indexes: The indexes that queries may use. One that is new is built from the stored entities.
    ///   - policy: What to delete without being told to. With nil, nothing is.
    ///   - requiresSharing: Whether other processes use the store too, so that the storage must have
    ///     `.conditionalBatches` and `.watching`. One that has them is shared safely either way.
    ///   - retention: How long entities stay in memory.
    ///   - removalLimit: How many removals of single entities keep their stamp. The oldest are forgotten first.
    ///   - clock: Gives default stamps and deadlines their time, in place of the system's clock.
    public convenience init(
        persistingTo storage: some StorageProtocol<String, Data>, indexes: [AnyEntityIndex] = [],
        collecting policy: CollectionPolicy? = nil, requiresSharing: Bool = false, retention: Retention = .weak,
        removalLimit: Int = 10_000, clock: (any StorageClock)? = nil
    ) {
        self.init(
            archive: Archive(storage.asStorage()), indexes: indexes, policy: policy, requiresSharing: requiresSharing,
            retention: retention, removalLimit: removalLimit, clock: clock)
    }

    private init(
        archive: Archive?, indexes: [AnyEntityIndex] = [], policy: CollectionPolicy? = nil,
        requiresSharing: Bool = false, retention: Retention, removalLimit: Int, clock: (any StorageClock)?
    ) {
        self.archive = archive
        self.indexes = Dictionary(indexes.map { ($0.name, $0) }) { first, _ in first }
        indexedTypes = Set(indexes.map { ObjectIdentifier($0.entityType) })
        collectionPolicy = policy
        setup = Result {
            try Self.check(indexes, on: archive)
            try policy?.check(on: archive)
            if requiresSharing { try archive?.require([.conditionalBatches, .watching], for: "sharing") }
        }
        self.retention = retention
        self.removalLimit = max(removalLimit, 0)
        var capabilities: StorageCapabilities = [.listing, .clearing, .metadata, .tags, .atomicBatches]
        if let beneath = archive?.storage.capabilities {
            capabilities.formUnion(beneath.intersection(.persistence))
            if !beneath.contains(.atomicBatches) { capabilities.remove(.atomicBatches) }
            if !beneath.contains(.listing) { capabilities.subtract([.listing, .clearing, .tags]) }
        }
        info = LayerInfo(Self.name, capabilities: capabilities)
        if let clock { info.use(clock) }
        expiryTimer = ExpiryTimer(for: info)
        leaseTimer = ExpiryTimer(for: info)
        expiryTimer.onFire { [weak self] now in self?.withState { $0.graph.suspectExpired(at: now) } }
        info.traits.stampLoad = { [weak self] in self?.stampLoad($0) }

        guard let archive else {
            let built = indexes.map {
                IndexState(name: $0.name, version: $0.version, entityPrefix: "", nestedPrefixes: [])
            }
            state.withLock { ($0.ledger.indexes, $0.earlyStamps.areNoted) = (built, false) }
            return
        }
        housekeeper.onRequest { [weak self] in await self?.keepHouse() }
        leaseTimer.onFire { [housekeeper] _ in
            housekeeper.request()
            return nil
        }
        let watch = archive.watchLedger { [weak self] in self?.noteForeignCommit() }
        ledgerWatch.withLock { $0 = watch }
    }

    /// The stamp that a write would get now: the current time, or just above the last one if that is not lower.
    ///
    /// Take one before a request and store the answer with it. Then a slow answer cannot undo what happened meanwhile.
    public func makeStamp() -> Double {
        let now = info.now.stampValue
        return state.withLock { state in
            state.ledger.lastStamp = max(now, state.ledger.lastStamp.nextUp)
            state.earlyStamps.note(state.ledger.lastStamp)
            return state.ledger.lastStamp
        }
    }

    func makeWatcherID() -> Graph.WatcherID {
        state.withLock { state in
            state.lastWatcherID += 1
            return state.lastWatcherID
        }
    }

    /// Tells the storage's `onBackgroundFailure` of an error that has no caller.
    func report(_ error: any Error) { archive?.report(error) }

    /// How much the store keeps in memory.
    package var footprint: (nodes: Int, observers: Int, tombstones: Int) {
        state.withLock {
            ($0.graph.nodes.count, $0.graph.watchedKeys.count + watchers.observerCount, $0.tombstones.count)
        }
    }

    /// Changes the state, frees what that left abandoned, and releases it outside the lock.
    func withState<Success>(_ body: (inout State) -> Success) -> Success {
        let now = info.now
        let (result, garbage) = state.withLock { state in
            let result = body(&state)
            state.graph.freeAbandoned(at: now)
            return (result, exchange(&state.graph.garbage, with: []))
        }
        withExtendedLifetime(garbage) {}
        return result
    }

    func keysInMemory(where includes: (Any.Type) -> Bool) -> [EntityKey] {
        state.withLock { state in
            state.graph.nodes.compactMap { includes($0.key.type) && $0.value.record != nil ? $0.key : nil }
        }
    }
}
