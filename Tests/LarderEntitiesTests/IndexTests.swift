import Foundation
import Larder
import LarderEntities
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct IndexTests {
    let bytes = ScriptedStorage.ordered()

    func store(_ indexes: AnyEntityIndex...) -> EntityStore { EntityStore(persistingTo: bytes, indexes: indexes) }

    @Test("A new index is built from the stored records, and a raised version replaces it")
    func building() async throws {
        try await store().store(Issue.ranked(0..<600))
        let first = try await store(Issue.byLabel).query(Issue.byLabel, in: "bug", limit: 2)
        #expect(first.ids == [0, 1] && first.count == 600)

        let reversed = EntityIndex<Issue, String>("byLabel", version: 2, sortedBy: { -$0.rank }, groups: \.labels)
        let second = try await store(reversed).query(reversed, in: "bug", limit: 2)
        #expect(second.ids == [599, 598] && second.count == 600)
        // One key for each entry, and one for the group.
        try await eventually { try await bytes.names(under: "ix#").count { $0.contains(":bug") } == 601 }

        let old = try await storageError { try await store(Issue.byLabel).query(Issue.byLabel, in: "bug") }
        #expect(old?.code == .undecodable && old?.message.contains("newer") == true)
    }

    @Test("A build keeps few entities in memory, even with strong retention")
    func boundedBuild() async throws {
        try await store().store((0..<1_000).map { Book(id: $0) })
        let (owner, most) = (Locked<EntityStore?>(nil), Locked(0))
        let index = EntityIndex<Book, SingleKey>("all") { book in
            let count = owner.withLock { $0 }?.footprint.nodes ?? 0
            most.withLock { $0 = max($0, count) }
            return book.id
        }
        let entities = EntityStore(persistingTo: bytes, indexes: [index], retention: .strong)
        owner.withLock { $0 = entities }
        defer { owner.withLock { $0 = nil } }
        #expect(try await entities.query(index, limit: 1).count == 1_000)
        #expect((1...300).contains(most.withLock { $0 }))
    }

    @Test("A store without the declaration leaves the index right, and it goes only on request")
    func undeclared() async throws {
        let app = store(Issue.byLabel)
        try await app.store(Issue.ranked(0..<4))
        let bugs = try await app.query(Issue.byLabel, in: "bug")
        try await store().transaction {
            $0.update(Issue.self, id: 0) { $0.rank = 9 }
            $0.remove(Issue.self, id: 1)
            $0.store(Issue.ranked(100..<400))
        }
        #expect(try await store(Issue.byLabel).query(Issue.byLabel, in: "bug", limit: 4).ids == [2, 3, 0, 100])
        try await eventually { bugs.ids == [2, 3, 0] + (100..<400) }

        #expect(try await storageError { try await app.dropIndex(named: "byLabel") }?.code == .invalidArgument)
        let other = ScriptedStorage.ordered(bytes.contents)
        try await EntityStore(persistingTo: other).dropIndex(named: "byLabel")
        #expect(try await other.names(under: "ix#") == [])
    }

    @Test("An index follows a nested entity, though the parents are not in memory", arguments: [true, false])
    func nested(isDeclaredByWriter: Bool) async throws {
        let people = [Author(id: 1, name: "Ann"), Author(id: 2, name: "Bo")]
        try await store(Issue.byAssignee).store((0..<4).map { Issue(id: $0, assignee: people[$0 % 2]) })
        func writer() -> EntityStore { isDeclaredByWriter ? store(Issue.byAssignee) : store() }
        func listed() async throws -> [Int] { try await store(Issue.byAssignee).query(Issue.byAssignee).ids }

        try await writer().update(Author.self, id: 1) { $0.name = "Cy" }
        #expect(try await listed() == [1, 3, 0, 2])
        try await writer().remove(Author.self, id: 1)
        #expect(try await listed() == [0, 2, 1, 3])
        try await writer().removeAll(Author.self)
        #expect(try await listed() == [0, 1, 2, 3])
    }

    @Test("It sees required entities at any depth, and no deeper collection", arguments: Home.allCases)
    func depth(home: Home) async throws {
        let index = EntityIndex<Room, String>("authors", sortedBy: \.id) { room in
            room.shelves.map { "\($0.author.name) \($0.books.count)" }
        }
        let entities = try home.makeStore(indexes: [index])
        try await entities.store(Room.full(of: Book(id: 7)))
        let (old, new) = (
            try await entities.query(index, in: "Lem 0", limit: 0),
            try await entities.query(index, in: "Eco 0", limit: 0)
        )
        #expect(old.count == 1 && new.count == 0)
        try await entities.update(Author.self, id: 1) { $0.name = "Eco" }
        #expect(old.count == 0 && new.count == 1)
        try await entities.remove(Author.self, id: 1)
        #expect(old.count == 0 && new.count == 0)
    }

    @Test("A damaged record is left out and reported, and replacing it mends the index")
    func damage() async throws {
        try await store(Issue.byLabel).store(Issue.ranked(0..<3))
        bytes.contents["entity:issue:1"] = Data([1])
        let failures = Recorder<StorageError.Code?>()
        let entities = EntityStore(
            persistingTo: bytes.onBackgroundFailure { failures.add(($0 as? StorageError)?.code) },
            indexes: [Issue.byLabel])
        let bugs = try await entities.query(Issue.byLabel, in: "bug")
        #expect(bugs.ids == [0, 2] && bugs.count == 2 && failures.all.first == .corrupt)
        try await entities.store(Issue(id: 1, rank: 9))
        try await eventually { bugs.ids == [0, 2, 1] && bugs.count == 3 }
    }

    @Test("Rows that cannot be read leave their places to others, and come back once they can be")
    func unreadable() async throws {
        struct Newer: PersistentEntity {
            static let storedName = "book"
            static let storedVersion = 2
            let id: Int
        }
        let old = EntityIndex<Book, SingleKey>("all", sortedBy: \.id)
        let new = EntityIndex<Newer, SingleKey>("all", sortedBy: \.id)
        try await store(old).store((0..<10).map { Book(id: $0) })
        try await store(new).store((0..<5).map(Newer.init))
        try await store().store(Newer(id: 5))
        let window = try await store(old).query(old, limit: 3)
        #expect(window.ids == [6, 7, 8] && window.count == 4 && window.hasMore)
        try await window.loadMore(1)
        #expect(!window.hasMore)

        let updated = EntityStore(persistingTo: ScriptedStorage.ordered(bytes.contents), indexes: [new])
        #expect(try await updated.query(new).ids == Array(0..<10))
    }

    @Test("Groups and sort keys of any length are filed", arguments: Home.allCases)
    func longKeys(home: Home) async throws {
        let index = EntityIndex<Book, String>("titles", sortedBy: \.title) { [$0.title] }
        let (entities, long) = (try home.makeStore(indexes: [index]), String(repeating: "я", count: 10_000))
        try await entities.store([
            Book(id: 1, title: long + "b"), Book(id: 2, title: long + "a"), Book(id: 3, title: "я"),
        ])
        #expect(try await entities.query(index, in: long + "a").ids == [2])
        #expect(try await entities.query(index, startingWith: "я").ids == [3, 1, 2])
    }

    @Test("Removing everything leaves no key of an index, and queries go on")
    func logout() async throws {
        let entities = store(Issue.byLabel)
        try await entities.store(Issue(id: 1, labels: ["secret"], assignee: Author(id: 1)))
        let secrets = try await entities.query(Issue.byLabel, in: "secret")
        try await entities.removeAll()
        #expect(Array(bytes.contents.keys) == ["ledger"] && secrets.count == 0 && secrets.ids == [])
        #expect(bytes.contents["ledger"]?.firstRange(of: Data("secret".utf8)) == nil)
        try await entities.store(Issue(id: 2, labels: ["secret"]))
        #expect(secrets.ids == [2])
    }

    @Test("A storage that lacks what indexes, collection or sharing need is refused, with the capability")
    func unsupported() async throws {
        let memory = MemoryStorage<String, Data>()
        let stores = [
            (EntityStore(persistingTo: memory, indexes: [Issue.byLabel]), "ordered listing"),
            (EntityStore(persistingTo: memory, collecting: CollectionPolicy()), "ordered listing"),
            (EntityStore(persistingTo: memory, requiresSharing: true), "conditional batches"),
            (EntityStore(persistingTo: bytes, requiresSharing: true), "watching"),
        ]
        for (entities, need) in stores {
            let error = try await storageError { try await entities.store(Issue(id: 1)) }
            #expect(error?.code == .unsupported && error?.message.contains(need) == true)
        }
        #expect(try await memory.keys().collect() == [])
    }
}
