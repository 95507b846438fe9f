import Foundation

/// How long a test may run, so that a deadlock fails with the test's name.
///
/// Swift Testing's own limit would count the wait for a turn, and it only cancels, which a stuck call may ignore.
package struct TimeLimit: Sendable {
    package struct Exceeded: Error, CustomStringConvertible {
        package let description: String
    }

    /// Five minutes, or the seconds in `LARDER_TEST_TIME_LIMIT`. A busy machine under Thread Sanitizer is that slow.
    package static let standard = TimeLimit(
        seconds: ProcessInfo.processInfo.environment["LARDER_TEST_TIME_LIMIT"].flatMap(Double.init) ?? 300,
        secondsToStop: 30)

    private let seconds: Double
    private let secondsToStop: Double

    package init(seconds: Double, secondsToStop: Double) {
        self.seconds = seconds
        self.secondsToStop = secondsToStop
    }

    /// Cancels `body` at the limit, and throws. If it does not stop then, nothing can end it, so the process exits.
    package func enforce(on name: String, _ body: @Sendable () async throws -> Void) async throws {
        let complaint = "\(name) ran past its time limit of \(seconds) seconds"
        let finished = DispatchSemaphore(value: 0)
        defer { finished.signal() }
        // A thread of its own, since a deadlock may hold every thread of the shared pool.
        Thread.detachNewThread {
            guard finished.wait(timeout: .now() + seconds + secondsToStop) == .timedOut else { return }
            FileHandle.standardError.write(Data("✘ \(complaint), and ignores cancellation.\n".utf8))
            fflush(nil)
            _exit(EXIT_FAILURE)
        }
        try await withoutActuallyEscaping(body) { body in
            try await withThrowingTaskGroup { group in
                group.addTask { try await body() }
                group.addTask {
                    try await Task.sleep(for: .seconds(seconds))
                    throw Exceeded(description: "\(complaint).")
                }
                defer { group.cancelAll() }
                try await group.next()
            }
        }
    }
}
