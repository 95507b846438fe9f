import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CompositionTests {
    let memory = MemoryStorage<String, Int>()
    let back = PuppetTier("back", ["a": 1])

    @Test("An overlay takes every write, and the back shows again after a removal")
    func overlay() async throws {
        let stack = memory.backed(by: back)
        #expect(try await stack.keys().collect() == [])
        #expect(try await stack.update(forKey: "a") { $0 += 1 } == 2)
        #expect(back.contents == ["a": 1])

        try await stack.remove(forKey: "a")
        #expect(try await stack.retrieve(forKey: "a") == 1)
    }

    @Test("A made-up value is not filled, listed or counted, and lets the tier behind answer")
    func madeUp() async throws {
        let stack = memory.backed(by: back.defaulting(to: 7))
        #expect(try await stack.retrieve(forKey: "none") == 7)
        #expect(try await !stack.contains("none"))
        #expect(try await memory.keys().collect() == [])
        #expect(try await stack.update(forKey: "none") { $0 += 1 } == 8)

        let defaultInFront = MemoryStorage<String, Int>().defaulting(to: 7).backed(by: back)
        #expect(try await defaultInFront.retrieve(forKeys: ["a", "none"]) == ["a": 1, "none": 7])
    }

    @Test("A fallback is given misses and failures, but not cancellation")
    func fallback() async throws {
        let stack = back.fallback { ($0 as? StorageError)?.code == .notFound ? -1 : -2 }
        #expect(try await stack.retrieve(forKey: "none") == -1)
        back.failNext(.beforeRead)
        #expect(try await stack.retrieve(forKey: "a") == -2)

        let reading = back.pauseNext(.beforeRead)
        let read = Task { try await stack.retrieve(forKey: "a") }
        try await reading.waitUntilReached()
        read.cancel()
        await #expect(throws: CancellationError.self) { try await read.value }
    }

    @Test("Namespaces do not overlap, whatever their names and keys")
    func namespaces() async throws {
        let names = ["app", "app2", "app:b", "app%3ab", "", "app:\u{301}"]
        let keys = ["b:c", "c", "\u{301}c", ""]
        for (index, name) in names.enumerated() {
            for key in keys { try await memory.namespaced(name).set(index, forKey: key) }
        }

        try await memory.namespaced("app").removeAll()

        for (index, name) in names.enumerated() {
            let expected = index == 0 ? [:] : Dictionary(uniqueKeysWithValues: keys.map { ($0, index) })
            #expect(try await memory.namespaced(name).retrieve(forKeys: keys) == expected)
            #expect(try await Set(memory.namespaced(name).keys().collect()) == Set(expected.keys))
        }
    }

    @Test("A two-way mapping lists and clears only its own keys")
    func twoWay() async throws {
        try await memory.set(contentsOf: ["1": 1, "01": 2, "x": 3])
        let numbered = memory.mapKeys(to: Int.self, { "\($0)" }, inverse: { Int($0) })

        #expect(try await numbered.keys().collect() == [1])
        try await numbered.removeAll()
        #expect(try await Set(memory.keys().collect()) == ["01", "x"])
    }

    @Test("A reader of a zip never sees half of a write")
    func zipIsWhole() async throws {
        try await memory.set(1, forKey: "a")
        let pairs = zip(memory, back)
        let reading = back.pauseNext(.afterRead)
        async let read = pairs.retrieve(forKey: "a")
        try await reading.waitUntilReached()
        let writing = back.pauseNext(.beforeWrite)
        async let write: Void = pairs.set((2, 2), forKey: "a")
        try await writing.waitUntilReached()

        #expect(pairs.peek(forKey: "a") == nil)
        reading.release()
        writing.release()

        #expect(try await read == (2, 2))
        try await write
    }

    @Test("Read-only storages can be mapped and backed, and write-only ones mapped and pushed")
    func halves() async throws {
        let lengths = ReadOnlyStorage<String, Int> { $0.count }
        let reader = memory.asReadOnlyStorage().backed(by: lengths).mapKeys { (key: Int) in "\(key)" }.mapValues {
            "\($0)"
        }
        #expect(try await reader.retrieve(forKey: 1_000) == "4")
        #expect(try await memory.keys().collect() == [])

        let writer = memory.asWriteOnlyStorage().pushing(to: back).mapValues(to: String.self) { $0.count }.singleKey(
            "b")
        try await writer.set("abc")
        #expect([memory.peek(forKey: "b"), back.contents["b"]] == [3, 3])
    }

    @Test("Loaded values can be tagged, on the origin or on the cache", arguments: [true, false])
    func tagging(onOrigin: Bool) async throws {
        let origin = ReadOnlyStorage<String, Int> { $0.count }
        let parity: @Sendable (String, Int) -> Set<String> = { [$1.isMultiple(of: 2) ? "even" : "odd"] }
        let stack = onOrigin ? memory.backed(by: origin.tagging(parity)) : memory.tagging(parity).backed(by: origin)
        _ = try await stack.retrieve(forKeys: ["a", "bb", "ccc"])

        try await stack.removeAll(tagged: "odd")

        #expect(try await stack.keys().collect() == ["bb"])
    }

    @Test("An update is pushed once, even when its front keeps nothing of what it loads")
    func pushedOnce() async throws {
        let server = MemoryStorage<String, Int>()
        try await server.set(5, forKey: "a")
        let stack = memory.backed(by: ReadOnlyStorage { server.peek(forKey: $0) }.expiring(after: .zero)).pushing(
            to: server)

        #expect(try await stack.update(forKey: "a") { $0 += 1 } == 6)
        #expect(server.peek(forKey: "a") == 6)
    }

    @Test("A stored nil is a hit")
    func storedNil() async throws {
        let stack = MemoryStorage<String, Int?>().combined(with: MemoryStorage()).backed(by: ReadOnlyStorage { _ in 5 })
        try await stack.set(nil, forKey: "a")
        #expect(try await stack.retrieveIfPresent(forKey: "a") == .some(nil))
        #expect(try await stack.contains("a"))
    }

    @Test("A listing that is cancelled throws, and does not pass for a whole one")
    func cancelledListing() async throws {
        let listing = Task {
            withUnsafeCurrentTask { $0?.cancel() }
            return try await back.keys().collect()
        }
        await #expect(throws: CancellationError.self) { try await listing.value }
    }
}
