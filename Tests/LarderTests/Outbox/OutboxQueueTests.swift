import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// What becomes of writes when the queue itself fails.
@Suite(.throttled)
struct OutboxQueueTests {
    let server = SwitchedServer()
    let clock = TestStorageClock()
    let queue = ScriptedStorage<String, Data>()

    private func makeOutbox(limit: Int = 100) -> Outbox<String, Int> {
        Outbox(remote: server.storage, cache: MemoryStorage().withClock(clock), queue: queue, queueLimit: limit) { _ in
            .retry
        }
    }

    private func goOnline() { server.isOnline.withLock { $0 = true } }

    @Test("A write that landed in the queue and threw never comes after a later one", arguments: 0...2)
    func writeThatThrew(failedRemovals: Int) async throws {
        goOnline()
        let outbox = makeOutbox(limit: 1)
        queue.failNextWrite(with: TestFailure(), .afterEffect)
        for _ in 0..<failedRemovals { queue.failNextWrite(with: TestFailure()) }
        for _ in 0..<max(failedRemovals, 1) {
            #expect(try await storageError { try await outbox.set(1, forKey: "a") }?.code == .unavailable)
        }
        try await outbox.set(2, forKey: "a")
        #expect(!queue.contents.keys.contains("1"))
        try await outbox.flush()
        try await makeOutbox().flush()

        #expect(server.received.all == ["a=2"])
    }

    @Test("Nor does a write that a failed wipe left behind")
    func failedWipe() async throws {
        let outbox = makeOutbox()
        try await outbox.set(1, forKey: "a")
        try await outbox.set(1, forKey: "b")
        queue.failNextListing(with: TestFailure())
        #expect(try await storageError { try await outbox.layer.removeAll(in: Selection(), Request(.wipe)) } != nil)
        goOnline()
        try await outbox.set(2, forKey: "a")
        try await outbox.flush()
        try await makeOutbox().flush()

        #expect(server.received.all == ["a=2"])
    }

    @Test("A wipe waits for the write that is being sent, even if it fails", arguments: [false, true])
    func wipeDuringSend(fails: Bool) async throws {
        let remote = ScriptedStorage<String, Int>(isOrigin: true)
        let outbox = Outbox(remote: remote, cache: MemoryStorage().withClock(clock), queue: queue) { _ in .retry }
        let (send, outcomes) = (remote.pauseNextWrite(), Recorder<Bool>())
        try await outbox.set(1, forKey: "a")
        try await send.waitUntilReached()
        if fails { queue.failNextListing(with: TestFailure()) }
        async let wipe: Void = outcomes.add(
            storageError { try await outbox.layer.removeAll(in: Selection(), Request(.wipe)) } != nil)
        try await eventually { outbox.outbox.sending.waitingCount == 1 || !outcomes.all.isEmpty }
        #expect(outcomes.all.isEmpty)
        send.release()
        try await wipe
        #expect(outcomes.all == [fails])
    }

    @Test("Writes that are still on their way into the queue count towards its limit")
    func limit() async throws {
        let outbox = makeOutbox(limit: 3)
        let pauses = (0..<3).map { _ in queue.pauseNextWrite() }
        async let admitted: [Void] = concurrently(3) { try await outbox.set(0, forKey: "\($0)") }
        for pause in pauses { try await pause.waitUntilReached() }

        #expect(try await storageError { try await outbox.set(0, forKey: "more") }?.code == .limitExceeded)
        for pause in pauses { pause.release() }
        _ = try await admitted
        #expect(queue.contents.count == 3)
    }

    @Test(
        "An entry that is spoiled while the outbox is open is reported, and the key's other writes go ahead",
        arguments: ["1", "2"], [nil, "\u{0}", #"{"format":1,"key":"other","wasSent":false}"#])
    func spoiledEntry(number: String, replacement: String?) async throws {
        let (outbox, reports) = (makeOutbox(), Recorder<StorageError.Code?>())
        let watched = outbox.onBackgroundFailure { reports.add(($0 as? StorageError)?.code) }
        for value in 1...3 { try await watched.set(value, forKey: "a") }
        try await clock.waitForSleepers()
        queue.contents[number] = replacement.map { Data($0.utf8) }
        goOnline()
        try await outbox.flush()

        #expect(server.received.all == [number == "1" ? "a=2" : "a=1", "a=3"])
        #expect(reports.all.count { $0 == .corrupt || $0 == .undecodable } == 1)
        #expect(try await (watched.retrieve(forKey: "a"), queue.contents) == (3, [:]))
    }

    @Test(
        "While a write cannot be decoded, nothing says that all is delivered",
        arguments: [#"{"format":1,"key":"a","content":{"value":"secret"},"wasSent":false}"#, "secret"])
    func undecodableEntry(text: String) async throws {
        queue.contents = ["4": Data(text.utf8)]
        goOnline()
        let outbox = makeOutbox()
        try await outbox.set(1, forKey: "b")

        let error = try #require(try await storageError { try await outbox.flush() })
        #expect(error.code == .undecodable && !error.message.contains("secret"))
        #expect(try await storageError { try await outbox.pendingKeys().prefix(1).collect() }?.code == .undecodable)
        #expect((server.received.all, queue.contents) == (["b=1"], ["4": Data(text.utf8)]))

        try await queue.remove(forKey: #require(error.key))
        try await outbox.flush()
        #expect(try await outbox.pendingKeys().prefix(1).collect() == [[]])
    }

    @Test("A write that cannot be decoded goes once a later one of its key is delivered")
    func obsoleteEntry() async throws {
        queue.contents = ["4": Data(#"{"format":1,"key":"a","content":{"value":"old"},"wasSent":false}"#.utf8)]
        let outbox = makeOutbox()
        try await outbox.set(1, forKey: "a")
        #expect(try await storageError { try await outbox.flush() }?.code == .undecodable)
        #expect(queue.contents.count == 2)

        goOnline()
        try await outbox.flush()
        #expect((server.received.all, queue.contents) == (["a=1"], [:]))
    }
}
