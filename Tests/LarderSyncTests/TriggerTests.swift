import Foundation
import Larder
import LarderEntities
import LarderSync
import LarderTesting
import Observation
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct TriggerTests {
    let app: App
    let automatic = SyncOptions(backoff: Backoff(initial: .seconds(10), jitter: 0))
    var server: ScriptedServer { app.server }

    init() throws { app = try App() }

    @Test func anOutageHoldsActionsUntilTheBackOffEnds() async throws {
        let sync = try await app.launch(automatic)
        try await app.clock.waitForSleepers()
        for id in [one, two] { try await sync.dispatch(.open(id, title: "")) }
        #expect(sync.status.isOffline && !sync.status.isSyncing && sync.status.waitingCount == 2)
        #expect(server.pushes.all.isEmpty)

        server.reply(.accepted, .accepted)
        server.serve(.of())
        app.clock.advance(by: .seconds(10))
        let status = try #require(await sync.statuses.first { $0.lastSuccess != nil })
        #expect(status.waitingCount == 0 && !status.isOffline && status.lastError == nil)
    }

    @Test func theFirstReplyEndsTheTimeOffline() async throws {
        let (sync, seen) = (try await app.launch(), Recorder<Bool>())
        for id in [one, two] { try await sync.dispatch(.open(id, title: "")) }
        try await sync.synchronizeUntilOutage()
        for _ in 0..<2 {
            server.reply {
                seen.add(sync.status.isOffline)
                return .accepted
            }
        }
        try await sync.synchronizeUntilOutage()
        #expect(seen.all == [true, false] && sync.status.isOffline)
    }

    @Test func anActionIsSentAtOnce() async throws {
        server.serve(.of(), .of())
        server.reply(.accepted)
        let sync = try await app.launch(automatic)
        _ = await sync.statuses.first { $0.lastSuccess != nil }
        try await sync.dispatch(.open(one, title: ""))
        _ = await sync.statuses.first { $0.waitingCount == 0 }
        #expect(server.pushes.all.count == 1)
    }

    @Test func anEventCutsTheBackOffShort() async throws {
        let (sync, (events, source)) = (try await app.launch(automatic), AsyncStream<Void>.makeStream())
        sync.synchronize(on: events)
        try await app.clock.waitForSleepers()
        server.serve(.of([Ticket(id: one, title: "a")]))
        source.yield()
        _ = await sync.statuses.first { $0.lastSuccess != nil }
        #expect(try await sync.ticket(one) != nil)
    }

    @Test func anIntervalPullsUntilTheStoreIsReleased() async throws {
        var sync: SyncStore? = try await app.launch(SyncOptions(isAutomatic: false, interval: .seconds(60)))
        for round in 1...2 {
            try await app.clock.waitForSleepers()
            server.serve(.of())
            app.clock.advance(by: .seconds(60))
            _ = await sync?.statuses.first { [now = app.clock.now] in $0.lastSuccess == now }
            #expect(server.pulls.all.count == round)
        }
        try await app.clock.waitForSleepers()
        sync = nil
        try await eventually { app.clock.sleeperCount == 0 }
    }

    @Test func theStatusIsObservable() async throws {
        let (sync, changes, pause) = (try await app.launch(), Recorder<Int>(), Pause())
        withObservationTracking {
            _ = sync.hasUnsentChanges(Ticket.self, id: one)
        } onChange: {
            changes.add(1)
        }
        try await sync.dispatch(.open(one, title: ""))
        #expect(changes.all == [1])

        server.reply {
            try await pause.hold()
            throw StorageError(.accessDenied)
        }
        let round = Task { try await sync.synchronize() }
        try await pause.waitUntilReached()
        #expect(sync.status.isSyncing)
        pause.release()
        #expect(try await storageError { try await round.value }?.code == .accessDenied)
        #expect((sync.status.lastError as? StorageError)?.code == .accessDenied && !sync.status.isOffline)
    }

    @Test(arguments: [false, true])
    func aReplyThatIsOnItsWayAtALogoutBringsNothingBack(throughEntityStore: Bool) async throws {
        let (sync, pause) = (try await app.launch(having: [one]), Pause())
        try await sync.takeBack(actionID: sync.dispatch(.vote([one])), reason: "")
        try await sync.dispatch(.open(.temporary(), title: "secret"))
        server.serve {
            // It ignores its cancellation.
            try await Task { try await pause.hold() }.value
            return .of([Ticket(id: two, title: "secret")])
        }
        let round = Task { try await sync.synchronize() }
        try await pause.waitUntilReached()
        if throughEntityStore { try await sync.entities.removeAll() } else { try await sync.wipe() }
        pause.release()
        await #expect(throws: CancellationError.self) { try await round.value }

        server.serve(.of())
        try await sync.synchronize()
        #expect(try await app.keys(withPrefix: "entity:") + app.keys(withPrefix: "sync:") == ["sync:head"])
        #expect(sync.status.waitingCount == 0 && sync.undoneActions.isEmpty)
        let pulls = server.pulls.all
        #expect(pulls.last?.checkpoint == nil && pulls.last?.deviceID != pulls.first?.deviceID)
    }

    @Test func noTriggerPullsAfterALogoutUntilTheStoreIsUsed() async throws {
        let (sync, (events, source)) = (try await app.launch(), AsyncStream<Void>.makeStream())
        let trigger = sync.synchronize(on: events)
        try await sync.wipe()
        source.yield()
        source.finish()
        await trigger.value
        server.serve(.of())
        try await sync.synchronize()
        #expect(server.pulls.all.count == 1)
    }
}
