import Foundation
import Larder
import LarderEntities
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct ObservingTests {
    let entities = EntityStore()

    @Test("An observer of an absent id gets nil, then the entity, then nil when it is removed")
    func absentID() async throws {
        var values = try await entities.observe(Book.self, id: 1).values.makeAsyncIterator()
        try await entities.store(Book(id: 1))
        try await entities.remove(Book.self, id: 1)
        #expect(await values.take(3) == [nil, Book(id: 1), nil])
    }

    @Test("An observer of a collection gets one event for each transaction, however many members changed")
    func collection() async throws {
        var values = try await entities.observe(Book.self, ids: 1...3).values.makeAsyncIterator()
        try await entities.store([Book(id: 3), Book(id: 1), Book(id: 2)])
        try await entities.store(Book(id: 4))
        try await entities.store(Book(id: 1), stamp: 0)
        try await entities.remove(Book.self, id: 2)
        #expect(await values.take(3).map { $0?.map(\.id) } == [[], [1, 2, 3], [1, 3]])
    }

    @Test("An alias is typed, follows what it names, and emits nil when it is removed")
    func alias() async throws {
        var values = try await entities.observe(named: .currentUser).values.makeAsyncIterator()
        try await entities.store(Author(id: 1), named: .currentUser)
        try await entities.store(Book(id: 1), named: EntityAlias("currentUser"))
        let second = try await entities.store(Author(id: 2), named: .currentUser)
        try await entities.update(Author.self, id: 2) { $0.name = "Dick" }
        try await entities.remove(named: .currentUser)

        #expect(await values.take(5) == [nil, Author(id: 1), Author(id: 2), Author(id: 2, name: "Dick"), nil])
        #expect(second.value?.name == "Dick")
        #expect(entities.find(named: EntityAlias<Book>("currentUser"))?.value == Book(id: 1))
    }

    @Test("Pages are appended to an alias without duplicates, and an edit to a later member is heard")
    func paging() async throws {
        try await entities.store([Book(id: 1), Book(id: 2)], appendingTo: .feed)
        var values = try #require(entities.find(named: .feed)).values.makeAsyncIterator()
        try await entities.store([Book(id: 3), Book(id: 2, title: "B")], appendingTo: .feed)
        try await entities.update(Book.self, id: 3) { $0.title = "C" }
        try await entities.store([Book(id: 4, title: "D")], named: .feed)
        try await entities.remove(named: .feed)

        let titles: [[String]?] = [
            ["Solaris", "Solaris"], ["Solaris", "B", "Solaris"], ["Solaris", "B", "C"], ["D"], nil,
        ]
        #expect(await values.take(5).map { $0?.map(\.title) } == titles)
    }

    @Test("An observer that subscribes during a write sees the old value, then the new one")
    func subscribingDuringWrite() async throws {
        let bytes = ScriptedStorage<String, Data>()
        let entities = EntityStore(persistingTo: bytes)
        let book = try await entities.store(Book(id: 1))
        let pause = bytes.pauseNextWrite(.afterEffect)
        async let write = entities.store(Book(id: 1, title: "Eden"))
        try await pause.waitUntilReached()

        var values = book.values.makeAsyncIterator()
        #expect(book.value?.title == "Solaris")
        pause.release()
        _ = try await write
        #expect(await values.take(2).map { $0?.title } == ["Solaris", "Eden"])
    }

    @Test("Dropped handles and sequences leave nothing registered")
    func nothingLeft() async throws {
        for id in 0..<10_000 {
            _ = try await entities.observe(Book.self, id: id % 100).values.makeAsyncIterator()
        }
        _ = entities.storage(for: Book.self).values(forKey: 1).makeAsyncIterator()
        #expect(entities.footprint == (0, 0, 0))
    }

    @Test("A consumer that stalls keeps few values alive, and ends on the latest")
    func stalledConsumer() async throws {
        final class Token: Sendable {
            static let alive = Locked(0)
            init() { Self.alive.withLock { $0 += 1 } }
            deinit { Self.alive.withLock { $0 -= 1 } }
        }
        struct Counter: Identifiable {
            let id = 0
            let count: Int
            let token = Token()
        }
        var values = try await entities.store(Counter(count: 0)).values.makeAsyncIterator()
        try await Worker.run {
            for count in 1...100_000 { try await entities.store(Counter(count: count)) }
        }
        #expect(Token.alive.withLock { $0 } <= 513)

        var counts: [Int] = []
        while counts.last != 100_000, let counter = await values.next() { counts.append(counter?.count ?? -1) }
        #expect(counts == Array(100_001 - counts.count...100_000))
    }

    @Test("Observers of two stores write each other's, and stop from inside their loops, without deadlock")
    func crossWrites() async throws {
        let stores = [EntityStore(retention: .strong), EntityStore(retention: .strong)]
        try await stores[0].store(Book(id: 1, title: ""))
        let lengths = try await concurrently(2) { side in
            for await book in try await stores[side].observe(Book.self, id: 1).values {
                guard let title = book?.title else { continue }
                try await stores[1 - side].store(Book(id: 1, title: title + "x"))
                if title.count >= 50 { return title.count }
            }
            return 0
        }
        #expect(lengths == [50, 51])
        #expect(stores.map(\.footprint.observers) == [0, 0])
    }

    @Test("An entity can use its store while it is being freed")
    func reentrantRelease() async throws {
        struct Owner: Identifiable {
            let id = 0
            let book: EntityHandle<Book>
        }
        try await entities.store(Owner(book: entities.store(Book(id: 1))))
        #expect(entities.footprint.nodes == 0)
    }

    @Test("A sequence ends when its task is cancelled")
    func cancellation() async throws {
        let book = try await entities.store(Book(id: 1))
        let task = Task { try await book.values.collect() }
        try await eventually { entities.footprint.observers > 0 }
        task.cancel()
        #expect(try await task.value.count <= 1)
        #expect(entities.footprint.observers == 0)
    }
}
