import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct LinearizabilityTests {
    enum Shape: CaseIterable {
        case memoryFront, slowFront, durableFront, nestedInFront, nestedBehind, mappedFront, zippedFront
    }

    @Test("Concurrent calls on a combined stack can be put in one order", arguments: Shape.allCases)
    func combined(shape: Shape) async throws {
        for seed in 1...25 as ClosedRange<UInt64> {
            let history = try await run(stack(shape, Dice(seed: seed)), seed: seed)
            try #require(history.isLinearizable, "seed \(seed):\n\(history)")
        }
    }

    @Test("The search finds an order for overlapping calls, and none for a stale read or a lost update")
    func search() {
        let histories: [[(History.Operation, ClosedRange<Int>)]] = [
            [(.write(1), 1...6), (.read(nil), 2...3), (.read(1), 4...5)],
            [(.write(1), 1...6), (.read(1), 2...3), (.read(nil), 4...5)],
            [(.write(1), 1...2), (.write(2), 3...4), (.read(1), 5...6)],
            [(.update(from: nil, to: 1), 1...3), (.update(from: nil, to: 2), 2...4)],
        ]
        let verdicts = histories.map { History(calls: $0.map(History.Call.init)).isLinearizable }
        #expect(verdicts == [true, false, false, false])
    }

    private func stack(_ shape: Shape, _ dice: Dice) -> Storage<String, Int> {
        func memory() -> MemoryStorage<String, Int> { MemoryStorage(countLimit: 1) }
        func slow(_ extra: StorageCapabilities = []) -> Storage<String, Int> {
            Storage(backend: DawdlingBackend(dice, capabilities: extra.union([.clearing, .metadata])))
        }
        return switch shape {
        case .memoryFront: memory().combined(with: slow())
        case .slowFront: slow().combined(with: slow())
        case .durableFront: slow([.persistence, .sharedUpdates]).combined(with: slow([.persistence, .sharedUpdates]))
        case .nestedInFront: memory().combined(with: slow(.persistence)).combined(with: slow())
        case .nestedBehind: memory().combined(with: slow().combined(with: slow()))
        case .mappedFront:
            memory().namespaced("app").mapValues(transformIn: { -$0 }, transformOut: { -$0 }).combined(with: slow())
        case .zippedFront:
            zip(memory(), slow()).mapValues(transformIn: { $0.0 == $0.1 ? $0.0 : -1 }, transformOut: { ($0, $0) })
                .combined(with: slow())
        }
    }

    /// Each write has a value of its own, so a read shows which one it saw.
    private func run(_ stack: Storage<String, Int>, seed: UInt64) async throws -> History {
        let (time, calls) = (Locked(0), Recorder<History.Call>())
        @Sendable func tick() -> Int {
            time.withLock { time in
                time += 1
                return time
            }
        }

        try await concurrently(4) { caller in
            let dice = Dice(seed: seed &* 4 &+ UInt64(caller))
            for step in 1...8 {
                await dice.dawdle()
                let start = tick()
                guard let operation = try await perform(dice.roll(14), on: stack, value: caller * 10 + step) else {
                    continue
                }
                calls.add(History.Call(operation: operation, span: start...tick()))
            }
        }
        let last = History.Operation.read(try await stack.retrieveIfPresent(forKey: "a"))
        return History(calls: calls.all + [History.Call(operation: last, span: tick()...tick())])
    }

    private func perform(
        _ choice: UInt64, on stack: Storage<String, Int>, value: Int
    ) async throws -> History.Operation? {
        switch choice {
        case 0, 1:
            try await stack.set(value, forKey: "a")
            return .write(value)
        case 2:
            try await stack.remove(forKey: "a")
            return .write(nil)
        case 3:
            try await stack.removeAll()
            return .write(nil)
        case 4, 5:
            let seen = Locked(0)
            try await stack.update(forKey: "a", default: 0) { current in
                let old = exchange(&current, with: value)
                seen.withLock { $0 = old }
            }
            return .update(from: seen.withLock { $0 == 0 ? nil : $0 }, to: value)
        case 6:
            // Another key pushes this one out of the memory, so that loads keep happening.
            try await stack.set(value, forKey: "b")
            return nil
        case 7:
            return stack.peek(forKey: "a").map(History.Operation.read)
        default:
            return .read(try await stack.retrieveIfPresent(forKey: "a"))
        }
    }
}

private final class Dice: Sendable {
    private let generator: Locked<SeededGenerator>

    init(seed: UInt64) { generator = Locked(SeededGenerator(seed: seed)) }

    func roll(_ sides: UInt64) -> UInt64 { generator.withLock { $0.next() } % sides }

    /// Lets other tasks run: mostly for a moment, now and then for long enough to be overtaken by whole calls.
    func dawdle() async {
        for _ in 0..<(roll(8) == 0 ? 20 : roll(3)) { await Task.yield() }
    }
}

/// A dictionary that lets other tasks run on both sides of each effect.
private struct DawdlingBackend: StorageBackend {
    let context: BackendContext<String, Int>
    private let dice: Dice
    private let entries = Locked<[String: Entry<Int>]>([:])

    init(_ dice: Dice, capabilities: StorageCapabilities) {
        context = BackendContext(name: "dawdling", capabilities: capabilities)
        self.dice = dice
    }

    func read(_ key: String, options: ReadOptions) async throws -> Entry<Int>? {
        try await slowly { $0[key] }
    }

    func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) async throws -> Entry<Int>? {
        try await slowly { entries in
            guard condition.isMet(by: entries[mutation.key]?.metadata) else { throw StorageError(.conflict) }
            entries[mutation.key] = mutation.entry
            return nil
        }
    }

    func removeAll(matching query: KeyQuery) async throws { try await slowly { $0 = [:] } }

    private func slowly<Success>(_ effect: (inout [String: Entry<Int>]) throws -> Success) async throws -> Success {
        await dice.dawdle()
        let result = try entries.withLock(effect)
        await dice.dawdle()
        return result
    }
}
