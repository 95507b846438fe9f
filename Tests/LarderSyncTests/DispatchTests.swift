import Foundation
import Larder
import LarderEntities
import LarderSync
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DispatchTests {
    let app: App

    init() throws { app = try App() }

    @Test func anActionShowsAtOnceAndAfterARestart() async throws {
        let sync = try await app.launch(having: [one, two])
        let handle = try await sync.entities.observe(Ticket.self, id: one)
        let id = try await sync.dispatch(.vote([one]))
        #expect(handle.value?.votes == 1)

        let restarted = try await app.launch()
        #expect(try await restarted.ticket(one)?.votes == 1)
        #expect(restarted.status.waitingCount == 1 && restarted.status.nextActionID == id)
        #expect(restarted.unsentIDs(of: Ticket.self) == [one])
        #expect(restarted.hasUnsentChanges(Ticket.self, id: one) && !restarted.hasUnsentChanges(Ticket.self, id: two))
    }

    @Test func aReducerThatThrowsChangesNothing() async throws {
        let sync = try await app.launch(having: [one])
        #expect(try await storageError { try await sync.dispatch(.vote([one, two])) }?.code == .notFound)
        #expect(try await sync.ticket(one)?.votes == 0)
        #expect(try await app.keys(withPrefix: "sync:") == ["sync:head"])
    }

    @Test func actionsAreSentInOrderAndRepeatedUnderTheSameID() async throws {
        let sync = try await app.launch(having: [one, two])
        sync.send(.vote([two]))
        sync.send(.delete(one))
        try await sync.synchronizeUntilOutage()
        app.server.reply(.accepted, .accepted)
        try await app.launch().synchronizeUntilOutage()

        let pushes = app.server.pushes.all
        #expect(pushes.map(\.action) == [.vote([two]), .vote([two]), .delete(one)])
        #expect(pushes[0].id == pushes[1].id && pushes[1].id != pushes[2].id && pushes[1].number < pushes[2].number)
        #expect(Set(pushes.map(\.deviceID) + app.server.pulls.all.map(\.deviceID)).count == 1)
    }

    @Test func aDispatchComesAfterEarlierSends() async throws {
        let sync = try await app.launch()
        for number in 1...20 { sync.send(.open(SyncID(number), title: "")) }
        try await sync.dispatch(.vote([SyncID(20)]))
        #expect(sync.status.waitingCount == 21)
    }

    @Test func aSentActionThatFailsKeepsItsText() async throws {
        let (sync, edit) = (try await app.launch(), Edit.vote([one]))
        sync.send(edit)
        try await sync.synchronizeUntilOutage()
        for undone in [sync.undoneActions, try await app.launch().undoneActions] {
            #expect(undone.map(\.action) == [edit] && undone.first?.reason.contains("Ticket") == true)
        }
        #expect(app.server.pushes.all.isEmpty)
    }

    @Test(arguments: [StorageError.Code.unavailable, .limitExceeded])
    func aSentActionThatCannotBeKeptIsReportedAsLost(cause: StorageError.Code) async throws {
        let failures = Locked<[StorageError]>([])
        let storage = app.database.onBackgroundFailure { error in
            if let error = error as? StorageError { failures.withLock { $0.append(error) } }
        }
        let sync = try await app.launch(
            SyncOptions(isAutomatic: false, queueLimit: 1), on: EntityStore(persistingTo: storage))
        if cause == .unavailable { app.database.suspend() } else { sync.send(.vote([one])) }
        sync.send(.vote([two]))

        let losses = { failures.withLock { $0 }.filter { $0.message.contains("is lost") } }
        try await eventually { !losses().isEmpty }
        #expect(losses().map(\.code) == [cause])
        #expect(!sync.undoneActions.contains { $0.action == .vote([two]) })
    }

    @Test func aReplyCountsThoughAnotherStoreHasDispatchedMeanwhile() async throws {
        let (sync, other) = (try await app.launch(having: [one, two]), try await app.launch())
        try await sync.dispatch(.vote([one]))
        app.server.reply {
            try await other.dispatch(.vote([two]))
            return .accepted
        }
        app.server.reply(.accepted)
        app.server.serve(.of())
        try await sync.synchronize()
        #expect(app.server.pushes.all.map(\.action) == [.vote([one]), .vote([two])])
    }

    @Test func aFullQueueRefusesAnAction() async throws {
        let sync = try await app.launch(SyncOptions(isAutomatic: false, queueLimit: 3))
        let errors = try await concurrently(10) { number in
            try await storageError { try await sync.dispatch(.open(SyncID(number), title: "")) }
        }
        #expect(errors.count { $0?.code == .limitExceeded } == 7 && sync.status.waitingCount == 3)
    }

    @Test func aWriteThatThrowsButLandsIsFoundByTheNextStep() async throws {
        let disk = ScriptedStorage<String, Data>(capabilities: [.listing, .atomicBatches])
        let sync = try await app.launch(on: EntityStore(persistingTo: disk))
        let handle = try await sync.entities.observe(Ticket.self, id: one)
        try await sync.dispatch(.open(one, title: "a"))
        disk.failNextWrite(with: TestFailure(), .afterEffect)
        await #expect(throws: (any Error).self) { try await sync.dispatch(.vote([one])) }
        try await sync.dispatch(.vote([one]))
        #expect(handle.value?.votes == 2 && sync.status.waitingCount == 3)
    }

    @Test func twoStoresOnOneFileLoseNoAction() async throws {
        let stores = [try await app.launch(having: [one]), try await app.launch()]
        try await concurrently(10) { try await stores[$0 % 2].dispatch(.vote([one])) }
        let restarted = try await app.launch()
        #expect(try await restarted.ticket(one)?.votes == 10)
        #expect(restarted.status.waitingCount == 10)
    }

    @Test func aStoreThatCannotKeepThePromisesIsRefused() async throws {
        #expect(try await storageError { try await app.launch(on: EntityStore()) }?.code == .unsupported)
        let folder = try TemporaryFolder()
        let onFiles = EntityStore(persistingTo: DiskStorage(directory: folder.url))
        #expect(try await storageError { try await app.launch(on: onFiles) }?.code == .unsupported)
        #expect(try await storageError { try await app.launch(SyncOptions(interval: .zero)) }?.code == .invalidArgument)
    }

    @Test func anActionMayWriteOnlyTheSynchronizedTypes() async throws {
        let sync = try await SyncStore(
            EntityStore(persistingTo: app.database), syncing: [Ticket.self], options: SyncOptions(isAutomatic: false),
            reducer: Edit.reduce, push: app.server.push, pull: app.server.pull)
        let error = try await storageError { try await sync.dispatch(.remark(two, on: one, text: "")) }
        #expect(error?.code == .invalidArgument && error?.message.contains("Remark") == true)
    }

    @Test func anActionThatDoesNotSurviveItsCodingIsRefused() async throws {
        struct OneWay: Codable {
            init() {}
            init(from decoder: any Decoder) throws { throw TestFailure() }
        }
        let sync = try await SyncStore<OneWay>(
            EntityStore(persistingTo: app.database), syncing: [], options: SyncOptions(isAutomatic: false),
            reducer: { _, _ in }, push: { _ in .accepted }, pull: app.server.pull)
        #expect(try await storageError { try await sync.dispatch(OneWay()) }?.code == .unencodable)
    }
}
