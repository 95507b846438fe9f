import LarderEntities

struct Author: PersistentEntity, Equatable {
    static let storedName = "author"

    let id: Int
    var name = "Lem"
}

struct Book: PersistentEntity, Equatable {
    static let storedName = "book"

    var id: Int
    var title = "Solaris"
}

struct Game: PersistentEntity, Equatable {
    static let storedName = "game"

    let id: Int
    var title = "Go"
}

struct Shelf: Aggregate, PersistentEntity, Equatable {
    static let storedName = "shelf"
    static var nestedEntities: [NestedEntity<Self>] { [.init(\.author), .init(\.books)] }

    let id: Int
    var author = Author(id: 1)
    var books: [Book] = []
}

enum Media: EntityContainer, Codable, Equatable {
    case book(Book)
    case game(Game)
    case note(String)

    static var nestedEntities: [NestedEntity<Self>] {
        [
            .init(case: Media.book) { if case .book(let book) = $0 { book } else { nil } },
            .init(case: Media.game) { if case .game(let game) = $0 { game } else { nil } },
        ]
    }
}

/// Holds entities in every way that can do without them.
struct Room: Aggregate, PersistentEntity, Equatable {
    static let storedName = "room"
    static var nestedEntities: [NestedEntity<Self>] {
        [
            .init(\.shelves), .init(\.open), .init(\.byCode), .init(inside: \.featured), .init(inside: \.pile),
            .init(inside: \.byHook),
        ]
    }

    let id: Int
    var shelves: [Shelf] = []
    var open: Book?
    var byCode: [String: Book] = [:]
    var featured: Media?
    var pile: [Media] = []
    var byHook: [Int: Media] = [:]

    /// A room that has `book` in each place.
    static func full(of book: Book) -> Room {
        Room(
            id: 1, shelves: [Shelf(id: 1, books: [book, Book(id: 99)])], open: book, byCode: ["a": book],
            featured: .book(book), pile: [.note("top"), .book(book), .game(Game(id: book.id))], byHook: [3: .book(book)]
        )
    }

    /// What is left of ``full(of:)`` once the book has been removed.
    static func emptied(ofBook id: Int) -> Room {
        Room(id: 1, shelves: [Shelf(id: 1, books: [Book(id: 99)])], pile: [.note("top"), .game(Game(id: id))])
    }
}

struct Stand: Aggregate, PersistentEntity, Equatable {
    static let storedName = "stand"
    static var nestedEntities: [NestedEntity<Self>] { [.init(inside: \.media)] }

    let id: Int
    var media: Media
}

/// For chains, diamonds and cycles.
struct Link: Aggregate, PersistentEntity, Equatable {
    static let storedName = "link"
    static var nestedEntities: [NestedEntity<Self>] { [.init(\.next)] }

    let id: Int
    var text = ""
    var next: [Link] = []

    /// The end of the way that takes each first link.
    var innermost: Link {
        var link = self
        while let next = link.next.first { link = next }
        return link
    }

    /// The links `0..<count`, each holding the next.
    static func chain(_ count: Int, endingIn end: [Link] = []) -> Link {
        (0..<count - 1).reversed().reduce(Link(id: count - 1, next: end)) { Link(id: $1, next: [$0]) }
    }

    /// Diamonds on top of each other, with 2 to the power of `count` ways from link 0 to link `3 * count`.
    static func diamonds(_ count: Int) -> Link {
        (0..<count).reversed().reduce(Link(id: 3 * count)) { below, level in
            Link(id: 3 * level, next: [Link(id: 3 * level + 1, next: [below]), Link(id: 3 * level + 2, next: [below])])
        }
    }
}

extension EntityAlias<Author> {
    static let currentUser = EntityAlias("currentUser")
}

extension EntityAlias<[Book]> {
    static let feed = EntityAlias("feed")
}
