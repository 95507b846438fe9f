import Foundation
import Larder
import LarderEntities
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct StorageViewTests {
    let clock = TestStorageClock()
    let entities: EntityStore

    init() { entities = EntityStore(clock: clock) }

    @Test("A loaded aggregate is normalized, and reads and observers show later changes to its children")
    func backed() async throws {
        let remote = ScriptedStorage([1: Shelf(id: 1, books: [Book(id: 7)])], isOrigin: true)
        let shelves = entities.storage(for: Shelf.self).backed(by: remote)
        var values = shelves.values(forKey: 1).makeAsyncIterator()
        #expect(try await values.next()??.books == [Book(id: 7)])

        try await entities.update(Book.self, id: 7) { $0.title = "Eden" }
        #expect(try await values.next()??.books.first?.title == "Eden")
        #expect(try await shelves.retrieve(forKey: 1).books.first?.title == "Eden")
        #expect(remote.calls.count == 1)
    }

    @Test("A slow load does not undo what happened to its children meanwhile")
    func slowLoad() async throws {
        let remote = ScriptedStorage([1: Shelf(id: 1, books: [Book(id: 7), Book(id: 8)])], isOrigin: true)
        let shelves = entities.storage(for: Shelf.self).backed(by: remote)
        let pause = remote.pauseNextRead()
        async let shelf = shelves.retrieve(forKey: 1)
        try await pause.waitUntilReached()

        let book = try await entities.store(Book(id: 7, title: "Eden"))
        try await entities.remove(Book.self, id: 8)
        pause.release()
        #expect(try await shelf.books == [Book(id: 7, title: "Eden")])
        #expect(book.value?.title == "Eden")
    }

    @Test("A load that overlaps the removal of everything keeps nothing")
    func loadDuringRemoval() async throws {
        let remote = ScriptedStorage([1: Shelf(id: 1)], isOrigin: true)
        let pause = remote.pauseNextRead()
        async let shelf = entities.storage(for: Shelf.self).backed(by: remote).retrieve(forKey: 1)
        try await pause.waitUntilReached()
        try await entities.removeAll()
        pause.release()
        _ = try await shelf
        #expect(entities.footprint.nodes == 0)
    }

    @Test("What is written stays until it is removed or expires, and is then freed without being read")
    func lifetime() async throws {
        let shelves = entities.storage(for: Shelf.self)
        try await shelves.set(Shelf(id: 1), forKey: 1)
        try await shelves.set(Shelf(id: 2, books: [Book(id: 7)]), forKey: 2, expiresIn: .seconds(10))
        try await entities.update(Shelf.self, id: 2) { $0.books.append(Book(id: 8)) }
        #expect(entities.footprint.nodes == 5)

        clock.advance(by: .seconds(11))
        #expect(entities.find(Shelf.self, ids: 1...2).value == [Shelf(id: 1)])
        try await eventually { entities.footprint.nodes == 2 }
        try await shelves.remove(forKey: 1)
        #expect(entities.footprint.nodes == 0)
    }

    @Test("An entity that expires or is evicted stays in its parents, and the next load refreshes them")
    func expiryKeepsParents() async throws {
        let shelf = try await entities.store(Shelf(id: 1))
        let remote = ScriptedStorage([1: Author(id: 1, name: "Dick")], isOrigin: true)
        let front = entities.storage(for: Author.self)
        let authors = front.combined(with: remote)
        try await front.set(Author(id: 1), forKey: 1, expiresIn: .seconds(10))
        clock.advance(by: .seconds(11))
        #expect(try await !front.contains(1) && shelf.value == Shelf(id: 1))
        _ = try await authors.retrieve(forKey: 1)

        remote.failNextWrite(with: TestFailure())
        #expect(try await storageError { try await authors.set(Author(id: 1), forKey: 1) } != nil)
        #expect(front.peek(forKey: 1) == nil)
        #expect(shelf.value?.author.name == "Dick")
    }

    @Test("The store's own writes reach the storage's changes and the tiers in front of it")
    func changes() async throws {
        let shelves = entities.storage(for: Shelf.self)
        let cached = MemoryStorage<Int, Shelf>().combined(with: shelves)
        try await cached.set(Shelf(id: 1), forKey: 1)
        var changes = shelves.changes().makeAsyncIterator()

        try await entities.store(Author(id: 1, name: "Dick"))
        #expect(try await cached.retrieve(forKey: 1).author.name == "Dick")
        try await entities.remove(Author.self, id: 1)
        try await entities.removeAll()
        #expect(await changes.take(3).map(\.kind) == [.set, .removed, .cleared])
    }

    @Test("A set lands whatever the stamps are, but only under the entity's own id")
    func set() async throws {
        let books = entities.storage(for: Book.self)
        let book = try await entities.store(Book(id: 1), stamp: 1e12)
        try await books.set(Book(id: 1, title: "Eden"), forKey: 1)
        #expect(book.value?.title == "Eden")
        #expect(try await storageError { try await books.set(Book(id: 1), forKey: 2) }?.code == .invalidArgument)
    }

    @Test("A long persisted listing has every key once")
    func listing() async throws {
        let bytes = MemoryStorage<String, Data>()
        try await EntityStore(persistingTo: bytes).store((0..<1_200).map { Book(id: $0) })
        let keys = try await EntityStore(persistingTo: bytes).storage(for: Book.self).keys().collect()
        #expect(keys.sorted() == Array(0..<1_200))
    }

    @Test("Nested entities that are new or had expired take the lifetime of their parent's storage")
    func nestedLifetime() async throws {
        let remote = ScriptedStorage([1: Shelf(id: 1, books: [Book(id: 7)])], isOrigin: true)
        let shelves = entities.storage(for: Shelf.self).expiring(after: .seconds(10)).backed(by: remote)
        let (books, keeper) = (entities.storage(for: Book.self), Keeper())
        keeper.keep(try await entities.observe(Shelf.self, id: 1))
        var hits: [Bool] = []
        for _ in 0..<2 {
            _ = try await shelves.retrieve(forKey: 1)
            hits.append(try await books.contains(7))
            clock.advance(by: .seconds(11))
            hits.append(try await books.contains(7))
        }
        #expect(hits == [true, false, true, false])
        keeper.releaseAll()
    }

    @Test("An expired entity that nothing holds cannot be updated or observed", arguments: [true, false])
    func expiredAndUnheld(isPersisted: Bool) async throws {
        let entities = isPersisted ? EntityStore(persistingTo: MemoryStorage<String, Data>(), clock: clock) : entities
        for id in 1...3 {
            try await entities.storage(for: Book.self).set(Book(id: id), forKey: id, expiresIn: .seconds(10))
        }
        let held = entities.find(Book.self, id: 3)
        clock.advance(by: .seconds(11))
        let observed = try await entities.observe(Book.self, id: 1)
        let error = try await storageError { try await entities.update(Book.self, id: 2) { $0.title = "Eden" } }
        try await entities.update(Book.self, id: 3) { $0.title = "Eden" }
        #expect(observed.value == nil && error?.code == .notFound && held?.value?.title == "Eden")
    }

    @Test("Observers hear when a refresh finds that the origin no longer has the entity")
    func goneFromOrigin() async throws {
        let remote = ScriptedStorage([1: Book(id: 1)], isOrigin: true)
        let front = entities.storage(for: Book.self)
        let books = front.combined(with: remote)
        _ = try await books.retrieve(forKey: 1)
        var values = front.values(forKey: 1).makeAsyncIterator()
        #expect(try await values.take(1) == [Book(id: 1)])

        remote.contents = [:]
        var refresh = Request()
        refresh.depth = .pastCopies
        _ = try await books.layer.read(1, refresh)
        #expect(try await values.take(1) == [nil])
    }
}
