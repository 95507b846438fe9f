import Foundation
import Larder
import LarderEntities
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct LawTests {
    enum Kind: CaseIterable {
        case weak, strong, persisted, sqlite

        func makeStore(in folder: TemporaryFolder) throws -> EntityStore {
            switch self {
            case .weak: EntityStore()
            case .strong: EntityStore(retention: .strong)
            case .persisted: EntityStore(persistingTo: MemoryStorage<String, Data>())
            case .sqlite: EntityStore(persistingTo: try SQLiteStorage(url: folder[UUID().uuidString]))
            }
        }
    }

    @Test("The storage of an aggregate obeys the laws", arguments: Kind.allCases)
    func oneKey(kind: Kind) async throws {
        let folder = try TemporaryFolder()
        let shelves = (1...3).map { Shelf(id: 1, author: Author(id: $0), books: [Book(id: 1, title: "\($0)")]) }
        try await checkStorageLaws(keys: [1], values: shelves) {
            try kind.makeStore(in: folder).storage(for: Shelf.self)
        }
    }

    @Test("The storage obeys the laws over several keys", arguments: Kind.allCases)
    func severalKeys(kind: Kind) async throws {
        let folder = try TemporaryFolder()
        try await checkStorageLaws(keys: ["a", "", "a:b", "caf\u{E9}"], values: ["x", "y", "z"]) {
            try NoteTexts.storage(in: kind.makeStore(in: folder))
        }
    }

    @Test("The storage obeys the laws in front of another tier, and behind one", arguments: [true, false])
    func combined(isFront: Bool) async throws {
        try await checkStorageLaws(keys: ["a", "b", "c"], values: ["x", "y", "z"]) {
            let (notes, memory) = (NoteTexts.storage(in: EntityStore()), MemoryStorage<String, String>())
            return isFront ? notes.combined(with: memory) : memory.combined(with: notes)
        }
    }
}

private struct Note: PersistentEntity {
    static let storedName = "note"

    var id = ""
    var text: String
}

/// The checker stores any value under any key, so this gives each note its key as its id.
private final class NoteTexts: ForwardingLayer {
    let base: any Layer<String, Note>
    var info: LayerInfo { base.info }

    init(_ base: any Layer<String, Note>) { self.base = base }

    static func storage(in entities: EntityStore) -> Storage<String, String> {
        Storage(boxing: NoteTexts(entities.storage(for: Note.self).layer))
            .mapValues(to: String.self, transformIn: { $0.text }, transformOut: { Note(text: $0) })
    }

    var shortcuts: Shortcuts { Shortcuts() }

    func peek(_ key: String) -> Entry<Note>? { base.peek(key) }

    func read(_ keys: Batch<String>, _ request: Request) async -> Batch<Reading<Note>> {
        await base.read(keys, request)
    }

    func apply(_ mutations: [Mutation<String, Note>], _ request: Request) async throws -> [Mutation<String, Note>]? {
        try await base.apply(mutations.map { Mutation(key: $0.key, entry: Self.giving($0.entry, id: $0.key)) }, request)
    }

    func edit(_ key: String, _ request: Request, _ editor: @escaping Editor<Note>) async throws -> Steps<Note> {
        try await base.edit(key, request) { try editor($0).map { Self.giving($0, id: key) } }
    }

    func observe(_ key: String?, _ observer: Observer<String, Note>) -> [Registration] { base.observe(key, observer) }

    private static func giving(_ entry: Entry<Note>?, id: String) -> Entry<Note>? {
        entry.map { $0.holding(Note(id: id, text: $0.value.text)) }
    }
}
