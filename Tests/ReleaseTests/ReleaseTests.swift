import Foundation
import Larder
import LarderEntities
import TestSupport
import TestTraits
import Testing

/// Opens copies of the stores that each release wrote, which `.ci/record-release` has recorded.
@Suite(.throttled)
struct ReleaseTests {
    private static let releases = ["f685e82"]
    private static let stores = Store.allCases.filter { $0 != .redis || Programs.allow("redis-server") }

    @Test("Every value reads as it was written, through its codec", arguments: releases, stores)
    func values(release: String, store: Store) async throws {
        let copy = try await Copy(of: store, from: release)
        defer { withExtendedLifetime(copy) {} }
        for sample in try Sample.all(in: copy.open()) { #expect(try await sample.difference() == nil) }
    }

    @Test("Every entry is listed, with the bytes and metadata that the release saw", arguments: releases, stores)
    func entries(release: String, store: Store) async throws {
        let copy = try await Copy(of: store, from: release)
        defer { withExtendedLifetime(copy) {} }
        #expect(try await Self.export(copy.arguments) == Self.entries(in: Data(contentsOf: copy.export)))
        try await Self.larderctl(["verify"] + copy.arguments)
    }

    @Test("An export imports whole", arguments: releases)
    func exports(release: String) async throws {
        let copy = try await Copy(of: .disk, from: release)
        defer { withExtendedLifetime(copy) {} }
        let imported = copy.folder.appending(path: "imported.sqlite").path
        try await Self.larderctl(["import", imported, copy.export.path, "--create"])
        #expect(try await Self.export([imported]) == Self.entries(in: Data(contentsOf: copy.export)))
    }

    @Test("Old entries can be updated, and removed by their tags or all at once", arguments: releases, stores)
    func writing(release: String, store: Store) async throws {
        let copy = try await Copy(of: store, from: release)
        defer { withExtendedLifetime(copy) {} }
        let bytes = try copy.open()
        let keys = Set(try await bytes.keys().collect())
        #expect(try await bytes.mapString().update(forKey: "city") { $0 += "!" } == "city!")
        if store.holdsMetadata {
            try await bytes.removeAll(tagged: "round")
            #expect(try await keys.subtracting(bytes.keys().collect()) == ["tagged"])
        }
        try await bytes.removeAll()
        #expect(try await bytes.keys().collect() == [])
    }

    @Test("Entities keep their children, aliases, stamps and removals", arguments: releases, stores)
    func entities(release: String, store: Store) async throws {
        let copy = try await Copy(of: store, from: release)
        defer { withExtendedLifetime(copy) {} }
        let entities = EntityStore(persistingTo: try copy.open().namespaced("entities"))
        var shelf = Shelf.sample
        let removed = shelf.books.removeLast()
        #expect(try await entities.load(Shelf.self, id: 1)?.value == shelf)
        #expect(try await entities.load(named: .favorite)?.value == shelf.author)
        #expect(try await entities.load(named: .feed)?.value == shelf.books)
        #expect(try await entities.store(Book(id: 7, title: "Late"), stamp: 9).wasDiscarded)
        #expect(try await entities.store(removed, stamp: 19).wasDiscarded)
        #expect(try await !entities.store(removed, stamp: 21).wasDiscarded)
    }

    @Test("The writes that waited in an outbox are delivered, without a conflict", arguments: releases, stores)
    func outbox(release: String, store: Store) async throws {
        let copy = try await Copy(of: store, from: release)
        defer { withExtendedLifetime(copy) {} }
        let server = MemoryStorage<String, Note>()
        try await server.set(contentsOf: ["updated": .first, "removed": .first])
        let outbox = Outbox(remote: server, cache: MemoryStorage(), queue: try copy.open().namespaced("unsent")) { _ in
            .discard
        }
        try await outbox.flush()
        #expect(
            try await server.retrieve(forKeys: ["set", "updated", "removed"]) == [
                "set": Note(text: "New", edits: 0), "updated": Note(text: Note.first.text, edits: 3),
            ])
    }

    @discardableResult
    private static func larderctl(_ arguments: [String]) async throws -> String {
        try await ChildProcess(Programs.built("larderctl"), arguments).waitForSuccess()
    }

    private static func export(_ arguments: [String]) async throws -> Set<JSONValue> {
        try entries(in: Data(await larderctl(["export"] + arguments).utf8))
    }

    private static func entries(in export: Data) throws -> Set<JSONValue> {
        Set(try export.split(separator: UInt8(ascii: "\n")).map { try JSONDecoder().decode(JSONValue.self, from: $0) })
    }
}

/// A release's stores in a folder of their own, with a server if the store needs one. Both end with this value.
private struct Copy {
    let folder: URL

    private let store: Store
    private let parent: TemporaryFolder
    private let server: RedisServer?

    init(of store: Store, from release: String) async throws {
        self.store = store
        parent = try TemporaryFolder()
        folder = parent[release]
        let fixtures = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "Fixtures/\(release)")
        try FileManager.default.copyItem(at: fixtures, to: folder)
        server = store == .redis ? try await RedisServer(settings: ["dir": folder.path]) : nil
    }

    var arguments: [String] { store.arguments(in: folder, server: server?.url) }
    /// What the release's own `larderctl` exported from the store.
    var export: URL { folder.appending(path: "\(store.rawValue).jsonl") }

    func open() throws -> Storage<String, Data> { try store.open(in: folder, server: server?.url) }
}
