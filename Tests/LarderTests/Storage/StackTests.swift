import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct StackTests {
    @Test("A miss is read through every tier and kept in each")
    func readsThrough() async throws {
        let (front, back) = (MemoryStorage<String, Int>(), MemoryStorage<String, Int>())
        let stack = front.combined(with: back).backed(by: ReadOnlyStorage { $0 == "none" ? nil : $0.count })

        #expect(try await stack.retrieve(forKey: "four") == 4)
        #expect(front.peek(forKey: "four") == 4)
        #expect(back.peek(forKey: "four") == 4)
        #expect(try await storageError { try await stack.retrieve(forKey: "none") }?.code == .notFound)
    }

    @Test("Each tier counts its own hits, misses, loads and errors")
    func statistics() async throws {
        let back = MemoryStorage<String, Int>()
        let origin = ReadOnlyStorage<String, Int> { key in key == "bad" ? try { throw TestFailure() }() : 1 }
        let stack = MemoryStorage<String, Int>().combined(with: back).backed(by: origin)
        try await back.set(1, forKey: "warm")

        for key in ["cold", "cold", "warm"] { _ = try await stack.retrieve(forKey: key) }
        #expect(try await storageError { try await stack.retrieve(forKey: "bad") }?.layer == "origin")

        #expect(stack.statistics.map(\.name) == ["memory", "memory", "origin"])
        #expect(stack.statistics.map { [$0.hits, $0.misses, $0.errors] } == [[1, 3, 0], [1, 2, 0], [1, 0, 1]])
        #expect(stack.statistics.map(\.loads) == [3, 2, 0])
    }

    @Test("A stack prints as a tree of named layers")
    func description() {
        let stack = MemoryStorage<String, Int>()
            .combined(with: MemoryStorage<String, Int>().namespaced("app"))
            .expiring(after: .seconds(60))
            .backed(by: ReadOnlyStorage(name: "atlas") { _ in 1 })

        #expect(
            "\(stack)" == """
                backed
                ├─ expiring(after: 60.0 seconds)
                │  └─ combined
                │     ├─ memory
                │     └─ namespaced("app")
                │        └─ memory
                └─ atlas
                """)
    }

    @Test("1,000 concurrent updates through an erased, mapped, tiered storage all survive")
    func concurrentUpdates() async throws {
        let back = MemoryStorage<String, String>()
        let counts: Storage<Int, Int> = MemoryStorage<String, Int>()
            .combined(with: back.mapValues(transformIn: { Int($0) ?? -1 }, transformOut: { "\($0)" }))
            .mapKeys { "count-\($0)" }

        try await concurrently(1_000) { _ in try await counts.update(forKey: 7, default: 0) { $0 += 1 } }

        #expect(try await counts.retrieve(forKey: 7) == 1_000)
        #expect(try await back.retrieve(forKey: "count-7") == "1000")
    }

    @Test("An observer gets the current value, then each later one")
    func observes() async throws {
        let stack = MemoryStorage<String, Int>().combined(with: MemoryStorage()).singleKey("a")
        var values = stack.values().makeAsyncIterator()

        #expect(try await values.next() == .some(nil))
        try await stack.set(1)
        try await stack.set(2)
        try await stack.remove()
        #expect(try await [values.next(), values.next(), values.next()] == [1, 2, .some(nil)])
    }
}
