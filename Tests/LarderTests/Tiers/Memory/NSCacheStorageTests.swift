import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct NSCacheStorageTests {
    private struct Point: Hashable {
        let x: Int
        let y: Int
    }

    @Test("Keys and values need not be objects")
    func valueTypes() async throws {
        let cache = NSCacheStorage<Point, Point?>()
        try await cache.set(Point(x: 3, y: 4), forKey: Point(x: 1, y: 2))
        try await cache.set(nil, forKey: Point(x: 2, y: 1))
        #expect(try await cache.retrieve(forKey: Point(x: 1, y: 2)) == Point(x: 3, y: 4))
        #expect(try await cache.retrieve(forKey: Point(x: 2, y: 1)) == nil)
    }

    @Test("A limit of zero holds nothing, as in MemoryStorage", arguments: [false, true])
    func zeroLimit(byCost: Bool) async throws {
        let cache: NSCacheStorage<Int, Int> =
            byCost ? NSCacheStorage(costLimit: 0) { _ in 10 } : NSCacheStorage(countLimit: 0)
        try await cache.set(1, forKey: 1)
        #expect(try await cache.retrieveIfPresent(forKey: 1) == nil)
        #expect(try await cache.keys().collect().isEmpty)
    }

    @Test("What NSCache evicts is counted and no longer listed", arguments: [false, true])
    func evictions(byCost: Bool) async throws {
        let cache: NSCacheStorage<Int, Int> =
            byCost ? NSCacheStorage(costLimit: 50) { _ in 10 } : NSCacheStorage(countLimit: 5)
        for key in 0..<50 { try await cache.set(key, forKey: key) }
        try await eventually { cache.statistics[0].evictions >= 45 }
        let held = (0..<50).filter { cache.peek(forKey: $0) != nil }
        #expect(try await cache.keys().collect().sorted() == held)
        #expect(cache.statistics[0].evictions == 50 - held.count)
    }

    @Test("Values are released with the storage")
    func released() async throws {
        let releases = Recorder<Int>()
        do {
            let cache = NSCacheStorage<Int, Tracked>()
            for key in 0..<3 {
                try await cache.set(Tracked { releases.add(key) }, forKey: key, expiresIn: .seconds(999))
            }
        }
        try await eventually { releases.all.count == 3 }
    }

    @Test("An expired entry is released without being read, and is the only eviction")
    func expiry() async throws {
        let (clock, releases) = (TestStorageClock(), Recorder<Int>())
        let cache = NSCacheStorage<String, Tracked>().withClock(clock)
        try await cache.set(Tracked(), forKey: "removed")
        try await cache.remove(forKey: "removed")
        try await cache.set(Tracked(), forKey: "replaced", expiresIn: .seconds(5))
        try await cache.set(Tracked(), forKey: "replaced")
        try await cache.set(Tracked { releases.add(1) }, forKey: "brief", expiresIn: .seconds(10))

        clock.advance(by: .seconds(11))
        try await eventually { releases.all == [1] && cache.statistics[0].evictions == 1 }
        #expect(try await cache.keys().collect() == ["replaced"])
    }
}
