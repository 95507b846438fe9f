import Foundation
import Larder
import LarderActions
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Action stores", .throttled)
struct ActionStoreTests {
    private struct App: Equatable {
        var count = 0
        var names: [String] = []
    }

    @Test("The state lives in the storage, and the initial one is not saved by itself")
    func persistence() async throws {
        let folder = try TemporaryFolder()
        let disk = DiskStorage(directory: folder.url).mapJSONObject(Int.self)
        let counter = try await makeCounter(in: disk)
        #expect(try await !disk.contains("count"))
        #expect(try await counter.dispatch(.add(2)) == 2)
        #expect(counter.state == 2)
        #expect(try await makeCounter(in: disk).state == 2)
        withExtendedLifetime(folder) {}
    }

    @Test("A reducer that throws, a failed save and a failed read change nothing and tell nobody")
    func failures() async throws {
        let (storage, heard) = (ScriptedStorage(["count": 1]), Recorder<Int>())
        let counter = try await makeCounter(in: storage)
        let subscription = counter.subscribe { heard.add($0.state) }
        defer { subscription.cancel() }
        await #expect(throws: Refusal()) { try await counter.dispatch(.refuse) }
        storage.failNextRead(with: StorageError(.accessDenied))
        #expect(try await storageError { try await counter.dispatch(.add(1)) }?.code == .accessDenied)
        storage.failNextWrite(with: StorageError(.outOfSpace))
        #expect(try await storageError { try await counter.dispatch(.add(1)) }?.code == .outOfSpace)
        #expect(counter.state == 1 && storage.contents == ["count": 1] && heard.all.isEmpty)
    }

    @Test("The store is a read-only storage of its state, and follows the storage beneath")
    func readOnlyStorage() async throws {
        let storage = ScriptedStorage<String, Int>()
        let counter = try await makeCounter(in: storage)
        var values = counter.mapValues(to: String.self) { "\($0)" }.values().makeAsyncIterator()
        #expect(try await values.next() == "0")
        try await counter.dispatch(.add(1))
        #expect(try await values.next() == "1")
        try await storage.set(5, forKey: "count")
        #expect(try await values.next() == "5")
        storage.contents = ["count": 6]
        try await counter.reload()
        #expect(try await counter.retrieve() == 6)
    }

    @MainActor
    @Test("A handle shows the state from the first frame on")
    func handle() async throws {
        let counter = try await makeCounter()
        let handle = ObservedValue(counter)
        #expect(handle.value == 0)
        counter.send(.add(1))
        try await eventually { handle.value == 1 }
    }

    @Test("A derived value fires only when it changes")
    func derivedValues() async throws {
        let counter = try await makeCounter()
        var tens = counter.values { $0 / 10 }.makeAsyncIterator()
        for amount in [1, 2, 10, 3, 10] { try await counter.dispatch(.add(amount)) }
        let seen = [await tens.next(), await tens.next(), await tens.next()]
        #expect(seen == [0, 1, 2])
    }

    @Test("Modules have their own actions on parts of one state, and one subscription hears every store")
    func modules() async throws {
        let memory = MemoryStorage<String, App>()
        let app = try await ActionStore<App, App>(memory.singleKey("app"), initial: App()) { $0 = $1 }
        let count: Counter = app.module(\.count) { try reduce(&$0, $1) }
        let names = app.module(\.names) { (names: inout [String], name: String) in names.append(name) }
        let other = try await makeCounter()
        let ours = [ObjectIdentifier(app), ObjectIdentifier(count), ObjectIdentifier(names), ObjectIdentifier(other)]
        let heard = Recorder<String>()
        let subscription = ActionStores.subscribe { event in
            guard let index = ours.firstIndex(of: ObjectIdentifier(event.store)) else { return }
            heard.add("\(index): \(event.action) \(event.oldState) \(event.state)")
        }
        defer { subscription.cancel() }
        try await count.dispatch(.add(2))
        try await names.dispatch("a")
        try await other.dispatch(.double)
        #expect(heard.all == ["1: add(2) 0 2", #"2: a [] ["a"]"#, "3: double 0 0"])
        #expect(app.state == App(count: 2, names: ["a"]) && memory.peek(forKey: "app") == app.state)
        try await app.dispatch(App())
        #expect(count.state == 0 && names.state.isEmpty)
    }

    @Test("Actions recorded from concurrent dispatches replay to the same state")
    func replay() async throws {
        let (counter, log) = (try await makeCounter(), Recorder<CounterAction>())
        let subscription = counter.subscribe { log.add($0.action) }
        defer { subscription.cancel() }
        try await concurrently(60) { try await counter.dispatch($0 % 3 == 0 ? .double : .add($0)) }
        #expect(log.all.count == 60)
        #expect(try counter.state(replaying: log.all) == counter.state)
        #expect(try counter.state(replaying: [.double], from: 4) == 8)
    }

    @Test("Sent actions run in order even if the store is released, and a failure is reported")
    func sending() async throws {
        let (storage, failures) = (ScriptedStorage<String, Int>(), Recorder<any Error>())
        let pause = storage.pauseNextWrite()
        do {
            let counter = try await makeCounter(in: storage.onBackgroundFailure { failures.add($0) })
            for action in [CounterAction.add(1), .refuse, .double, .add(3)] { counter.send(action) }
        }
        try await pause.waitUntilReached()
        pause.release()
        try await eventually { storage.contents == ["count": 5] }
        #expect(failures.all.map { $0 is Refusal } == [true])
    }
}
