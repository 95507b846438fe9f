import Foundation
import Larder
import LarderEntities
import LarderTesting
import TestSupport

/// Shelves that share books, with an alias, transactions, and removals that reach the parents.
struct EntityWorkload: Workload {
    private struct Book: PersistentEntity {
        static let storedName = "book"

        let id: Int
        var title: String
    }

    private struct Shelf: Aggregate, PersistentEntity {
        static let storedName = "shelf"
        static var nestedEntities: [NestedEntity<Self>] { [.init(\.books)] }

        let id: Int
        var label: String
        var books: [Book]
    }

    private static let bookIDs = 0..<4
    private static let shelfIDs = 0..<2
    private static let favorite = EntityAlias<Book>("favorite")

    private let store: EntityStore

    init(_ bytes: Storage<String, Data>) { store = EntityStore(persistingTo: bytes) }

    func write(round: Int, using random: inout SeededGenerator) async throws {
        let books = Self.bookIDs.shuffled(using: &random).map { Book(id: $0, title: random.value(round: round)) }
        let shelf = Shelf(id: .random(in: Self.shelfIDs, using: &random), label: "\(round)", books: Array(books[..<2]))
        let before = try await contents()
        try await Step.run(round) {
            switch round % 6 {
            case 1, 4: try await store.store(shelf)
            case 2: try await store.store(books[0], named: Self.favorite)
            case 3: try await store.remove(Book.self, id: books[0].id)
            case 5:
                try await store.transaction { transaction in
                    transaction.store(books[2])
                    transaction.store(shelf)
                }
            case _ where round.isMultiple(of: 12): try await store.removeAll()
            default: try await store.remove(Shelf.self, id: shelf.id)
            }
            // What a write does to its parents is for other tests to judge. Here it only has to last.
            let after = try await contents()
            let changed = Set(before.keys).union(after.keys).filter { before[$0] != after[$0] }
            return Dictionary(uniqueKeysWithValues: changed.map { ($0, after[$0]) })
        }
    }

    func recover() async throws -> Contents {
        let contents = try await contents()
        guard try await !store.store(Book(id: 0, title: "new")).wasDiscarded else {
            throw TestFailure("a new write was discarded")
        }
        return contents
    }

    private func contents() async throws -> Contents {
        var contents = Contents()
        for id in Self.bookIDs { contents["book \(id)"] = try await store.load(Book.self, id: id)?.value?.title }
        for id in Self.shelfIDs {
            guard let shelf = try await store.load(Shelf.self, id: id)?.value else { continue }
            contents["shelf \(id)"] = shelf.label
            for book in shelf.books { contents["book \(book.id) on shelf \(id)"] = "yes" }
        }
        contents["favorite"] = try await store.load(named: Self.favorite)?.value.map { "\($0.id)" }
        return contents
    }
}
