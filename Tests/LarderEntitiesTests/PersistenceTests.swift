import Foundation
import Larder
import LarderEntities
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct PersistenceTests {
    let bytes = ScriptedStorage<String, Data>(capabilities: [.listing, .clearing, .atomicBatches])

    /// A store that has just been started.
    var restarted: EntityStore { EntityStore(persistingTo: bytes) }

    @Test("Each entity is stored once, and an edit writes none of its parents")
    func references() async throws {
        let entities = restarted
        let room = try await entities.store(Room.full(of: Book(id: 7, title: "Fiasco")))
        let holders = bytes.contents.filter { String(decoding: $0.value, as: UTF8.self).contains("Fiasco") }
        #expect(Array(holders.keys) == ["entity:book:7"])

        bytes.takeCalls()
        try await entities.update(Book.self, id: 7) { $0.title = "Eden" }
        #expect(bytes.calls.map(\.key) == ["ledger", "entity:book:7"])
        #expect(try await restarted.load(Room.self, id: 1)?.value == room.value)
    }

    @Test("After a restart, entities and aliases come back on demand, and find looks only in memory")
    func onDemand() async throws {
        try await restarted.transaction {
            $0.store(Shelf(id: 1, books: [Book(id: 7)]))
            $0.store(Author(id: 2), named: .currentUser)
            $0.store([Book(id: 8)], named: .feed)
        }
        try await restarted.store([Book(id: 9)], appendingTo: .feed)
        let entities = restarted
        #expect(entities.find(Shelf.self, id: 1) == nil && entities.find(named: .feed) == nil)

        let shelf = try await entities.load(Shelf.self, id: 1)
        #expect(entities.find(Book.self, ids: 7...9).value == shelf?.value?.books)
        #expect(try await entities.load(named: .currentUser)?.value == Author(id: 2))
        #expect(try await entities.load(named: .feed)?.value?.map(\.id) == [8, 9])
        #expect(try await restarted.load(Book.self, ids: [9, 1, 7]).value?.map(\.id) == [9, 7])
        #expect(try await restarted.observe(Book.self, id: 8).value == Book(id: 8))
        #expect(try await restarted.storage(for: Shelf.self).retrieve(forKey: 1) == shelf?.value)
    }

    @Test("A removal reaches the parents that were not in memory, even if the entity is stored again")
    func removalOfUnloaded() async throws {
        try await restarted.store(Room.full(of: Book(id: 7)))
        try await restarted.store(Stand(id: 1, media: .book(Book(id: 7))))
        try await restarted.remove(Book.self, id: 7)
        #expect(try await restarted.store(Book(id: 7), stamp: 25).wasDiscarded)
        try await restarted.store(Book(id: 7))

        #expect(try await restarted.load(Room.self, id: 1)?.value == Room.emptied(ofBook: 7))
        #expect(try await restarted.load(Stand.self, id: 1) == nil)
        #expect(try await restarted.storage(for: Stand.self).keys().collect() == [])
    }

    @Test("Removing everything leaves no entity, alias or id behind, and touches no other key")
    func logout() async throws {
        try await bytes.set(Data(), forKey: "settings")
        try await restarted.store([Book(id: 1), Book(id: 2)], named: .feed)
        try await restarted.remove(Book.self, id: 2)
        try await restarted.removeAll()
        #expect(bytes.contents.keys.sorted() == ["ledger", "settings"])
        #expect(try await restarted.store(Book(id: 1), stamp: 25).wasDiscarded)
    }

    @Test("A failed write changes nothing in memory, and a failed read is not a miss")
    func failures() async throws {
        let entities = restarted
        let book = try await entities.store(Book(id: 1))
        try await entities.store(Book(id: 2))
        bytes.failNextWrite(with: TestFailure())
        let write = try await storageError { try await entities.remove(Book.self, id: 1, stamp: 1e12) }
        bytes.failNextRead(with: TestFailure())
        let read = try await storageError { try await entities.load(Book.self, id: 2) }

        #expect([write?.code, read?.code] == [.unavailable, .unavailable])
        #expect(book.value == Book(id: 1))
        #expect(entities.footprint == (1, 0, 0))
    }

    @Test("A write that is cancelled while it is being persisted still lands in both places")
    func cancelledWrite() async throws {
        let entities = EntityStore(persistingTo: bytes, retention: .strong)
        let pause = bytes.pauseNextWrite(.afterEffect)
        let task = Task { try await entities.store(Book(id: 1)) }
        try await pause.waitUntilReached()
        task.cancel()
        pause.release()
        #expect(try await task.value.value == Book(id: 1))
    }

    @Test("On SQLite, a transaction of which one record is refused leaves none")
    func atomicOnSQLite() async throws {
        let folder = try TemporaryFolder()
        let sqlite = try SQLiteStorage(url: folder["entities.db"], limits: StorageLimits(valueSize: 1_000))
        let error = try await storageError {
            try await EntityStore(persistingTo: sqlite).transaction {
                $0.store(Book(id: 1))
                $0.store(Book(id: 2, title: String(repeating: "x", count: 2_000)))
            }
        }
        #expect(error?.code == .limitExceeded)
        #expect(try await sqlite.keys().collect() == [])
    }

    @Test("Ids and fields of any Codable type come back exactly, from a folder too")
    func values() async throws {
        struct Sample: PersistentEntity, Equatable {
            struct ID: Hashable, Codable {
                var uuid = UUID()
                var name = "a:/\u{301}"
            }
            static let storedName = "sample"

            var id = ID()
            var dates = [Date.distantPast, Date(timeIntervalSinceReferenceDate: 0.000_123)]
            var data = Data([0, 255])
            var url = URL(string: "https://example.com/a?b")
            var decimal = Decimal(string: "0.1")
            var numbers: [Double?] = [.infinity, nil, 0.1]
            var table: [String: Int?] = ["a": nil, "b": 1]
            var byFlag: [Bool: Set<UInt64>] = [true: [.max]]
            var missing: String?
        }
        let (sample, folder) = (Sample(), try TemporaryFolder())
        try await EntityStore(persistingTo: DiskStorage(directory: folder.url)).store(sample)
        let samples = EntityStore(persistingTo: DiskStorage(directory: folder.url)).storage(for: Sample.self)
        #expect(try await samples.keys().collect() == [sample.id])
        #expect(try await samples.retrieve(forKey: sample.id) == sample)
    }

    @Test("A type that cannot be persisted, or that has another's stored name, is refused with its name")
    func unfitTypes() async throws {
        struct Scrap: Identifiable { let id = 1 }
        struct Impostor: PersistentEntity {
            static let storedName = "book"
            let id: Int
        }
        let entities = restarted
        try await entities.store(Shelf(id: 1))
        let plain = try await storageError { try await entities.store(Scrap(), named: EntityAlias("scrap")) }
        let twin = try await storageError { try await entities.store(Impostor(id: 1)) }
        #expect(plain?.code == .unsupported && plain?.message.contains("Scrap") == true)
        #expect(twin?.code == .invalidArgument && twin?.message.contains("Book and Impostor") == true)
    }

    @Test("A record that the storage finds damaged fails a load, but can be listed past, replaced and removed")
    func damagedInStorage() async throws {
        let entities = restarted
        try await entities.store(Book(id: 1))
        /// The record is asked for in a batch, and then by itself.
        func damage(reads: Int = 2) {
            for _ in 0..<reads { bytes.failNextRead(with: StorageError(.corrupt)) }
        }
        damage(reads: 1)
        #expect(try await storageError { try await entities.load(Book.self, id: 1) }?.code == .corrupt)
        damage()
        #expect(try await entities.storage(for: Book.self).keys().collect() == [])
        damage()
        try await entities.store(Book(id: 1, title: "Eden"))
        #expect(try await entities.load(Book.self, id: 1)?.value?.title == "Eden")
        damage()
        try await entities.remove(Book.self, id: 1)
        #expect(bytes.contents["entity:book:1"] == nil && bytes.unusedInstructionCount == 0)
    }

    @Test("A damaged record of a removal is reported, and stops nothing")
    func damagedRemoval() async throws {
        for id in 1...2 { try await restarted.remove(Book.self, id: id) }
        try await bytes.set(Data([1]), forKey: "removed:0")
        let failures = Recorder<StorageError.Code?>()
        let entities = EntityStore(
            persistingTo: bytes.onBackgroundFailure { failures.add(($0 as? StorageError)?.code) })
        #expect(try await entities.store(Book(id: 2), stamp: 25).wasDiscarded)
        try await entities.removeAll()
        #expect(failures.all == [.corrupt] && Array(bytes.contents.keys) == ["ledger"])
    }
}
