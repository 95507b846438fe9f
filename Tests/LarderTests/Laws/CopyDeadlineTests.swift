import Larder
import LarderTesting
import TestTraits
import Testing

/// What a front does with its copy must not change the entry behind it.
@Suite(.throttled)
struct CopyDeadlineTests {
    private typealias Memory = MemoryStorage<String, Int>

    private let clock = TestStorageClock()

    private func brieflyCached() -> Storage<String, Int> {
        Memory().expiring(after: .seconds(5)).combined(with: Memory())
    }

    @Test("An update through pushing or zip does not give an entry the deadline of its copy")
    func updates() async throws {
        let back = Memory()
        let pushing = brieflyCached().pushing(to: back).withClock(clock)
        let zipped = zip(brieflyCached(), Memory()).withClock(clock)
        try await pushing.set(1, forKey: "a")
        try await zipped.set((1, 1), forKey: "a")

        try await pushing.update(forKey: "a") { $0 += 1 }
        try await zipped.update(forKey: "a") { $0.1 += 1 }
        clock.advance(by: .seconds(60))

        #expect(try await [pushing.retrieve(forKey: "a"), back.retrieve(forKey: "a")] == [2, 2])
        #expect(try await zipped.retrieve(forKey: "a") == (1, 2))
    }

    @Test("A read that misses a front with a fixed lifetime moves the sliding deadline behind it")
    func sliding() async throws {
        let stack = brieflyCached().withClock(clock)
        try await stack.set(1, forKey: "a", expiresIn: .seconds(20), sliding: true)

        for _ in 0..<10 {
            clock.advance(by: .seconds(6))
            #expect(try await stack.retrieveIfPresent(forKey: "a") == 1)
        }
    }
}
