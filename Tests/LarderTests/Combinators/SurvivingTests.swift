import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("survivingOutagesFor", .throttled)
struct SurvivingTests {
    let clock = TestStorageClock()
    let memory = MemoryStorage<Int, String>()
    let back = ScriptedStorage<Int, String>(capabilities: [.listing, .clearing, .metadata, .tags, .watching])
    let stack: Storage<Int, String>

    init() { stack = memory.combined(with: back, survivingOutagesFor: .seconds(30)).withClock(clock) }

    /// Has the back's next write fail. While a removal is owed, no other write gets as far as the back.
    private func beginOutage() {
        back.context.reportWatching(false)
        back.failNextWrite(with: TestFailure())
    }

    private func endOutage() async throws {
        back.context.reportWatching(true)
        try await stack.waitForBackgroundWork()
    }

    @Test("While all is well it keeps the laws")
    func laws() async throws {
        try await checkStorageLaws(keys: ["a", "b"], values: [1, 2, 3]) {
            MemoryStorage<String, Int>(countLimit: 1).combined(with: MemoryStorage(), survivingOutagesFor: .seconds(30))
        }
    }

    @Test("A copy is served until the window ends, and observers then hear that it is gone")
    func window() async throws {
        try await stack.set("old", forKey: 1)
        var values = stack.values(forKey: 1).makeAsyncIterator()
        #expect(try await values.next() == "old")
        back.context.reportWatching(false)
        back.contents = [1: "new"]
        clock.advance(by: .seconds(29))
        #expect(try await stack.retrieve(forKey: 1) == "old")
        clock.advance(by: .seconds(1))
        #expect(stack.peek(forKey: 1) != "old")
        #expect(try await values.next() == "new")
    }

    @Test("Two readers that find the window ended drop the copies once, since a late drop would take new ones")
    func oneEnding() async throws {
        let front = DropWatcher(memory.layer)
        let stack = Storage(boxing: front).combined(with: back, survivingOutagesFor: .seconds(30)).withClock(clock)
        back.contents = [1: "shared"]
        back.context.reportWatching(false)
        let second = Promise<Task<String, any Error>>()
        front.beforeNextDrop { second.resolve(.success(Task.immediate { try await stack.retrieve(forKey: 1) })) }
        clock.advance(by: .seconds(30))
        #expect(try await stack.retrieve(forKey: 1) == "shared")
        #expect(try await second.value().value == "shared")
        #expect(front.dropCount == 1)
    }

    @Test("A window that opened before the stack got its clock ends by that clock")
    func laterClock() async throws {
        let clock = TestStorageClock(now: Date(timeIntervalSince1970: 0))
        back.context.reportWatching(false)
        let stack = MemoryStorage().combined(with: back, survivingOutagesFor: .seconds(30)).withClock(clock)
        try await stack.set("old", forKey: 1)
        back.contents = [1: "new"]
        clock.advance(by: .seconds(29))
        #expect(try await stack.retrieve(forKey: 1) == "old")
        clock.advance(by: .seconds(1))
        #expect(try await stack.retrieve(forKey: 1) == "new")
    }

    @Test("The back is not read while it is owed a removal, and a write comes after that removal")
    func order() async throws {
        back.contents = [1: "old", 2: "other"]
        back.failNextWrite(with: TestFailure())
        try await stack.remove(forKey: 1)
        #expect(try await storageError { try await stack.retrieve(forKey: 1) }?.code == .unavailable)
        try await stack.set("new", forKey: 1)
        #expect(back.calls == [.remove(1), .remove(1), .set("new", forKey: 1)])
        #expect(back.contents == [1: "new", 2: "other"])
    }

    @Test("A load does not replace an entry that the back showed to its claim, between two failed reads")
    func glimpsedEntry() async throws {
        let shared = PuppetTier("shared", ["a": 1], capabilities: [.metadata, .sharedUpdates])
        let stack = MemoryStorage().combined(with: shared, survivingOutagesFor: .seconds(30))
        shared.failNext(.beforeRead)
        let claim = shared.pauseNext(.beforeRead)
        shared.failNext(.beforeRead)
        claim.release()

        #expect(try await stack.retrieve(forKey: "a") { 100 } == 100)
        #expect(shared.contents == ["a": 1])
    }

    @Test("A removal is tried again by itself where the back reports no return")
    func retry() async throws {
        back.contents = [1: "old"]
        for _ in 0..<3 { back.failNextWrite(with: TestFailure()) }
        try await stack.remove(forKey: 1)
        try await eventually {
            clock.advance(by: .seconds(1))
            return back.contents.isEmpty
        }
    }

    @Test("A back that failed without losing its watch is found again, though every read is a hit")
    func probing() async throws {
        back.contents = [1: "shared"]
        back.failNextRead(with: TestFailure())
        back.failNextWrite(with: TestFailure())
        #expect(try await stack.retrieve(forKey: 1) { "loaded" } == "loaded")
        #expect(try await stack.retrieve(forKey: 1) == "loaded")
        clock.advance(by: .seconds(1))
        try await eventually { try await stack.retrieve(forKey: 1) == "shared" }
    }

    @Test("An observer whose read the back failed reads again once it answers, though nothing was kept meanwhile")
    func unansweredObserver() async throws {
        back.contents = [1: "shared"]
        back.failNextRead(with: TestFailure())
        var values = stack.backed(by: MemoryStorage()).values(forKey: 1).makeAsyncIterator()
        #expect(try await values.next() == .some(nil))
        clock.advance(by: .seconds(1))
        #expect(try await values.next() == "shared")
    }

    @Test("A removal is delivered even if its stack has been released")
    func released() async throws {
        back.contents = [1: "old"]
        beginOutage()
        try await MemoryStorage().combined(with: back, survivingOutagesFor: .seconds(30)).remove(forKey: 1)
        back.context.reportWatching(true)
        try await eventually { back.contents.isEmpty }
    }

    @Test("Past 10,000 removals the back is cleared instead", arguments: [10_000, 10_001])
    func overflow(count: Int) async throws {
        back.contents = [-1: "bystander", 0: "old", count - 1: "old"]
        beginOutage()
        try await stack.remove(forKeys: 0..<count)
        try await endOutage()
        #expect(back.contents == (count > 10_000 ? [:] : [-1: "bystander"]))
    }

    @Test("An origin is never cleared for lack of room, so the removal throws")
    func overflowOverOrigin() async throws {
        let origin = ScriptedStorage<Int, String>([-1: "bystander"], isOrigin: true)
        let stack = MemoryStorage().combined(with: origin, survivingOutagesFor: .seconds(30))
        origin.failNextWrite(with: TestFailure())
        #expect(try await storageError { try await stack.remove(forKeys: 0...10_000) }?.code == .unavailable)
        try await stack.waitForBackgroundWork()
        #expect(origin.contents == [-1: "bystander"])
    }

    @Test("A failure that is no outage is the caller's")
    func refusal() async throws {
        back.failNextWrite(with: StorageError(.accessDenied))
        #expect(try await storageError { try await stack.remove(forKey: 1) }?.code == .accessDenied)
    }

    @Test("When the back returns empty, eight reads at a time go to the origin, and the others get their copies")
    func recovery() async throws {
        let (pause, answers) = (Pause(), Recorder<String>())
        let origin = ReadOnlyStorage<Int, String> { _ in
            try await pause.hold()
            return "new"
        }
        let whole = stack.backed(by: origin)
        for key in 0..<100 { try await whole.set("old", forKey: key) }
        back.context.reportWatching(false)
        back.contents = [:]
        try await endOutage()

        async let reads: [Void] = concurrently(100) { answers.add(try await whole.retrieve(forKey: $0)) }
        try await eventually { answers.all.count + pause.arrivals == 100 }
        #expect(pause.arrivals == 8)
        pause.release()
        _ = try await reads
        for key in 0..<100 { #expect(try await whole.retrieve(forKey: key) == "new") }
        #expect(pause.arrivals == 100)
    }

    @Test("Waiting for background work covers the refresh of a stale entry")
    func waitingForRefresh() async throws {
        let pause = Pause()
        let origin = ReadOnlyStorage<Int, String> { _ in
            try await pause.hold()
            return "new"
        }
        let whole = stack.backed(by: origin).expiring(after: .seconds(10)).staleWhileRevalidate(for: .seconds(60))
        try await whole.set("old", forKey: 1)
        clock.advance(by: .seconds(11))
        #expect(try await whole.retrieve(forKey: 1) == "old")
        let waiting = Task {
            try await whole.waitForBackgroundWork()
            return back.contents
        }
        try await pause.waitUntilReached()
        pause.release()
        #expect(try await waiting.value == [1: "new"])
    }
}

/// Counts how often its copies are dropped, and lets a test step in just before that.
private final class DropWatcher: PassingLayer {
    typealias Key = Int
    typealias Value = String

    let base: any Layer<Int, String>
    let info: LayerInfo
    private let state = Locked<(drops: Int, hook: (@Sendable () -> Void)?)>((0, nil))

    init(_ base: any Layer<Int, String>) {
        self.base = base
        info = LayerInfo("watched", over: [base.info])
    }

    var dropCount: Int { state.withLock { $0.drops } }

    func beforeNextDrop(_ hook: @escaping @Sendable () -> Void) { state.withLock { $0.hook = hook } }

    func dropAtOnce(_ target: Target<Int>, sparing authors: [Author]) -> Bool {
        let hook = state.withLock { state in
            state.drops += 1
            return exchange(&state.hook, with: nil)
        }
        hook?()
        return base.dropAtOnce(target, sparing: authors)
    }

    func observe(_ key: Int?, _ observer: Observer<Int, String>) -> [Registration] { base.observe(key, observer) }
}
