import Foundation
import Larder
import LarderEntities
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct SharingTests {
    let database: SQLiteStorage

    init() throws { database = try SQLiteStorage.inMemory() }

    @Test("Stores that edit one entity at once lose no edit, behind a cache and a namespace too")
    func noEditIsLost() async throws {
        let stores = (0..<3).map { _ in
            EntityStore(
                persistingTo: MemoryStorage<String, Data>().combined(with: database).namespaced("app"),
                indexes: [Issue.byLabel])
        }
        let shown = try await stores[0].store(Issue(id: 1))
        try await concurrently(3) { number in
            for _ in 0..<30 { try await stores[number].update(Issue.self, id: 1) { $0.rank += 1 } }
        }
        try await eventually { shown.value?.rank == 90 }
        #expect(try await stores[1].query(Issue.byLabel, in: "bug", range: 90...).ids == [1])
    }

    @Test("Another store's write outdates the load of an entity that is not in memory", arguments: [0, 400])
    func outdatedLoad(otherWrites: Int) async throws {
        let (app, widget) = (EntityStore(persistingTo: database), EntityStore(persistingTo: database))
        let shown = try await app.store(Issue(id: 1))
        let load = ChangeDetector(for: .load)
        defer { load.end() }
        app.storage(for: Game.self).layer.track(2, load)

        try await widget.transaction {
            $0.update(Issue.self, id: 1) { $0.rank = 7 }
            $0.store((0...otherWrites).map { Game(id: $0 + 2) })
        }
        try await eventually { shown.value?.rank == 7 }
        #expect(load.isSuperseded)
    }

    @Test("A storage that has not been read yet reports another store's write", arguments: [false, true])
    func unreadStorage(isStoreInUse: Bool) async throws {
        let (app, widget) = (EntityStore(persistingTo: database), EntityStore(persistingTo: database))
        if isStoreInUse { try await app.store(Issue(id: 1)) }
        var changes = app.storage(for: Game.self).changes().makeAsyncIterator()

        try await widget.store(Game(id: 2))
        let change = await changes.next()
        // A store that has never read its storage cannot tell which entities have changed.
        #expect(change?.kind == .invalidated && change?.key == (isStoreInUse ? 2 : nil))
    }

    @Test("Handles, aliases and storages follow another store, whether it writes little or much", arguments: [0, 400])
    func following(otherWrites: Int) async throws {
        let (app, widget) = (EntityStore(persistingTo: database), EntityStore(persistingTo: database))
        let shelf = try await app.store(Shelf(id: 1, books: [Book(id: 1), Book(id: 2)]))
        let feed = try await app.observe(named: .feed)
        var untouched = try await app.store(Game(id: 1)).values.makeAsyncIterator()
        let games = MemoryStorage<Int, Game>().combined(with: app.storage(for: Game.self))
        #expect(try await games.retrieveIfPresent(forKey: 2) == nil)

        try await widget.transaction {
            $0.update(Book.self, id: 1) { $0.title = "Eden" }
            $0.remove(Book.self, id: 2)
            $0.store([Book(id: 3)], appendingTo: .feed)
            $0.store((0...otherWrites).map { Game(id: $0 + 2) })
        }
        try await eventually { feed.value == [Book(id: 3)] }
        #expect(shelf.value?.books == [Book(id: 1, title: "Eden")])
        #expect(try await games.retrieve(forKey: 2) == Game(id: 2))
        #expect(try await app.store(Book(id: 2), stamp: 1).wasDiscarded)

        try await widget.removeAll()
        #expect(await untouched.take(2) == [Game(id: 1), nil])
        #expect(shelf.value == nil && feed.value == nil)
    }

    @Test("A row that comes into a window holds the entity that another store has removed and stored again")
    func newGeneration() async throws {
        let app = EntityStore(persistingTo: database, indexes: [Issue.byAssignee])
        let (author, all) = (try await app.store(Author(id: 1)), try await app.query(Issue.byAssignee))
        let issue = Issue(id: 1, assignee: Author(id: 1, name: "Eco"))
        try await EntityStore(persistingTo: database).transaction {
            $0.remove(Author.self, id: 1)
            $0.store(issue)
        }
        try await eventually { all.count == 1 }
        #expect(all.value == [issue] && author.value == issue.assignee)
    }

    @Test("A long transaction gets through while a store that lacks its index keeps writing")
    func noStarvation() async throws {
        let app = EntityStore(persistingTo: database, indexes: [Issue.byLabel])
        let widget = EntityStore(persistingTo: database)
        let shown = try await app.store(Issue(id: -1))
        let busy = Task {
            while true { try await widget.update(Issue.self, id: -1) { $0.rank += 1 } }
        }
        defer { busy.cancel() }
        try await eventually { shown.value?.rank ?? 0 > 0 }
        try await app.store(Issue.ranked(0..<300))
        #expect(try await app.query(Issue.byLabel, in: "bug", limit: 0).count == 301)
    }

    @Test("A store that may not write loads and queries all the same")
    func readOnly() async throws {
        let folder = try TemporaryFolder()
        let writable = try SQLiteStorage(url: folder["entities.db"], watching: true)
        try await EntityStore(persistingTo: writable, indexes: [Issue.byLabel], collecting: CollectionPolicy()).store(
            Issue.ranked(0..<3))
        await writable.close()
        let file = try SQLiteStorage(url: folder["entities.db"], watching: true, isReadOnly: true)
        let widget = EntityStore(persistingTo: file, indexes: [Issue.byLabel, Issue.byAssignee])
        #expect(try await widget.query(Issue.byLabel, in: "bug", limit: 2).ids == [0, 1])
        #expect(try await storageError { try await widget.query(Issue.byAssignee) }?.code == .accessDenied)
    }

    @Test("After a write that landed and threw, the next one builds on it")
    func uncertainWrite() async throws {
        let bytes = ScriptedStorage<String, Data>(capabilities: [.listing, .atomicBatches])
        let entities = EntityStore(persistingTo: bytes)
        let issue = try await entities.store(Issue(id: 1))
        bytes.failNextWrite(with: TestFailure(), .afterEffect)
        #expect(try await storageError { try await entities.update(Issue.self, id: 1) { $0.rank += 1 } } != nil)
        try await entities.update(Issue.self, id: 1) { $0.rank += 1 }
        #expect(issue.value?.rank == 2)
    }
}
