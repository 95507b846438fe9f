import Foundation
import Larder
import Testing

/// Runs only a few tests at a time, across all suites, and each within its ``TimeLimit``.
///
/// Swift Testing starts every test at once. Hundreds of them, with their servers and processes, would starve each other
/// until a request's deadline passed.
package struct Throttled: SuiteTrait, TestTrait, TestScoping {
    private static let line = Locked(
        (free: ProcessInfo.processInfo.activeProcessorCount + 1, waiting: [Promise<Void>]()))

    package var isRecursive: Bool { true }

    package func provideScope(
        for test: Test, testCase: Test.Case?, performing function: @Sendable () async throws -> Void
    ) async throws {
        let turn = Promise<Void>()
        let mustWait = Self.line.withLock { line in
            line.free -= 1
            if line.free < 0 { line.waiting.append(turn) }
            return line.free < 0
        }
        if mustWait { try await turn.valueIgnoringCancellation() }
        defer {
            let next = Self.line.withLock { line in
                line.free += 1
                return line.waiting.isEmpty ? nil : line.waiting.removeFirst()
            }
            next?.resolve(.success(()))
        }
        try await TimeLimit.standard.enforce(on: "\(test.id)", function)
    }
}

extension Trait where Self == Throttled {
    /// Every top-level suite has this, which `make lint` checks.
    package static var throttled: Self { Throttled() }
}
