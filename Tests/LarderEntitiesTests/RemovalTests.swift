import Larder
import LarderEntities
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct RemovalTests {
    let entities = EntityStore()

    @Test("A removed entity leaves arrays, dictionaries, optionals and aliases for good, and observers hear it")
    func removal() async throws {
        let room = try await entities.store(Room.full(of: Book(id: 7)))
        try await entities.store(Book(id: 7), named: EntityAlias("favourite"))
        try await entities.store([Book(id: 7), Book(id: 8)], named: .feed)
        var rooms = room.values.makeAsyncIterator()
        var favourites = try await entities.observe(named: EntityAlias<Book>("favourite")).values.makeAsyncIterator()

        #expect(try await entities.remove(Book.self, id: 7).wasDiscarded == false)
        #expect(await rooms.take(2) == [Room.full(of: Book(id: 7)), Room.emptied(ofBook: 7)])
        #expect(await favourites.take(2) == [Book(id: 7), nil])

        try await entities.store(Book(id: 7))
        #expect(room.value == Room.emptied(ofBook: 7))
        #expect(entities.find(named: .feed)?.value == [Book(id: 8)])
        #expect(entities.find(named: EntityAlias<Book>("favourite")) == nil)
    }

    @Test("A parent that requires a removed entity is removed too, and leaves its own parents")
    func requiredField() async throws {
        let room = try await entities.store(Room(id: 1, shelves: [Shelf(id: 1), Shelf(id: 2, author: Author(id: 2))]))
        var shelves = try #require(entities.find(Shelf.self, id: 1)).values.makeAsyncIterator()
        try await entities.remove(Author.self, id: 1)

        #expect(await shelves.take(2) == [Shelf(id: 1), nil])
        #expect(room.value?.shelves.map(\.id) == [2])
    }

    @Test("Removing a type updates parents in one event, and leaves a stamp for that type alone")
    func type() async throws {
        let shelf = try await entities.store(Shelf(id: 1, books: [Book(id: 1), Book(id: 2)]), stamp: 10)
        var values = shelf.values.makeAsyncIterator()
        try await entities.removeAll(Book.self, stamp: 30)

        #expect(await values.take(2).map { $0?.books.count } == [2, 0])
        #expect(try await entities.store(Book(id: 3), stamp: 25).wasDiscarded)
        #expect(try await !entities.store(Game(id: 3), stamp: 25).wasDiscarded)
    }

    @Test("Removing everything empties handles and aliases, and the answer to an earlier request is discarded")
    func everything() async throws {
        let shelf = try await entities.store(Shelf(id: 1), stamp: 1e12)
        try await entities.store([Book(id: 1)], named: .feed)
        var feeds = try await entities.observe(named: .feed).values.makeAsyncIterator()
        let requested = entities.makeStamp()
        try await entities.removeAll()

        #expect(try await entities.store([Book(id: 2)], appendingTo: .feed, stamp: requested).wasDiscarded)
        try await entities.store([Book(id: 3)], appendingTo: .feed)
        #expect(shelf.value == nil)
        #expect(await feeds.take(3) == [[Book(id: 1)], nil, [Book(id: 3)]])
    }
}
