import Foundation

/// Threads of Larder's own, started on demand and ended when idle.
///
/// Dispatch's queues will not do: they may share their threads with Swift's task pool.
/// Unchecked: every variable is only touched while `condition` is locked.
package final class ThreadPool: @unchecked Sendable {
    /// For calls that wait on something outside the process, such as a file lock or a blocking client.
    package static let blocking = ThreadPool(name: "larder.blocking", limit: 64)

    private static let idleSeconds: TimeInterval = 5

    private let name: String
    private let condition = NSCondition()
    private var jobs: ArraySlice<(@Sendable () -> Void)?> = []
    private var limit: Int
    private var threads = 0
    private var idleThreads = 0

    package init(name: String, limit: Int) {
        self.name = name
        self.limit = limit
    }

    /// Runs `body` on one of the threads. Once submitted it always runs, so cancellation does not end the wait.
    package func run<Success: Sendable>(_ body: @escaping @Sendable () throws -> Success) async throws -> Success {
        let promise = Promise<Success>()
        submit { promise.resolve(Result(catching: body)) }
        return try await promise.valueIgnoringCancellation()
    }

    package func submit(_ job: @escaping @Sendable () -> Void) {
        if let simulation = Outside.simulation { return simulation.submit(job) }
        let needsThread = condition.withLock {
            jobs.append(job)
            condition.signal()
            guard jobs.count > idleThreads, threads < limit else { return false }
            threads += 1
            return true
        }
        guard needsThread else { return }
        let thread = Thread { [self] in
            while runNextJob() {}
        }
        thread.name = name
        thread.start()
    }

    func adjustLimit(by change: Int) {
        condition.withLock { limit += change }
    }

    private func runNextJob() -> Bool {
        guard let job = nextJob() else { return false }
        #if canImport(ObjectiveC)
        autoreleasepool(invoking: job)
        #else
        job()
        #endif
        return true
    }

    private func nextJob() -> (@Sendable () -> Void)? {
        condition.withLock {
            idleThreads += 1
            defer { idleThreads -= 1 }
            while jobs.isEmpty, condition.wait(until: Date(timeIntervalSinceNow: Self.idleSeconds)) {}
            guard !jobs.isEmpty else {
                threads -= 1
                return nil
            }
            // A slice keeps what it has dropped alive, so the slot is emptied first.
            let job = jobs[jobs.startIndex].take()
            jobs.removeFirst()
            return job
        }
    }
}
