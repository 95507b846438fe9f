import Foundation
import Larder
import LarderEntities
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CollectionTests {
    let bytes = ScriptedStorage.ordered()
    let clock = TestStorageClock()

    func store(_ limits: CollectionPolicy.Limit...) -> EntityStore {
        EntityStore(persistingTo: bytes, collecting: CollectionPolicy(limits: limits), clock: clock)
    }

    func records() async throws -> [String] { try await bytes.names(under: "entity:") }

    @Test("Nothing is collected until the app asks, and then only what no root reaches")
    func roots() async throws {
        let plain = EntityStore(persistingTo: bytes, clock: clock)
        try await plain.store(Shelf(id: 1, books: [Book(id: 1), Book(id: 2), Book(id: 3)]))
        try await plain.store(Book(id: 2))
        try await plain.store([Book(id: 4), Book(id: 5)], named: .feed)
        try await plain.store([Book(id: 5), Book(id: 3)], named: .feed)
        try await plain.remove(Shelf.self, id: 1)
        #expect(try await storageError { try await plain.collect() }?.code == .invalidArgument)
        #expect(try await records().count == 7)

        #expect(try await store().collect() == 3)
        #expect(try await records() == ["book:2", "book:3", "book:5", "list(book):feed"])
        #expect(try await !plain.store(Book(id: 1), stamp: 1).wasDiscarded)
    }

    @Test("A cycle goes with its last root, and a handle is one")
    func cycles() async throws {
        let entities = store()
        try await entities.store(Link(id: -1, next: [Link.chain(300, endingIn: [Link(id: 0)])]))
        #expect(try await entities.collect() == 0)
        var handle = try await entities.load(Link.self, id: 150)
        try await entities.remove(Link.self, id: -1)
        #expect(try await entities.collect() == 0 && handle != nil)
        handle = nil
        #expect(try await entities.collect() == 300)
        #expect(try await bytes.names(under: "entity") + bytes.names(under: "ix#") == [])
    }

    @Test("A parent that has lost a required entity goes, and so does what only it held")
    func lostParent() async throws {
        try await store().store(Shelf(id: 1, books: [Book(id: 1)]))
        try await store().remove(Author.self, id: 1)
        #expect(try await store().collect() == 2)
    }

    @Test("A root ends with its deadline or its type's lifetime, and leaves its lists")
    func lifetimes() async throws {
        let index = EntityIndex<Book, SingleKey>("all", sortedBy: \.id)
        let policy = CollectionPolicy(limits: [.lifetime(.seconds(100), for: Book.self)])
        let entities = EntityStore(persistingTo: bytes, indexes: [index], collecting: policy, clock: clock)
        try await entities.store([Book(id: 1), Book(id: 2), Book(id: 3), Book(id: 4)])
        try await entities.store(Shelf(id: 1, books: [Book(id: 3)]))
        try await entities.storage(for: Game.self).expiring(after: .seconds(120)).set(Game(id: 1), forKey: 1)
        let first = try await entities.query(index, limit: 1)
        clock.advance(by: .seconds(60))
        try await entities.store(Book(id: 2))
        #expect(try await entities.collect() == 0)
        clock.advance(by: .seconds(60))
        #expect(try await entities.collect() == 2)
        #expect(try await records() == ["author:1", "book:1", "book:2", "book:3", "shelf:1"] && first.count == 3)
    }

    @Test("Under a size limit, the entities that were written last stay")
    func sizeLimit() async throws {
        for page in (1..<8).reversed() { try await store().store((page * 100..<page * 100 + 100).map { Book(id: $0) }) }
        try await store().store([Book(id: 700)], named: .feed)
        let size = try #require(bytes.contents["entity:book:100"]?.count)
        try await store().store(Book(id: 650), named: EntityAlias("open"))
        try await store(.size(102 * size, for: Book.self)).collect()
        #expect(try await bytes.names(under: "entity:book:") == (Array(100..<200) + [650, 700]).map(String.init))
    }

    @Test("A size limit is applied in the background, after the write that exceeds it")
    func sizeLimitInBackground() async throws {
        let entities = store(.size(1_000, for: Game.self))
        try await entities.collect()
        try await EntityStore(persistingTo: bytes, clock: clock).store((0..<100).map { Game(id: $0) })
        try await entities.store((0..<70).map { Book(id: $0) })
        try await eventually { try await bytes.names(under: "entity:game:").count < 20 }
        #expect(try await records().contains("game:99"))
    }

    @Test("Records of the first format are roots until the app says otherwise")
    func earlierRecords() async throws {
        bytes.contents = try JSONDecoder().decode([String: Data].self, from: Data(contentsOf: FormatTests.fixture))
        let before = try await records()
        #expect(try await store().collect() == 0)
        #expect(try await records() == before)
        try await EntityStore(persistingTo: bytes, collecting: CollectionPolicy(keepsEarlierRecords: false)).collect()
        #expect(try await records() == ["alias(author):currentUser", "author:1", "book:7", "list(book):feed"])
    }

    @Test("What a damaged record may hold is left alone")
    func damagedParent() async throws {
        try await store().store(Shelf(id: 1, books: [Book(id: 1)]))
        bytes.contents["entity:shelf:1"] = Data([1])
        #expect(try await store().collect() == 0)
    }

    @Test("Another store's handles are roots for as long as it renews their lease")
    func leases() async throws {
        let folder = try TemporaryFolder()
        let file = try SQLiteStorage(url: folder["entities.db"], watching: true)
        let app = EntityStore(persistingTo: file, collecting: CollectionPolicy(), clock: clock)
        try await app.store([Book(id: 1), Book(id: 2)], named: .feed)
        let widgetClock = TestStorageClock(now: clock.now)
        let widget = EntityStore(persistingTo: file, clock: widgetClock)
        let shown = try await widget.load(Book.self, id: 1)
        try await app.remove(named: .feed)
        #expect(try await app.collect() == 1)

        let first = try await file.names(under: "entity/held/")
        widgetClock.advance(by: .seconds(3_000))
        try await eventually { try await Set(file.names(under: "entity/held/")).subtracting(first).count == 1 }
        clock.advance(by: .seconds(4_000))
        #expect(try await app.collect() == 0 && shown?.value == Book(id: 1))
        // The widget's clock stands still, as if it had been killed.
        clock.advance(by: .seconds(4_000))
        #expect(try await app.collect() == 1)
    }

    @Test("Under steady churn the file stops growing, with no call to collect")
    func churn() async throws {
        let (folder, index) = (try TemporaryFolder(), EntityIndex<Book, SingleKey>("all", sortedBy: \.id))
        let rounds = ProcessInfo.processInfo.environment["LARDER_CHURN_ROUNDS"].flatMap { Int($0) } ?? 12
        var sizes: [Int] = []
        for launch in [0..<5, 5..<rounds] {
            let file = try SQLiteStorage(url: folder["entities.db"])
            let entities = EntityStore(persistingTo: file, indexes: [index], collecting: CollectionPolicy())
            for round in launch {
                let books = (0..<70).map { Book(id: round * 70 + $0, title: String(repeating: "x", count: 500)) }
                try await entities.store(books, named: .feed)
                try await eventually { try await file.names(under: "entity:book:").count == 70 }
            }
            await file.close()
            sizes.append(try Data(contentsOf: folder["entities.db"]).count)
        }
        #expect(sizes[1] < sizes[0] * 3 / 2)
    }
}
