import Foundation

/// Waits for a folder's lock. A writer that waits holds no open file, and no thread of Swift's pool.
///
/// The lock is never held across a suspension, nor while a value is written: iOS ends an app that is suspended with one.
final class FolderLock: Sendable {
    /// Another process held the lock for longer than a write may wait.
    struct TimedOut: Error {}

    /// How long a thread waits before it lets the task notice that it was cancelled.
    private static let slice = Duration.milliseconds(50)

    let suspension = Suspension()

    private let folder: Folder
    /// Lines up this process's writers, so that only one of them occupies a thread with waiting.
    /// Each timeout has a line of its own, so that nobody stands behind a writer who is willing to wait longer.
    private let lines = KeyGates<Duration>()
    /// When this process last had the lock while a writer waited. Time spent behind its own writers does not count.
    private let lastHeld = Locked(SuspendingClock.now)

    init(on folder: Folder) { self.folder = folder }

    /// Runs `body` under the lock. Returns nil if the folder does not exist.
    func hold<Success: Sendable>(
        timeout: Duration, _ body: @escaping @Sendable (borrowing LockedFolder) throws -> Success
    ) async throws -> Success? {
        do {
            if let result = try ifFree(body) { return result }
            let start = SuspendingClock.now
            return try await lines.run([timeout]) { () -> Success in
                while true {
                    if let result = try ifFree(body) { return result }
                    guard max(start, lastHeld.withLock { $0 }).duration(to: .now) < timeout else { throw TimedOut() }
                    try Task.checkCancellation()
                    if let result = try await ThreadPool.blocking.run({ try self.poll(body) }) { return result }
                }
            }
        } catch is LockedFolder.Missing {
            return nil
        }
    }

    /// Runs `body` under the lock. Returns nil if another holds it.
    func ifFree<Success>(_ body: (borrowing LockedFolder) throws -> Success) throws -> Success? {
        try suspension.unlessSuspended { () -> Success? in
            guard let locked = try LockedFolder(folder) else { return nil }
            if !lines.isIdle { lastHeld.withLock { $0 = .now } }
            return try body(locked)
        }
    }

    /// A blocking `flock` has no time limit, so this asks again and again.
    private func poll<Success>(_ body: (borrowing LockedFolder) throws -> Success) throws -> Success? {
        let end = SuspendingClock.now + Self.slice
        let backoff = Backoff(initial: .microseconds(25), maximum: .milliseconds(1), jitter: 0)
        for tries in 1... {
            if let result = try ifFree(body) { return result }
            Thread.sleep(forTimeInterval: backoff.wait(afterFailures: tries).timeInterval)
            if SuspendingClock.now >= end { break }
        }
        return nil
    }
}
