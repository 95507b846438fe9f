import Larder
import Synchronization

/// A write that waits in the ``WriteQueue``.
///
/// Unchecked: the variables are only touched by the thread that has the queue's turn.
final class WriteJob: @unchecked Sendable {
    let options: CommitOptions
    /// Does the work, and returns how to tell the caller once it is committed. It runs again after a rollback.
    let run: @Sendable (Connection) throws -> @Sendable () -> Void
    let fail: @Sendable (any Error) -> Void
    /// Set when its group has failed, to find out whose fault that was.
    var runsAlone = false

    private let timeout: Duration
    private let isCancelled = Atomic(false)
    private var wait: LockWait?

    init<Output: Sendable>(
        _ options: CommitOptions, timeout: Duration, answering promise: Promise<Output>,
        _ body: @escaping @Sendable (Connection) throws -> Output
    ) {
        self.options = options
        self.timeout = timeout
        run = { connection in
            let output = try body(connection)
            return { promise.resolve(.success(output)) }
        }
        fail = { promise.resolve(.failure($0)) }
    }

    /// Only ends a wait for another process. A write that can go ahead does.
    func cancel() { isCancelled.store(true, ordering: .relaxed) }

    /// Notes that the database was `busy`, and returns the error to give up with, if it is time.
    func reasonToGiveUp(after busy: any Error) -> (any Error)? {
        if isCancelled.load(ordering: .relaxed) { return CancellationError() }
        let wait = wait ?? LockWait()
        self.wait = wait
        return wait.elapsed >= timeout ? busy : nil
    }
}
