import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct FailureTests {
    let memory = MemoryStorage<String, Int>()
    let back = PuppetTier("back", ["a": 1])
    let reported = Recorder<any Error>()

    @Test("A failed write names its layer, and the front holds no value", arguments: [true, false])
    func failedWrite(hasLanded: Bool) async throws {
        let stack = memory.combined(with: back)
        _ = try await stack.retrieve(forKey: "a")
        back.failNext(hasLanded ? .afterWrite : .beforeWrite)

        let error = try await storageError { try await stack.set(2, forKey: "a") }

        #expect(error?.description == #"back: writing "a" failed: injected failure"#)
        #expect(error?.underlyingError as? TestFailure == TestFailure())
        #expect(memory.peek(forKey: "a") == nil)
        #expect(try await stack.retrieve(forKey: "a") == (hasLanded ? 2 : 1))
    }

    @Test("A write that is cancelled after it landed does not leave the old value in front")
    func cancelledWrite() async throws {
        let front = PuppetTier("front", ["a": 1])
        let writing = back.pauseNext(.afterWrite)
        let write = Task { try await front.combined(with: back).set(2, forKey: "a") }
        try await writing.waitUntilReached()
        write.cancel()

        await #expect(throws: CancellationError.self) { try await write.value }
        #expect(front.contents == [:])
    }

    @Test("A write that waits for its turn can be cancelled, and those behind it go on")
    func cancelledWaiter() async throws {
        let writing = back.pauseNext(.beforeWrite)
        async let first: Void = back.set(2, forKey: "a")
        try await writing.waitUntilReached()
        let second = Task { try await back.removeAll() }
        try await eventually { back.context.tier.gates.waitingCount == 1 }
        async let third = back.update(forKey: "a") { $0 *= 10 }
        try await eventually { back.context.tier.gates.waitingCount == 2 }

        second.cancel()
        await #expect(throws: CancellationError.self) { try await second.value }
        writing.release()

        try await first
        #expect(try await third == 20)
    }

    @Test("An outage is not a miss")
    func outage() async throws {
        let stack = memory.combined(with: back).defaulting(to: 0)
        let operations: [() async throws -> Any] = [
            { try await stack.retrieve(forKey: "a") }, { try await stack.retrieveIfPresent(forKey: "a") as Any },
            { try await stack.contains("a") }, { try await stack.retrieve(forKeys: ["a"]) },
            { try await stack.retrieve(forKey: "a") { 5 } }, { try await stack.update(forKey: "a") { $0 += 1 } },
            { try await stack.fallback { _ in 5 }.update(forKey: "a") { $0 += 1 } },
            { try await stack.fallback { _ in 5 }.contains("a") },
        ]
        for operation in operations {
            back.failNext(.beforeRead)
            #expect(try await storageError { try await operation() }?.code == .unavailable)
        }
        #expect(back.contents == ["a": 1])
    }

    @Test("When one half of a zip fails, the caller learns which")
    func zipFailure() async throws {
        let pairs = zip(memory, back)
        back.failNext(.beforeRead)
        #expect(try await storageError { try await pairs.retrieve(forKey: "a") }?.layer == "back")
        back.failNext(.beforeWrite)
        #expect(try await storageError { try await pairs.set((2, 2), forKey: "a") }?.layer == "back")
    }

    @Test("A fill that cannot be written is reported, and the read succeeds and is cached in memory")
    func failedFill() async throws {
        let (clock, disk) = (TestStorageClock(), PuppetTier("disk"))
        let stack = memory.combined(with: disk.expiring(after: .seconds(10))).backed(by: back)
            .onBackgroundFailure(reported.add).withClock(clock)
        disk.failNext(.beforeWrite)

        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(reported.all.map { ($0 as? StorageError)?.layer } == ["disk"])
        #expect(memory.peek(forKey: "a") == 1)
        clock.advance(by: .seconds(11))
        #expect(memory.peek(forKey: "a") == nil)
    }

    @Test("A front of copies that cannot be read is reported, passed over and mended")
    func unreadableCopy() async throws {
        let front = PuppetTier("front", ["a": 99])
        let stack = front.combined(with: back).onBackgroundFailure(reported.add)
        front.failNext(.beforeRead)

        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(reported.all.count == 1)
        #expect(front.contents == ["a": 1])
    }

    @Test("An overlay that cannot be read throws, since it may hold the only copy")
    func unreadableOverlay() async throws {
        let front = PuppetTier("front", ["a": 99])
        front.failNext(.beforeRead)

        #expect(try await storageError { try await front.backed(by: back).retrieve(forKey: "a") }?.layer == "front")
        #expect(front.contents == ["a": 99])
    }

    @Test("A copy that can be neither replaced nor evicted is never served")
    func stuckCopy() async throws {
        let front = PuppetTier("front", ["a": 1])
        let stack = front.combined(with: back).onBackgroundFailure(reported.add)
        for _ in 0..<2 { front.failNext(.beforeWrite) }

        try await stack.set(2, forKey: "a")

        #expect(front.contents == ["a": 1])
        #expect(reported.all.count == 2)
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }

    @Test("A failed push leaves the front as it was")
    func failedPush() async throws {
        let stack = memory.pushing(to: back)
        try await stack.set(2, forKey: "a")
        back.failNext(.beforeWrite)

        #expect(try await storageError { try await stack.set(3, forKey: "a") }?.layer == "back")
        #expect(memory.peek(forKey: "a") == 2)
    }

    @Test("What an update's closure throws arrives unchanged, and evicts nothing")
    func throwingUpdate() async throws {
        let stack = memory.combined(with: memory.namespaced("middle").combined(with: back))
        try await stack.set(2, forKey: "a")

        await #expect(throws: TestFailure("no")) {
            try await stack.update(forKey: "a") { _ in throw TestFailure("no") }
        }
        #expect(stack.peek(forKey: "a") == 2)
    }

    @Test("A missing capability names the layer that lacks it")
    func unsupported() async throws {
        let oneWay = memory.combined(with: back).mapKeys(to: Int.self) { "\($0)" }
        let unclearable = memory.combined(with: PuppetTier("bare", capabilities: []))

        #expect(try await storageError { try await oneWay.removeAll() }?.layer == "mapKeys(to: Int)")
        #expect(try await storageError { try await oneWay.keys().collect() }?.code == .unsupported)
        #expect(try await storageError { try await unclearable.removeAll() }?.layer == "bare")
        #expect(back.contents == ["a": 1])
    }

    @Test("An error about a value does not show the value")
    func noValueInErrors() async throws {
        let strings = MemoryStorage<String, String>()
        try await strings.set("hunter2", forKey: "a")
        let numbers = strings.mapValues(to: Int.self, transformIn: { throw TestFailure($0) }, transformOut: { "\($0)" })

        let error = try await storageError { try await numbers.retrieve(forKey: "a") }

        #expect(error?.code == .undecodable)
        #expect(error?.description.contains("hunter2") == false)
    }
}
