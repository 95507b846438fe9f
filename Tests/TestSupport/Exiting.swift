import Foundation
import Larder

private let lastWork = Locked<(@Sendable () async throws -> Void)?>(nil)

/// For an exit test: runs `work` now, and again once the exit handlers of the libraries that it uses have run.
///
/// That is the worst that can happen to a thread which is still busy when its program ends. If the second run throws,
/// the process fails.
package func runNowAndDuringExit(_ work: @escaping @Sendable () async throws -> Void) async throws {
    lastWork.withLock { $0 = work }
    // Handlers run in reverse order, so this one follows all that the first run adds.
    atexit {
        let finished = DispatchSemaphore(value: 0)
        Task.detached {
            do { try await lastWork.withLock { $0 }?() } catch {
                FileHandle.standardError.write(Data("During exit: \(error)\n".utf8))
                _exit(EXIT_FAILURE)
            }
            finished.signal()
        }
        finished.wait()
    }
    try await work()
}
