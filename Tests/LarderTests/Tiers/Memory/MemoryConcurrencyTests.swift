import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct MemoryConcurrencyTests {
    @Test("Concurrent updates all survive")
    func updates() async throws {
        let memory = MemoryStorage<String, Int>(countLimit: 10)
        try await concurrently(1_000) { _ in try await memory.update(forKey: "n", default: 0) { $0 += 1 } }
        #expect(memory.peek(forKey: "n") == 1_000)
    }

    @Test("An update that a set overtakes starts again from the value that was set")
    func updateAgainstSet() async throws {
        let memory = MemoryStorage<String, Int>()
        let set = try #require(memory.asStorage().stack.setAtOnce as (@Sendable (Int, String) -> Void)?)
        set(1, "n")
        let result = try await memory.update(forKey: "n") { value in
            if value == 1 { set(10, "n") }
            value += 1
        }
        #expect([result, memory.peek(forKey: "n")] == [11, 11])
    }

    @Test("A load does not land after its key was changed", arguments: ["set", "remove", "clear", "clear a prefix"])
    func supersededLoad(change: String) async throws {
        let (memory, pause) = (MemoryStorage<String, Int>(countLimit: 10), Pause())
        async let loaded = memory.namespaced("n").retrieve(forKey: "a") {
            try await pause.hold()
            return 1
        }
        try await pause.waitUntilReached()
        switch change {
        case "set": try await memory.namespaced("n").set(2, forKey: "a")
        case "remove": try await memory.namespaced("n").remove(forKey: "a")
        case "clear": try await memory.removeAll()
        default: try await memory.namespaced("n").removeAll()
        }
        pause.release()
        _ = try await loaded
        #expect(memory.namespaced("n").peek(forKey: "a") == (change == "set" ? 2 : nil))
    }

    @Test("Observers hear of writes, and not of evictions")
    func events() async throws {
        let memory = MemoryStorage<String, Int>(countLimit: 1)
        let heard = Recorder<String>()
        let registrations = memory.layer.observe(nil, .immediate { heard.add("\($0.key ?? "all") \(memory.count)") })
        try await memory.set(1, forKey: "a")
        try await memory.set(2, forKey: "b")
        #expect(memory.layer.dropAtOnce(.key("b"), sparing: []))
        try await memory.remove(forKey: "a")
        try await memory.removeAll()
        withExtendedLifetime(registrations) { #expect(heard.all == ["a 1", "b 1", "a 0", "all 0"]) }
    }

    @Test("Cost closures and the deinitializers of values may use the storage")
    func userCodeRunsUnlocked() async throws {
        let shared = Locked<MemoryStorage<Int, Tracked>?>(nil)
        defer { shared.withLock { $0 = nil } }
        let (clock, releases) = (TestStorageClock(), Recorder<Int>())
        // Statistics take every lock that a reader or a writer may hold.
        let reenter: @Sendable () -> Int = { shared.withLock { $0 }?.statistics.count ?? 0 }
        let memory = MemoryStorage<Int, Tracked>(costLimit: 2) { _ in reenter() }
        shared.withLock { $0 = memory }
        func value() -> Tracked { Tracked { releases.add(reenter()) } }

        for key in [1, 1, 2, 3] { try await memory.set(value(), forKey: key) }
        try await memory.remove(forKey: 3)
        try await memory.removeAll()
        try await memory.set(value(), forKey: 1, tags: ["t"])
        try await memory.removeAll(tagged: "t")
        try await memory.set(value(), forKey: 1)
        memory.evict(fraction: 1)
        try await memory.withClock(clock).set(value(), forKey: 1, expiresIn: .seconds(1))
        clock.advance(by: .seconds(1))
        try await eventually { releases.all == Array(repeating: 1, count: 7) }
    }

    @Test("Readers see whole batches and count every hit while a writer grows and clears the table")
    func readersAndWriter() async throws {
        let memory = MemoryStorage<Int, [Int]>()
        let hits = try await concurrently(4) { task in
            var hits = 0
            for step in 0..<(task == 0 ? 400 : 6_000) {
                if task == 0 {
                    try await memory.set(contentsOf: [0: [step], 1: [step], step + 2: [step]])
                    if step % 100 == 50 { try await memory.removeAll() }
                    await Task.yield()
                } else if step % 100 == 0 {
                    let pair = try await memory.layer.entries(forKeys: [0, 1], Request())
                    try #require(pair[0]?.value == pair[1]?.value)
                    hits += pair.count
                    await Task.yield()
                } else if try await memory.retrieveIfPresent(forKey: step % 2) != nil {
                    hits += 1
                }
            }
            return hits
        }
        #expect(memory.statistics[0].hits == hits.reduce(0, +))
    }
}
