import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct ExpiringTests {
    let clock = TestStorageClock()
    let memory = MemoryStorage<String, Int>()
    let back = PuppetTier("back")

    @Test("An expired entry is absent from every operation and every tier")
    func absent() async throws {
        let stack = memory.combined(with: back).expiring(after: .seconds(10)).withClock(clock)
        try await stack.set(1, forKey: "a")
        clock.advance(by: .seconds(9))
        #expect(try await stack.retrieve(forKey: "a") == 1)

        clock.advance(by: .seconds(2))
        for storage in [stack, memory.asStorage(), back.asStorage()] {
            #expect(storage.peek(forKey: "a") == nil)
            #expect(try await storage.retrieveIfPresent(forKey: "a") == nil)
            #expect(try await !storage.contains("a"))
            #expect(try await storage.keys().collect() == [])
        }
    }

    @Test("Promotion shortens a deadline, and never extends it")
    func promotion() async throws {
        let slow = back.expiring(after: .seconds(60))
        let stack = memory.expiring(after: .seconds(30)).combined(with: slow).withClock(clock)
        try await slow.set(contentsOf: ["early": 1, "late": 1])
        _ = try await stack.retrieve(forKey: "early")

        clock.advance(by: .seconds(31))
        #expect(try await stack.retrieve(forKey: "early") == 1)
        #expect(back.reads == 2)

        clock.advance(by: .seconds(24))
        #expect(try await stack.retrieve(forKey: "late") == 1)
        clock.advance(by: .seconds(6))
        #expect(try await stack.retrieveIfPresent(forKey: "late") == nil)
    }

    @Test("A lifetime applies to fills wherever it stands", arguments: 0..<4)
    func fills(position: Int) async throws {
        let loads = Recorder<String>()
        let origin = ReadOnlyStorage<String, Int> { key in
            loads.add(key)
            return loads.all.count
        }
        let (lifetime, tiers) = (Duration.seconds(10), memory.combined(with: back))
        let stack =
            switch position {
            case 0: tiers.expiring(after: lifetime).backed(by: origin)
            case 1: tiers.backed(by: origin).expiring(after: lifetime)
            case 2: tiers.backed(by: origin.expiring(after: lifetime))
            default: memory.combined(with: back.expiring(after: lifetime)).backed(by: origin)
            }
        _ = stack.withClock(clock)

        var seen: [Int] = []
        for _ in 0..<3 {
            seen.append(try await stack.retrieve(forKey: "a"))
            clock.advance(by: .seconds(6))
        }
        #expect(seen == [1, 1, 2])
    }

    @Test("An entry's own lifetime takes precedence, and an update keeps it and the tags")
    func ownLifetime() async throws {
        let stack = memory.combined(with: back).expiring(after: .seconds(10)).withClock(clock)
        try await stack.set(1, forKey: "long", expiresIn: .seconds(100))
        try await stack.set(1, forKey: "tagged", expiresIn: .seconds(100), tags: ["t"])
        clock.advance(by: .seconds(90))

        for key in ["long", "tagged"] { try await stack.update(forKey: key) { $0 += 1 } }
        try await stack.removeAll(tagged: "t")
        #expect(try await stack.retrieve(forKeys: ["long", "tagged"]) == ["long": 2])
        clock.advance(by: .seconds(11))
        #expect(try await !stack.contains("long"))
    }

    @Test("Reading keeps a sliding entry alive in every tier, and peeking does not", arguments: [true, false])
    func sliding(forStorage: Bool) async throws {
        let tiers = memory.combined(with: back).withClock(clock)
        if forStorage {
            try await tiers.expiring(after: .seconds(10), sliding: true).set(1, forKey: "a")
        } else {
            try await tiers.set(1, forKey: "a", expiresIn: .seconds(10), sliding: true)
        }
        for _ in 0..<3 {
            clock.advance(by: .seconds(8))
            #expect(try await tiers.retrieve(forKey: "a") == 1)
        }
        clock.advance(by: .seconds(8))
        #expect(try await back.contains("a"))
        #expect(tiers.peek(forKey: "a") == 1)
        clock.advance(by: .seconds(3))
        #expect(try await tiers.retrieveIfPresent(forKey: "a") == nil)
    }

    @Test("Expiry needs one tier that can hold a deadline")
    func needsATier() async throws {
        let bare = PuppetTier("bare", capabilities: [])
        let alone = bare.expiring(after: .seconds(10))
        #expect(try await storageError { try await alone.set(1, forKey: "a") }?.layer == "bare")
        #expect(
            try await storageError { try await bare.set(1, forKey: "a", expiresIn: .seconds(1)) }?.code == .unsupported)

        let stack = memory.combined(with: alone).withClock(clock)
        try await stack.set(1, forKey: "a")
        clock.advance(by: .seconds(6))
        try await stack.update(forKey: "a") { $0 += 1 }
        #expect(stack.peek(forKey: "a") == 2)
        clock.advance(by: .seconds(6))
        #expect(stack.peek(forKey: "a") == nil)
    }

    @Test("A front that cannot hold a deadline gets no copy that has one")
    func bareFront() async throws {
        let bare = PuppetTier("bare", capabilities: [])
        let stack = bare.combined(with: memory).expiring(after: .seconds(10)).withClock(clock)
        try await stack.set(1, forKey: "a")
        #expect(try await stack.retrieve(forKey: "a") == 1)

        clock.advance(by: .seconds(11))
        #expect(try await stack.retrieveIfPresent(forKey: "a") == nil)
    }
}
