import Foundation
import Larder
import LarderEntities
import LarderSync
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct RejectionTests {
    let app: App
    let new = SyncID.temporary()
    var server: ScriptedServer { app.server }

    init() throws { app = try App() }

    @Test func aRejectionTakesBackWhatDependedOnItAndKeepsTheText() async throws {
        let (sync, remark) = (try await app.launch(having: [one]), SyncID.temporary())
        let edits: [Edit] = [
            .open(new, title: "a"), .remark(remark, on: new, text: "b"), .remark(two, on: remark, text: "c"),
        ]
        for edit in edits + [.vote([one])] { try await sync.dispatch(edit) }
        let restarted = try await app.launch()
        server.reply(.rejected("too short"))
        try await restarted.synchronizeUntilOutage()

        #expect(server.pushes.all.map(\.action) == [edits[0], .vote([one])])
        #expect(try await app.keys(withPrefix: "entity:") == ["entity:ticket:1"])
        let last = try await app.launch()
        let undone = last.undoneActions
        #expect(undone.map(\.action) == edits && undone.allSatisfy { $0.reason == "too short" })
        #expect(undone.map(\.causeID) == [nil, undone[0].id, undone[0].id] && last.status.undoneCount == 3)
        try await last.dismiss(undone[1])
        #expect(try await app.launch().undoneActions.map(\.id) == [undone[0].id, undone[2].id])
    }

    @Test func anEntityWithAnIDOfTheDeviceHasDependentsToo() async throws {
        let sync = try await app.launch()
        for edit in [Edit.open(one, title: "a"), .vote([one]), .delete(one)] { try await sync.dispatch(edit) }
        server.reply(.rejected("no"))
        try await sync.synchronizeUntilOutage()
        #expect(sync.status.undoneCount == 3 && server.pushes.all.count == 1)
    }

    @Test func anActionThatOnlyTouchesWhatAnotherCreatedDoesNotDependOnIt() async throws {
        let sync = try await app.launch(having: [one, two, three])
        let edits: [Edit] = [
            .makeBoard(1, with: one), .star(two), .delete(one), .star(three), .makeBoard(1, with: two),
        ]
        for edit in edits { try await sync.dispatch(edit) }
        server.reply(.rejected("no"), .rejected("no"))
        try await sync.synchronizeUntilOutage()
        #expect(sync.undoneActions.map(\.action) == Array(edits.prefix(2)))
        #expect(try await sync.entities.load(named: .starred)?.value?.map(\.id) == [three])
        #expect(try await sync.entities.load(Board.self, id: 1)?.value?.tickets.map(\.id) == [two])
    }

    @Test func aModelThatNoLongerDecodesDoesNotKeepActionsFromBeingSent() async throws {
        struct Upgraded: PersistentEntity {
            static let storedName = "ticket"

            let id: SyncID
            let priority: Int
        }
        try await app.launch(having: [one]).dispatch(.vote([one]))
        let sync = try await SyncStore<Edit>(
            EntityStore(persistingTo: app.database), syncing: [Upgraded.self], options: SyncOptions(isAutomatic: false),
            reducer: { changes, _ in changes.require(Upgraded.self, id: one) }, push: server.push, pull: server.pull)
        var page = PullPage(checkpoint: "1")
        page.changes.store(Upgraded(id: one, priority: 3))
        server.reply(.accepted)
        server.serve(page)
        try await sync.synchronize()
        #expect(server.pushes.all.map(\.action) == [.vote([one])])
        #expect(try await sync.entities.load(Upgraded.self, id: one)?.value?.priority == 3)
    }

    @Test func anUndoneCreationCanBeTriedAgainButNotBuiltOn() async throws {
        let sync = try await app.launch()
        try await sync.takeBack(actionID: sync.dispatch(.open(new, title: "a")), reason: "changed my mind")
        #expect(try await storageError { try await sync.dispatch(.remark(two, on: new, text: "")) }?.code == .notFound)
        try await sync.dispatch(#require(sync.undoneActions.first?.action))
        try await sync.dispatch(.remark(two, on: new, text: ""))
        #expect(sync.status.waitingCount == 2)
        #expect(try await storageError { try await sync.takeBack(actionID: "other", reason: "") }?.code == .notFound)
    }

    @Test(arguments: [false, true])
    func aRejectedRemovalPutsTheEntityBackInItsParents(afterRestart: Bool) async throws {
        let (tickets, starred) = ([one, two].map { Ticket(id: $0, title: "old") }, EntityAlias<[Ticket]>("starred"))
        try await EntityStore(persistingTo: app.database).transaction {
            $0.store(Board(id: 1, tickets: tickets))
            $0.store(tickets, named: starred)
        }
        var sync = try await app.launch()
        try await sync.dispatch(.delete(one))
        if afterRestart { sync = try await app.launch() }
        let board = try await sync.entities.observe(Board.self, id: 1)
        #expect(board.value?.tickets.map(\.id) == [two])

        server.reply(.rejected("no"))
        try await sync.synchronizeUntilOutage()
        #expect(board.value?.tickets == tickets)
        for entities in [sync.entities, EntityStore(persistingTo: app.database)] {
            #expect(try await entities.load(Board.self, id: 1)?.value?.tickets == tickets)
            #expect(try await entities.load(named: starred)?.value == tickets)
        }
    }

    @Test func parentsThatWereNotInMemoryComeBackOneRejectionAtATime() async throws {
        func launch() async throws -> SyncStore<Edit> {
            try await app.launch(on: EntityStore(persistingTo: app.database, indexes: [Spotlight.byVotes]))
        }
        let tickets = [one, two].map { Ticket(id: $0, title: "old") }
        try await launch().entities.transaction {
            $0.store(Board(id: 1, tickets: tickets))
            $0.store(Spotlight(id: 1, ticket: tickets[0]))
        }
        for id in [one, two] { try await launch().dispatch(.delete(id)) }
        let sync = try await launch()
        let board = try await sync.entities.observe(Board.self, id: 1)
        let spotlights = try await sync.entities.query(Spotlight.byVotes)
        for count in 1...2 {
            server.reply(.rejected("no"))
            try await sync.synchronizeUntilOutage()
            #expect(board.value?.tickets == Array(tickets.prefix(count)))
            #expect(spotlights.value.map(\.ticket) == [tickets[0]])
        }
    }

    @Test func anAliasThatTheAppHasSetSinceIsLeftAlone() async throws {
        let (sync, chosen) = (try await app.launch(having: [one, two]), EntityAlias<Ticket>("chosen"))
        try await sync.entities.store(Ticket(id: one, title: "old"), named: chosen)
        try await sync.dispatch(.delete(one))
        try await sync.entities.store(Ticket(id: two, title: "old"), named: chosen)
        server.serve(.of([Ticket(id: three, title: "other")]))
        try await sync.synchronizeUntilOutage()
        #expect(try await sync.entities.load(named: chosen)?.value?.id == two)
    }

    @Test func anActionThatNoLongerDecodesIsReportedAndKept() async throws {
        enum Upgraded: Codable { case delete(SyncID) }
        let old = try await app.launch(having: [one, two])
        let id = try await old.dispatch(.open(three, title: "my text"))
        try await old.dispatch(.delete(two))
        let pushed = Recorder<Int>()
        func upgrade() async throws -> SyncStore<Upgraded> {
            try await SyncStore(
                EntityStore(persistingTo: app.database), syncing: [Ticket.self],
                options: SyncOptions(isAutomatic: false),
                reducer: { _, _ in },
                push: { request in
                    pushed.add(request.number)
                    return .accepted
                }, pull: server.pull)
        }

        let upgraded = try await upgrade()
        #expect(upgraded.status.unreadableActionIDs == [id])
        server.serve(.of(deleting: [one], including: nil))
        #expect(try await storageError { try await upgraded.synchronize() }?.code == .undecodable)
        #expect(try await upgraded.ticket(one) == nil)
        #expect(pushed.all.isEmpty && upgraded.status.waitingCount == 2)
        #expect(try await app.launch().ticket(three)?.title == "my text")

        try await upgraded.takeBack(actionID: id, reason: "unreadable")
        try await upgraded.synchronizeUntilOutage()
        #expect(pushed.all.count == 1 && upgraded.status.unreadableActionIDs.isEmpty)
        #expect(String(decoding: try #require(upgraded.undoneActions.first).json, as: UTF8.self).contains("my text"))
    }
}
