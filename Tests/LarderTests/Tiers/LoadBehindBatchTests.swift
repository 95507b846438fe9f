import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled, .timeLimit(.minutes(2)))
struct LoadBehindBatchTests {
    private func writeBoth(in stack: Storage<String, Int>, clearing: Bool) async throws {
        if clearing { try await stack.removeAll() } else { try await stack.set(contentsOf: ["a": 7, "b": 7]) }
    }

    @Test("An update's loader reads another key while a batch or a clearing waits", arguments: [false, true])
    func nestedLoad(clearing: Bool) async throws {
        let (loading, whole) = (Pause(), Locked<Storage<String, Int>?>(nil))
        defer { whole.withLock { $0 = nil } }
        let origin = ReadOnlyStorage<String, Int> { key in
            guard key == "a" else { return 10 }
            try await loading.hold()
            return try await whole.withLock { $0 }?.retrieve(forKey: "b")
        }
        let tier = CombinedLayer(
            front: MemoryStorage<String, Int>().layer, back: MemoryStorage().backed(by: origin).layer)
        let stack = Storage(tier)
        whole.withLock { $0 = stack }
        async let updated = stack.update(forKey: "a") { $0 += 1 }
        try await loading.waitUntilReached()
        async let batch: Void = writeBoth(in: stack, clearing: clearing)
        try await eventually { tier.gates.waitingCount == 1 }

        loading.release()

        #expect(try await updated == 11)
        try await batch
        #expect(["a", "b"].map(stack.peek) == (clearing ? [nil, nil] : [7, 7]))
    }

    @Test("Such a load still waits for the write whose value it has read", arguments: [false, true])
    func waitsForHolder(clearing: Bool) async throws {
        let back = PuppetTier("back", ["a": 1])
        let tier = CombinedLayer(front: MemoryStorage<String, Int>().layer, back: back.layer)
        let stack = Storage(tier)
        let writing = back.pauseNext(.afterWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await writing.waitUntilReached()
        async let batch: Void = writeBoth(in: stack, clearing: clearing)
        try await eventually { tier.gates.waitingCount == 1 }

        let seen = Recorder<Int>()
        async let read: Void = seen.add(try await stack.retrieve(forKey: "a"))
        try await eventually { !seen.all.isEmpty || tier.gates.waitingCount == 2 }
        #expect(seen.all.isEmpty)
        writing.release()

        _ = try await (write, batch, read)
        #expect(seen.all == [2])
    }
}
