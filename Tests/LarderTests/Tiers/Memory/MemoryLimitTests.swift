import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct MemoryLimitTests {
    @Test("A storage holds exactly as many entries as its limit allows", arguments: [-1, 0, 1, 2, 7, 100])
    func exactCount(limit: Int) async throws {
        let memory = MemoryStorage<Int, Int>(countLimit: limit)
        let held = max(limit, 0)
        for key in 0..<held { try await memory.set(key, forKey: key) }
        #expect([memory.count, memory.statistics[0].evictions] == [held, 0])

        for key in held..<500 { try await memory.set(key, forKey: key) }
        let listed = try await memory.keys().collect()
        #expect([memory.count, listed.count, memory.statistics[0].evictions] == [held, held, 500 - held])
        #expect(listed.allSatisfy { memory.peek(forKey: $0) == $0 })
    }

    @Test("The total cost is true and within the limit through overwrites at other costs", arguments: 1...4)
    func trueCost(seed: Int) async throws {
        var random = SeededGenerator(seed: UInt64(seed))
        let memory = MemoryStorage<Int, Int>(costLimit: 1_000) { $0 }
        var latest: [Int: Int] = [:]
        for step in 0..<1_500 {
            let key = Int.random(in: 0..<60, using: &random)
            let cost = Int.random(in: 0...[5, 80, 1_100][step / 100 % 3], using: &random)
            switch Int.random(in: 0..<8, using: &random) {
            case 0:
                try await memory.remove(forKey: key)
                latest[key] = nil
            case 1...3:
                _ = try await memory.retrieveIfPresent(forKey: key)
            default:
                try await memory.set(cost, forKey: key)
                latest[key] = cost
                try #require(memory.peek(forKey: key) == (cost <= 1_000 ? cost : nil))
            }
            let held = (0..<60).compactMap { key in memory.peek(forKey: key).map { (key, $0) } }
            let total = held.map(\.1).reduce(0, +)
            try #require(memory.totalCost == total && total <= 1_000 && memory.count == held.count)
            try #require(held.allSatisfy { latest[$0] == $1 })
        }
    }

    @Test("A value that cannot fit takes its older value with it, and no other")
    func oversized() async throws {
        let memory = MemoryStorage<String, Int>(costLimit: 10) { $0 }
        try await memory.set(contentsOf: ["a": 4, "b": 5])
        try await memory.set(11, forKey: "a")
        #expect(try await memory.retrieve(forKeys: ["a", "b"]) == ["b": 5])
    }

    @Test("Extreme costs do not overflow")
    func extremeCosts() async throws {
        let memory = MemoryStorage<Int, Int>(costLimit: .max) { $0 }
        for (step, cost) in [Int.max, .max, 1, .max, .max - 1, .max, .max, .min].enumerated() {
            try await memory.set(cost, forKey: step % 3)
        }
        #expect([memory.count, memory.totalCost] == [2, .max])
    }

    @Test("Keys whose hashes collide stay apart")
    func collisions() async throws {
        struct Clashing: Hashable {
            let number: Int
            func hash(into hasher: inout Hasher) { hasher.combine(number % 3) }
        }
        let memory = MemoryStorage<Clashing, Int>()
        for number in 0..<90 { try await memory.set(number, forKey: Clashing(number: number)) }
        try await memory.remove(forKeys: stride(from: 0, to: 90, by: 2).map(Clashing.init))
        #expect(
            (0..<90).compactMap { memory.peek(forKey: Clashing(number: $0)) } == Array(stride(from: 1, to: 90, by: 2)))
    }

    @Test("A share outside 0 to 1 evicts nothing or everything")
    func fractions() async throws {
        let memory = MemoryStorage<Int, Int>()
        try await memory.set(contentsOf: [1: 1, 2: 2, 3: 3, 4: 4])
        let counts = [-1, 0, .nan, 0.25, .infinity].map { fraction in
            memory.evict(fraction: fraction)
            return memory.count
        }
        #expect(counts == [4, 4, 4, 3, 0])
    }

    @Test("The description says how full the storage is")
    func description() async throws {
        let storages = [MemoryStorage<Int, Int>(), MemoryStorage(countLimit: 9), MemoryStorage(costLimit: 50) { $0 }]
        for storage in storages { try await storage.set(20, forKey: 1) }
        #expect(
            storages.map(\.description) == [
                "memory(count: 1)", "memory(count: 1 of 9)", "memory(count: 1, cost: 20 of 50)",
            ])
    }
}
