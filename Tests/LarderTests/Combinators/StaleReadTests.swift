import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct StaleReadTests {
    let clock = TestStorageClock()
    let memory = MemoryStorage<String, Int>()
    let origin = PuppetTier("origin", ["a": 1], capabilities: [])

    private var cache: Storage<String, Int> {
        memory.combined(with: PuppetTier()).backed(by: origin).expiring(after: .seconds(10)).withClock(clock)
    }

    @Test("A stale entry is served at once while one refresh runs, and observers get the new value", arguments: 0..<3)
    func whileRevalidating(shape: Int) async throws {
        let (lifetime, window) = (Duration.seconds(10), Duration.seconds(60))
        let stack =
            switch shape {
            case 0: cache.staleWhileRevalidate(for: window)
            case 1: memory.expiring(after: lifetime).staleWhileRevalidate(for: window).backed(by: origin)
            default:
                memory.combined(with: PuppetTier().backed(by: origin.expiring(after: lifetime)))
                    .staleWhileRevalidate(for: window)
            }
        var values = stack.withClock(clock).values(forKey: "a").makeAsyncIterator()
        #expect(try await values.next() == 1)
        origin.tamper("a", Entry(2))
        clock.advance(by: .seconds(11))

        let refreshing = origin.pauseNext(.afterRead)
        #expect(
            try await concurrently(20) { _ in try await stack.retrieve(forKey: "a") } == Array(repeating: 1, count: 20))
        try await refreshing.waitUntilReached()
        refreshing.release()

        while try await values.next() != 2 {}
        #expect(try await stack.retrieve(forKey: "a") == 2)
        #expect(origin.reads == 2)

        origin.tamper("a", Entry(3))
        clock.advance(by: .seconds(71))
        #expect(try await stack.retrieve(forKey: "a") == 3)
    }

    @Test("A stale entry stands in during an outage, within its window and only for those who chose it")
    func onError() async throws {
        let (cache, reported) = (cache, Recorder<any Error>())
        let stack = cache.staleOnError(for: .seconds(60)).onBackgroundFailure(reported.add)
        _ = try await stack.retrieve(forKey: "a")
        for _ in 0..<3 { origin.failNext(.beforeRead) }

        clock.advance(by: .seconds(69))
        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(reported.all.count == 1)
        #expect(try await storageError { try await cache.retrieve(forKey: "a") }?.code == .unavailable)
        clock.advance(by: .seconds(2))
        #expect(try await storageError { try await stack.retrieve(forKey: "a") }?.code == .unavailable)
    }

    @Test("A removed value is never served as a stale one", arguments: ["before", "during", "at the origin"])
    func removed(moment: String) async throws {
        let stack = cache.staleOnError(for: .seconds(60))
        _ = try await stack.retrieve(forKey: "a")
        clock.advance(by: .seconds(11))
        if moment == "before" { try await stack.remove(forKey: "a") }
        if moment == "at the origin" {
            origin.tamper("a", nil)
            #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
        }
        let loading = origin.pauseNext(.beforeRead)
        origin.failNext(.afterRead)
        async let error = storageError { try await stack.retrieve(forKey: "a") }
        try await loading.waitUntilReached()
        if moment == "during" { try await stack.remove(forKey: "a") }
        loading.release()

        #expect(try await error?.code == .unavailable)
    }

    @Test("A loader's stale value stands in too")
    func withLoader() async throws {
        let stack = memory.expiring(after: .seconds(10)).staleOnError(for: .seconds(60)).withClock(clock)
        _ = try await stack.retrieve(forKey: "a") { 1 }
        clock.advance(by: .seconds(11))

        #expect(try await stack.retrieve(forKey: "a") { throw TestFailure() } == 1)
        #expect(try await stack.retrieve(forKey: "a") { 2 } == 2)
    }

    @Test("A read shortly before the deadline refreshes in the background, and an earlier one does not")
    func early() async throws {
        let stack = cache.refreshingEarly(by: .seconds(3))
        _ = try await stack.retrieve(forKey: "a")
        origin.tamper("a", Entry(2))

        clock.advance(by: .seconds(6))
        #expect(try await stack.retrieve(forKey: "a") == 1)
        #expect(origin.reads == 1)
        clock.advance(by: .seconds(2))
        #expect(try await stack.retrieve(forKey: "a") == 1)
        try await eventually { stack.peek(forKey: "a") == 2 }
        clock.advance(by: .seconds(6))
        #expect(stack.peek(forKey: "a") == 2)
    }

    @Test("Jitter spreads the deadlines of one batch, the same way in every tier")
    func jitter() async throws {
        let back = PuppetTier()
        let stack = memory.combined(with: back).expiring(after: .seconds(100), jitter: 0.2).withClock(clock)
        try await stack.set(contentsOf: Dictionary(uniqueKeysWithValues: (0..<200).map { ("\($0)", $0) }))

        var alive: [Int] = []
        for step in [79, 11, 10] {
            clock.advance(by: .seconds(step))
            let keys = try await Set(memory.keys().collect())
            #expect(try await keys == Set(back.keys().collect()))
            alive.append(keys.count)
        }
        #expect(alive[0] == 200 && (50...150).contains(alive[1]) && alive[2] == 0, "\(alive)")
    }

    @Test("A miss is remembered for a while, unless the key is written, and a failure is not")
    func misses() async throws {
        let stack = memory.backed(by: origin).rememberingMisses(for: .seconds(10)).withClock(clock)
        origin.failNext(.beforeRead)
        #expect(try await storageError { try await stack.contains("b") } != nil)
        for key in ["b", "b", "c", "c"] { #expect(try await !stack.contains(key)) }
        #expect(origin.reads == 2)

        try await memory.set(5, forKey: "c")
        origin.tamper("b", Entry(4))
        #expect(try await stack.retrieve(forKeys: ["b", "c"]) == ["c": 5])
        clock.advance(by: .seconds(10))
        #expect(try await stack.retrieve(forKey: "b") == 4)
    }

    @Test("A miss that a write overtakes is not remembered")
    func overtakenMiss() async throws {
        let stack = origin.rememberingMisses(for: .seconds(10))
        let reading = origin.pauseNext(.afterRead)
        async let early = stack.contains("b")
        try await reading.waitUntilReached()
        try await stack.set(2, forKey: "b")
        reading.release()

        #expect(try await !early)
        #expect(try await stack.retrieve(forKey: "b") == 2)
    }
}
