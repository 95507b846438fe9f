import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CoherenceTests {
    let back = PuppetTier("back", ["a": 1, "b": 1])

    private func front(isMemory: Bool) -> Storage<String, Int> {
        isMemory ? MemoryStorage().asStorage() : PuppetTier("front").asStorage()
    }

    @Test("Two stacks over one tier see each other's writes", arguments: [true, false])
    func twoStacks(frontIsMemory: Bool) async throws {
        let one = front(isMemory: frontIsMemory).combined(with: back)
        let other = front(isMemory: frontIsMemory).combined(with: back)
        _ = try await one.retrieve(forKeys: ["a", "b"])

        try await other.set(2, forKey: "a")
        #expect(try await one.retrieve(forKey: "a") == 2)
        try await other.removeAll()
        #expect(try await one.retrieve(forKeys: ["a", "b"]) == [:])
    }

    @Test("A write reaches the front that two stacks share")
    func twinStacks() async throws {
        let memory = MemoryStorage<String, Int>()
        let (one, other) = (memory.combined(with: back), memory.combined(with: back))
        try await one.set(2, forKey: "a")
        #expect(other.peek(forKey: "a") == 2)
    }

    @Test("A change by another process drops only that key's copy, also through mapped keys")
    func reportedChange() async throws {
        let mapped = back.mapKeys(to: Character.self, { "\($0)" }, inverse: \.first)
        let stack = MemoryStorage<Character, Int>().combined(with: mapped)
        _ = try await stack.retrieve(forKeys: ["a", "b"])

        back.tamper("a", Entry(2))
        back.context.reportChange(ofKey: "a")

        #expect([stack.peek(forKey: "a"), stack.peek(forKey: "b")] == [nil, 1])
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }

    @Test("While changes cannot be heard, and just after, no copy is trusted", arguments: [true, false])
    func lostWatch(frontIsMemory: Bool) async throws {
        let stack = MemoryStorage<String, Int>().combined(with: front(isMemory: frontIsMemory).combined(with: back))
        _ = try await stack.retrieve(forKey: "a")

        back.context.reportWatching(false)
        for value in 2...3 {
            back.tamper("a", Entry(value))
            #expect(try await stack.retrieve(forKey: "a") == value)
        }
        back.tamper("a", Entry(4))
        back.context.reportWatching(true)

        #expect(try await stack.retrieve(forKey: "a") == 4)
        try await eventually { try await stack.retrieve(forKey: "a") == stack.peek(forKey: "a") }
    }

    @Test("Clearing a front leaves the back whole")
    func clearingTheFront() async throws {
        let memory = MemoryStorage<String, Int>()
        let stack = memory.combined(with: back)
        _ = try await stack.retrieve(forKey: "a")

        try await memory.removeAll()

        #expect(back.contents == ["a": 1, "b": 1])
        #expect(try await stack.retrieve(forKey: "a") == 1)
    }

    @Test("A stale copy is revalidated, replaced or removed, as its origin says")
    func revalidation() async throws {
        let (clock, origin) = (TestStorageClock(), PuppetTier("origin", capabilities: []))
        let stack = MemoryStorage<String, Int>().combined(with: PuppetTier()).backed(by: origin).withClock(clock)
        func publish(_ value: Int, etag: String) {
            var entry = Entry(value)
            entry.metadata.origin = ["etag": etag]
            entry.metadata.freshUntil = clock.now + 10
            origin.tamper("a", entry)
        }
        publish(1, etag: "x")
        #expect(try await stack.retrieve(forKey: "a") == 1)

        clock.advance(by: .seconds(11))
        publish(99, etag: "x")
        #expect(try await [stack.retrieve(forKey: "a"), stack.retrieve(forKey: "a")] == [1, 1])
        #expect(origin.reads == 2)

        clock.advance(by: .seconds(11))
        publish(2, etag: "y")
        #expect(try await stack.retrieve(forKey: "a") == 2)

        clock.advance(by: .seconds(11))
        origin.tamper("a", nil)
        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
        #expect(try await stack.keys().collect() == [])
    }
}
