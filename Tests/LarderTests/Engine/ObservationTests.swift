import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct ObservationTests {
    let memory = MemoryStorage<String, Int>()
    let back = PuppetTier("back", ["a": 1])

    @Test("An observer that starts during a write ends on its value", arguments: [true, false])
    func duringWrite(hasLanded: Bool) async throws {
        let stack = memory.combined(with: back)
        _ = try await stack.retrieve(forKey: "a")
        let writing = back.pauseNext(hasLanded ? .afterWrite : .beforeWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await writing.waitUntilReached()

        var values = stack.values(forKey: "a").makeAsyncIterator()
        #expect(try await values.next() == 1)
        writing.release()
        try await write
        #expect(try await values.next() == 2)
    }

    @Test("Writes during the first read are shown in order, and nothing older after them")
    func duringFirstRead() async throws {
        let reading = back.pauseNext(.beforeRead)
        async let seen = back.values(forKey: "a").prefix(3).collect()
        try await reading.waitUntilReached()
        for value in 2...4 { try await back.set(value, forKey: "a") }
        reading.release()

        #expect(try await seen == [2, 3, 4])
    }

    @Test("Observers of a stack hear of a write only after the front has it")
    func afterTheFront() async throws {
        let front = PuppetTier("front")
        let stack = front.combined(with: back)
        let heard = Recorder<[String: Int]>()
        let registrations = stack.layer.observe(
            "a", .immediate { _ in heard.add(front.contents) })

        try await stack.set(2, forKey: "a")

        withExtendedLifetime(registrations) { #expect(heard.all == [["a": 2]]) }
    }

    @Test("All observers see concurrent writes in one order")
    func oneOrder() async throws {
        let stack = memory.combined(with: MemoryStorage())
        for storage in [stack, memory.asStorage()] {
            let feeds = [storage.changes(), storage.changes()]
            try await concurrently(500) { try await storage.set($0, forKey: "\($0 % 50)") }
            #expect(try await feeds[0].prefix(500).collect() == feeds[1].prefix(500).collect())
        }
    }

    @Test("A consumer that stalls through 100,000 writes skips ahead, and ends on the latest value")
    func stalledConsumer() async throws {
        var values = memory.values(forKey: "a").makeAsyncIterator()
        var changes = memory.changes().makeAsyncIterator()
        #expect(try await values.next() == .some(nil))

        for value in 1...100_000 { try await memory.set(value, forKey: "a") }
        try await memory.set(0, forKey: "end")

        #expect(try await values.next() == 100_000)
        #expect(await changes.next()?.kind == .invalidated)
        var buffered = 0
        while await changes.next()?.key != "end" { buffered += 1 }
        #expect(buffered < 5_000)
    }

    @Test("10,000 sequences that were made and dropped leave nothing registered")
    func dropped() async throws {
        let front = PuppetTier("front", ["a": 1])
        let stack = front.combined(with: MemoryStorage()).backed(by: back).singleKey("a")
        for index in 0..<5_000 {
            _ = stack.changes()
            var values = stack.values().makeAsyncIterator()
            if index.isMultiple(of: 100) { _ = try await values.next() }
        }
        let waiting = Task { try await stack.values().collect() }
        try await eventually { front.context.tier.events.observerCount == 1 }
        waiting.cancel()
        _ = try await waiting.value

        try await eventually { front.context.tier.events.observerCount + back.context.tier.events.observerCount == 0 }
    }

    @Test("A stack that is dropped stops listening to its back")
    func droppedStack() async throws {
        _ = try await memory.combined(with: back).retrieve(forKey: "a")
        try await eventually { back.context.tier.events.observerCount == 0 }
    }

    @Test("Observers of two storages can write each other's, and leave from inside their loop")
    func pingPong() async throws {
        let storages = [memory.asStorage(), MemoryStorage<String, Int>().combined(with: PuppetTier())]
        try await memory.set(0, forKey: "ball")
        let last = try await concurrently(2) { side in
            for try await case let count? in storages[side].values(forKey: "ball") {
                try await storages[1 - side].set(count + 1, forKey: "ball")
                if count >= 100 { return count }
            }
            return -1
        }
        #expect(last == [100, 101])
    }

    @Test("Changes name what happened, in the observer's own keys, and leave out fills and other namespaces")
    func changes() async throws {
        let stack = memory.backed(by: ReadOnlyStorage { _ in 1 })
        let (app, oneWay) = (stack.namespaced("app"), stack.mapKeys(to: Int.self) { "#\($0)" })
        let (ofApp, ofOneWay) = (app.changes(), oneWay.changes())

        _ = try await app.retrieve(forKey: "filled")
        try await oneWay.set(1, forKey: 7)
        try await stack.namespaced("app2").removeAll()
        try await app.set(1, forKey: "a")
        try await app.remove(forKey: "a")
        try await app.removeAll()

        #expect(
            try await ofApp.prefix(3).collect().map { "\($0.kind) \($0.key ?? "*")" } == [
                "set a", "removed a", "cleared *",
            ])
        #expect(try await ofOneWay.prefix(1).collect().map(\.key) == [7])
    }

    @Test("An observer sees what a read would give after a removal, an expiry or a change behind")
    func followsReads() async throws {
        let clock = TestStorageClock()
        let stack = memory.combined(with: back).defaulting(to: 0).withClock(clock)
        var values = stack.values(forKey: "a").makeAsyncIterator()
        #expect(try await values.next() == 1)

        try await stack.remove(forKey: "a")
        #expect(try await values.next() == 0)
        try await back.set(2, forKey: "a", expiresIn: .seconds(10))
        #expect(try await values.next() == 2)
        clock.advance(by: .seconds(10))
        #expect(try await values.next() == 0)
    }

    @Test("A write that threw but landed still reaches observers of the value")
    func uncertainWrite() async throws {
        let stack = memory.combined(with: back)
        var values = stack.values(forKey: "a").makeAsyncIterator()
        _ = try await values.next()
        back.failNext(.afterWrite)

        #expect(try await storageError { try await stack.set(2, forKey: "a") } != nil)
        #expect(try await values.next() == 2)
    }

    @Test("A fill that expired before its observer looked is not shown")
    func expiredFill() async throws {
        let clock = TestStorageClock()
        let stack = memory.backed(by: back).expiring(after: .seconds(10)).withClock(clock)
        var values = stack.values(forKey: "b").makeAsyncIterator()
        #expect(try await values.next() == .some(nil))
        back.tamper("b", Entry(1))
        _ = try await stack.retrieve(forKey: "b")

        back.tamper("b", Entry(2))
        clock.advance(by: .seconds(11))

        #expect(try await values.next() == 2)
    }

    @Test("Observers do not end on a loaded value that a write overtook")
    func overtakenFill() async throws {
        let origin = WriteOnlyOrigin()
        let (stack, loading) = (memory.combined(with: Storage(backend: origin)), Pause())
        var values = stack.values(forKey: "a").makeAsyncIterator()
        _ = try await values.next()
        async let loaded = stack.retrieve(forKey: "a") {
            try await loading.hold()
            return 1
        }
        try await loading.waitUntilReached()
        try await stack.set(2, forKey: "a")
        loading.release()
        _ = try await loaded
        try await stack.set(3, forKey: "a")

        #expect(try await [values.next(), values.next()] == [2, 3])
    }

    @Test("A failed read is thrown, and the observer goes on with the next change")
    func failedRead() async throws {
        back.failNext(.beforeRead)
        var values = back.values(forKey: "a").makeAsyncIterator()
        #expect(try await storageError { try await values.next() }?.code == .unavailable)

        try await back.set(2, forKey: "a")
        #expect(try await values.next() == 2)
    }
}

/// A server that takes every write, and has nothing to read.
private struct WriteOnlyOrigin: StorageBackend {
    let context = BackendContext<String, Int>(name: "server", isOrigin: true)

    func read(_ key: String, options: ReadOptions) -> Entry<Int>? { nil }
    func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) -> Entry<Int>? { nil }
}
