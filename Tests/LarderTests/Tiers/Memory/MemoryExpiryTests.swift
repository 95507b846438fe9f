import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct MemoryExpiryTests {
    private let clock = TestStorageClock()

    @Test("An expired entry is absent from every kind of read")
    func absent() async throws {
        let cache = MemoryStorage<String, Int>().expiring(after: .seconds(10)).withClock(clock)
        try await cache.set(1, forKey: "a")
        clock.advance(by: .seconds(9))
        #expect(try await cache.retrieve(forKey: "a") == 1)

        clock.advance(by: .seconds(1))
        #expect(cache.peek(forKey: "a") == nil)
        #expect(try await cache.retrieveIfPresent(forKey: "a") == nil)
        #expect(try await cache.contains("a") == false)
        #expect(try await cache.keys().collect().isEmpty)
    }

    @Test("Expired entries are released without being read again, each in its turn")
    func reclaimed() async throws {
        let memory = MemoryStorage<Int, Int>(countLimit: 1_000)
        let cache = memory.withClock(clock)
        for key in 0..<300 {
            try await cache.set(key, forKey: key, expiresIn: [.seconds(60), .seconds(10), nil][key % 3])
        }
        try await cache.set(1, forKey: 1)

        clock.advance(by: .seconds(11))
        try await eventually { memory.count == 201 }
        clock.advance(by: .seconds(50))
        try await eventually { memory.statistics[0].evictions == 199 }
        let left: [Int] = try await cache.keys().collect().sorted()
        #expect(left == (0..<300).filter { $0 == 1 || $0 % 3 == 2 })
    }

    @Test("On the system's clock too, an entry expires and is released")
    func systemClock() async throws {
        let memory = MemoryStorage<String, Int>()
        try await memory.set(1, forKey: "brief", expiresIn: .milliseconds(1))
        try await memory.set(2, forKey: "lasting", expiresIn: .seconds(3_600))
        try await eventually { memory.count == 1 }
        // Sweeps are a second apart, so this one is normally still held when it is read.
        try await memory.set(3, forKey: "past", expiresIn: .zero)
        #expect(try await memory.retrieve(forKeys: ["brief", "lasting", "past"]) == ["lasting": 2])
    }

    @Test("The timer follows a change of clock")
    func clockChange() async throws {
        let memory = MemoryStorage<String, Int>()
        try await memory.set(1, forKey: "a", expiresIn: .seconds(3_600))
        let clock = TestStorageClock(now: Date())
        _ = memory.withClock(clock)
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(3_601))
        try await eventually { memory.count == 0 }
    }

    @Test("Neither the timer nor the watch for memory pressure keeps a storage alive")
    func released() async throws {
        let releases = Recorder<Int>()
        do {
            let cache = MemoryStorage<String, Tracked>(countLimit: 5).withClock(clock)
            try await cache.set(Tracked { releases.add(1) }, forKey: "a", expiresIn: .seconds(10))
            try await clock.waitForSleepers()
            withExtendedLifetime(cache) {}
        }
        try await eventually { releases.all == [1] && clock.sleeperCount == 0 }
    }

    @Test("Reads keep a sliding entry alive, and it is released once they stop")
    func sliding() async throws {
        let memory = MemoryStorage<String, Int>()
        let cache = memory.expiring(after: .seconds(10), sliding: true).withClock(clock)
        try await cache.set(1, forKey: "a")
        for _ in 0..<5 {
            clock.advance(by: .seconds(8))
            #expect(try await cache.retrieveIfPresent(forKey: "a") == 1)
        }
        clock.advance(by: .seconds(10))
        try await eventually { memory.count == 0 }
    }

    @Test("A stale entry is kept with all its metadata, but is no hit")
    func stale() async throws {
        let cache = MemoryStorage<String, Int>().withClock(clock)
        var entry = Entry(1)
        entry.metadata.version = 7
        entry.metadata.freshUntil = clock.now.addingTimeInterval(5)
        entry.metadata.origin = ["etag": "x"]
        _ = try await cache.layer.apply([Mutation(key: "a", entry: entry)], Request(.fill))
        #expect(cache.asStorage().stack.hit?("a") == 1)

        clock.advance(by: .seconds(5))
        #expect(cache.asStorage().stack.hit?("a") == nil)
        #expect(cache.layer.peek("a")?.metadata == entry.metadata)
    }

    @Test("A copy that has already expired removes the older one and is not kept")
    func expiredCopy() async throws {
        let memory = MemoryStorage<String, Int>()
        try await memory.withClock(clock).set(1, forKey: "a")
        var entry = Entry(2)
        entry.metadata.expiresAt = clock.now
        let stored = try await memory.layer.apply([Mutation(key: "a", entry: entry)], Request(.fill))
        #expect(stored?.first?.entry?.value == 2)
        #expect(memory.count == 0 && memory.statistics[0].evictions == 0)
    }
}

/// A value that tells when it is released.
final class Tracked: Sendable {
    private let onRelease: @Sendable () -> Void

    init(onRelease: @escaping @Sendable () -> Void = {}) { self.onRelease = onRelease }

    deinit { onRelease() }
}
