import Foundation
import Larder
import LarderTesting
import TestTraits
import Testing

@Suite(.throttled)
struct OutboxSimulationTests {
    enum Setup: CaseIterable {
        case plain, loading, timingOut, restarted, restartedWithCache
    }

    @Test("A lone writer's outbox keeps every promise, and never calls its handler", arguments: Setup.allCases)
    func loneWriter(setup: Setup) async throws {
        // A loaded value is only in the cache, which a restart or a failure may empty.
        var options = SimulationOptions<String, Int>(waiving: setup == .loading ? [] : .loading)
        if setup == .restarted || setup == .restartedWithCache { options.hazards.insert(.restarts) }
        try await simulateStorage(keys: ["a", "b"], values: [1, 2, 3], seeds: 0..<20, options: options) { world in
            let remote = world.remote(capabilities: [], isOrigin: true)
            return Outbox(
                remote: setup == .timingOut ? remote.timingOut(after: .seconds(1)) : remote,
                cache: setup == .restartedWithCache ? world.remote() : MemoryStorage().asStorage(),
                queue: world.remote(keys: String.self, values: Data.self),
                backoff: Backoff(initial: .milliseconds(50), maximum: .seconds(1))
            ) { failure in
                world.fail("The handler is told of \(failure.error.code).")
                return .discard
            }.asStorage()
        }
    }
}
