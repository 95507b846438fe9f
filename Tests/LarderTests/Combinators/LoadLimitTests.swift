import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct LoadLimitTests {
    private let whole = Locked<Storage<Int, Int>?>(nil)

    @Test("Waiting loads that are cancelled with the running ones never start", arguments: [1, 3])
    func cancelledLine(depth: Int) async throws {
        let never = Pause()
        let origin = ReadOnlyStorage<Int, Int> { key in
            // It ends only when the test says so, which is after the last cancellation.
            await Task { try? await never.hold() }.value
            return key
        }
        let stack = (0..<depth).reduce(origin.limitingConcurrentLoads(to: 2).timingOut(after: .seconds(600))) {
            back, _ in MemoryStorage().backed(by: back).asReadOnlyStorage()
        }
        let loads = (0..<40).map { key in Task { try await stack.retrieve(forKey: key) } }
        try await never.waitUntilReached(times: 2)
        try await eventually { stack.statistics[depth - 1].loads == 40 }

        for load in loads { load.cancel() }
        for load in loads { _ = await load.result }
        never.release()

        #expect(try await stack.retrieve(forKey: 40) == 40)
        #expect(never.arrivals == 3)
    }

    @Test("Reads that a loader starts keep to the limit, during its life and after", arguments: [false, true])
    func offspring(outlivesLoader: Bool) async throws {
        defer { whole.withLock { $0 = nil } }
        let (start, loading) = (Pause(), Pause())
        let offspring = Locked<Task<[Int?], any Error>?>(nil)
        let origin = ReadOnlyStorage<Int, Int> { [whole] key in
            guard key < 0 else { return try await loading.hold(returning: key) }
            let task = Task {
                try await start.hold()
                return try await concurrently(10) { try await whole.withLock { $0 }?.retrieve(forKey: $0) }
            }
            offspring.withLock { $0 = task }
            return outlivesLoader ? 0 : try await task.value.count
        }
        let slots = Slots(2)
        let stack = MemoryStorage().backed(
            by: ReadOnlyStorage { key in try await slots.run { try await origin.retrieve(forKey: key) } })
        whole.withLock { $0 = stack }
        let parent = Task { try await stack.retrieve(forKey: -1) }
        try await start.waitUntilReached()
        if outlivesLoader { _ = try await parent.value }

        start.release()
        try await eventually { loading.arrivals + slots.waitingCount == 10 }

        #expect(loading.arrivals == 2)
        loading.release()
        _ = try await parent.value
        try await eventually { offspring.withLock { $0 } != nil }
        #expect(try await offspring.withLock { $0 }?.value == Array(0..<10))
    }

    @Test("The loaders of two limited storages read each other's")
    func crossedLimits() async throws {
        let (both, sides) = (Pause(), Locked<[ReadOnlyStorage<Int, Int>]>([]))
        defer { sides.withLock { $0 = [] } }
        let storages = (0..<2).map { side in
            ReadOnlyStorage<Int, Int> { key in
                guard key > 0 else { return side }
                try await both.hold()
                return try await sides.withLock { $0[1 - side] }.retrieve(forKey: 0)
            }.limitingConcurrentLoads(to: 1)
        }
        sides.withLock { $0 = storages }
        async let values = concurrently(2) { try await storages[$0].retrieve(forKey: 1) }
        try await both.waitUntilReached(times: 2)

        both.release()

        #expect(try await values == [1, 0])
    }

    @Test("A chain of a thousand nested loads is cancelled to its end")
    func deepCancellation() async throws {
        defer { whole.withLock { $0 = nil } }
        let (bottom, wasCancelled) = (Pause(), Locked(false))
        let origin = ReadOnlyStorage<Int, Int> { [whole] key in
            guard key == 0 else { return try await whole.withLock { $0 }?.retrieve(forKey: key - 1) }
            defer { wasCancelled.withLock { $0 = true } }
            return try await bottom.hold(returning: 0)
        }
        let stack = MemoryStorage().backed(by: origin.limitingConcurrentLoads(to: 1))
        whole.withLock { $0 = stack }
        let load = Task { try await stack.retrieve(forKey: 1_000) }
        try await bottom.waitUntilReached()

        load.cancel()

        await #expect(throws: CancellationError.self) { try await load.value }
        try await eventually { wasCancelled.withLock { $0 } }
    }
}

extension Pause {
    fileprivate func hold(returning value: Int) async throws -> Int {
        try await hold()
        return value
    }
}
