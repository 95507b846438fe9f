import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct ZipTests {
    let first = PuppetTier("first")
    let second = PuppetTier("second")

    @Test("A reader that meets a write answers with its pair, and reads neither half again")
    func readerMeetsWrite() async throws {
        let pairs = zip(first, second)
        try await pairs.set((1, 1), forKey: "a")
        let reading = second.pauseNext(.beforeRead)
        async let read = pairs.retrieve(forKey: "a")
        try await reading.waitUntilReached()
        try await eventually { first.reads == 1 }

        try await pairs.set((2, 2), forKey: "a")
        reading.release()

        #expect(try await read == (2, 2))
        #expect(first.reads == 1)
    }

    @Test("An update does not give one half the deadline of the other's copy")
    func ownDeadlines() async throws {
        let clock = TestStorageClock()
        let plain = PuppetTier(capabilities: [])
        let cached = MemoryStorage<String, Int>().expiring(after: .seconds(1)).combined(with: plain)
        let pairs = zip(cached, second).withClock(clock)
        try await pairs.set((1, 1), forKey: "a")
        try await pairs.update(forKey: "a") { $0 = (2, 2) }

        clock.advance(by: .seconds(2))

        #expect(try await pairs.retrieve(forKey: "a") == (2, 2))
    }

    @Test("A copy that is written in part reads as missing, even if it cannot be dropped", arguments: [false, true])
    func tornCopy(evictionFails: Bool) async throws {
        let front = zip(first, second)
        try await front.set((1, 1), forKey: "a")
        first.pauseNext(.beforeWrite).release()
        if evictionFails { first.failNext(.beforeWrite) }
        second.failNext(.beforeWrite)

        await #expect(throws: StorageError.self) {
            try await front.layer.apply([Mutation(key: "a", entry: Entry((2, 2)))], Request(.copy))
        }

        #expect(try await front.retrieveIfPresent(forKey: "a") == nil)
        try await front.set((3, 3), forKey: "a")
        #expect(try await front.retrieve(forKey: "a") == (3, 3))
    }
}
