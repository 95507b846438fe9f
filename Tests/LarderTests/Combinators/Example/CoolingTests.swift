import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite("The combinator of docs/architecture.md", .throttled)
struct CoolingTests {
    let clock = TestStorageClock()

    @Test("Without a pause it keeps the laws")
    func laws() async throws {
        try await checkStorageLaws(keys: ["a", "b"], values: [1, 2, 3]) {
            MemoryStorage<String, Int>().coolingDown(for: .zero)
        }
    }

    @Test("A key takes no write until its pause has passed")
    func pause() async throws {
        let storage = MemoryStorage<String, Int>().coolingDown(for: .seconds(5)).withClock(clock)
        try await storage.set(1, forKey: "a")
        clock.advance(by: .seconds(4))
        #expect(try await storageError { try await storage.set(2, forKey: "a") }?.code == .conflict)
        clock.advance(by: .seconds(1))
        #expect(try await storage.update(forKey: "a") { $0 += 2 } == 3)
    }

    @Test("Of the updates that reach it as one edit, only the first lands")
    func gathered() async throws {
        let back = ScriptedStorage(["n": 0])
        let layer = CombinedLayer(
            front: MemoryStorage<String, Int>().erased, back: back.coolingDown(for: .seconds(5)).erased)
        let stack = Storage<String, Int>(layer).withClock(clock)
        let reading = back.pauseNextRead()
        let holder = Task { try await stack.update(forKey: "n") { _ in throw TestFailure() } }
        try await reading.waitUntilReached()
        let updates = (0..<10).map { _ in Task { try await stack.update(forKey: "n") { $0 += 1 } } }
        try await eventually { layer.gates.waitingCount + layer.updates.ridingCount == updates.count }
        reading.release()

        for update in [holder] + updates { _ = await update.result }
        #expect(back.contents == ["n": 1])
    }
}
