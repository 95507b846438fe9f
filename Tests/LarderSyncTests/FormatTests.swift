import Foundation
import Larder
import LarderEntities
import LarderSync
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct FormatTests {
    private static let fixture = URL(filePath: #filePath).deletingLastPathComponent().appending(
        path: "Fixtures/version-1.json")

    let app: App

    init() throws { app = try App() }

    /// The fixture has an action in each phase, an assigned id, and a pull of everything that was interrupted.
    @Test func version1Opens() async throws {
        try await app.database.set(
            contentsOf: JSONDecoder().decode([String: Data].self, from: Data(contentsOf: Self.fixture)))
        let (sync, assigned) = (try await app.launch(), SyncID("larder-temporary-a"))
        #expect(sync.undoneActions.map(\.action) == [.delete(two)] && sync.undoneActions.first?.reason == "no")
        #expect(sync.currentID(for: assigned) == three && sync.status.waitingCount == 3)
        #expect(try await sync.entities.load(Ticket.self, ids: [one, two, three]).value?.map(\.votes) == [1, 0, 1])

        app.server.reply(.accepted, .rejected("no"))
        app.server.serve(.of([Ticket(id: three, title: "a", votes: 1)], at: "end"))
        try await sync.synchronize()
        #expect(
            app.server.pushes.all.map(\.action) == [.vote([three]), .open(SyncID("larder-temporary-b"), title: "b")])
        #expect(app.server.pulls.all.map(\.checkpoint) == ["middle"] && sync.status.undoneCount == 3)
        #expect(try await app.keys(withPrefix: "entity:") == ["entity:ticket:1", "entity:ticket:3"])
    }

    @Test(arguments: ["sync:head", "sync:action:1"])
    func aNewerFormatIsRefusedAndLeftAsItIs(key: String) async throws {
        try await app.launch().dispatch(.open(one, title: "a"))
        let newer = try await app.database.update(forKey: key) { $0[$0.startIndex + 4] = 2 }
        #expect(try await storageError { try await app.launch() }?.code == .undecodable)
        #expect(try await app.database.retrieve(forKey: key) == newer)
    }

    @Test func aDamagedActionIsKeptUntilItIsTakenBack() async throws {
        let sync = try await app.launch()
        for id in [one, two] { try await sync.dispatch(.open(id, title: "a")) }
        let damaged = try await app.database.update(forKey: "sync:action:1") { $0 = $0.prefix(20) }
        let restarted = try await app.launch()
        try await restarted.takeBack(actionID: #require(restarted.status.unreadableActionIDs.first), reason: "damaged")
        #expect(restarted.undoneActions.map(\.json) == [damaged] && restarted.status.waitingCount == 1)
    }

    @Test func aDamagedHeadCostsOnlyTheCheckpoint() async throws {
        try await app.launch(having: [one]).dispatch(.vote([one]))
        try await app.database.set(Data("?".utf8), forKey: "sync:head")
        #expect(try await storageError { try await app.launch() }?.code == .corrupt)
        try await app.database.remove(forKey: "sync:head")
        let sync = try await app.launch()
        try await sync.dispatch(.vote([one]))
        #expect(try await sync.ticket(one)?.votes == 2)
        #expect(try await app.launch().status.waitingCount == 2)
    }
}
