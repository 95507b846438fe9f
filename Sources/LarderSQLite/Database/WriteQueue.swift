import Foundation
import Larder

/// Orders a process's writes to one database, and commits those that arrive together as one.
///
/// A write that has nothing to wait for runs on its caller's thread. Every wait, whether for another write, another
/// process or the device, happens on a thread of Larder's own.
final class WriteQueue: Sendable {
    private struct State {
        var pending: [WriteJob] = []
        /// Whether a thread has the turn to use the connection.
        var isTaken = false
        /// A connection that was opened to check the file, and that saves opening another.
        var spare: Connection?
        var hasConnected = false
    }

    /// Bounds the time for which other processes are locked out.
    private static let groupLimit = 256

    /// Resolved once the queue is gone and its connection closed.
    let closed = Promise<Void>()
    let suspension = Suspension()

    private let connect: @Sendable () throws -> Connection
    /// Nil for a database in memory.
    private let anchor: FileAnchor?
    private let writer: WriteConnection
    private let state = Locked(State())

    init(_ file: DatabaseFile?, anchor: FileAnchor?, connect: @escaping @Sendable () throws -> Connection) {
        writer = WriteConnection(file)
        self.anchor = anchor
        self.connect = connect
    }

    deinit {
        _ = state.withLock { $0.spare.take() }
        writer.close()
        closed.resolve(.success(()))
    }

    /// Keeps `connection` for the first write, unless the queue has one.
    func offer(_ connection: Connection) {
        state.withLock { if !$0.hasConnected, $0.spare == nil { $0.spare = connection } }
    }

    /// Runs `body` in a transaction, and returns once that is committed. `body` may run again after a rollback.
    func write<Output: Sendable>(
        _ options: CommitOptions, timeout: Duration, _ body: @escaping @Sendable (Connection) throws -> Output
    ) async throws -> Output {
        if let output = try writeAtOnce(options, body) { return output }
        let promise = Promise<Output>()
        let job = WriteJob(options, timeout: timeout, answering: promise, body)
        state.withLock { $0.pending.append(job) }
        if takeTurn() { passTurn() }
        return try await withTaskCancellationHandler {
            try await promise.valueIgnoringCancellation()
        } onCancel: {
            job.cancel()
        }
    }

    /// Runs and commits `body` on this thread. Returns nil, having changed nothing, if there is anything to wait for.
    func writeAtOnce<Output>(_ options: CommitOptions, _ body: (Connection) throws -> Output) throws -> Output? {
        guard !options.waitsForDevice, takeTurn() else { return nil }
        defer { passTurn() }
        do {
            return try suspension.unlessSuspended { () -> Output in
                let connection = try begin(options)
                let output = try connection.commit { try body(connection) }
                try anchor?.confirm()
                writer.tendLog()
                return output
            }
        } catch let error as SQLiteError where error.isBusy {
            return nil
        }
    }

    // MARK: The turn

    private func takeTurn() -> Bool {
        state.withLock { !exchange(&$0.isTaken, with: true) }
    }

    private func passTurn() {
        if nextJobOrEndTurn() != nil { ThreadPool.blocking.submit { self.drain() } }
    }

    private func nextJobOrEndTurn() -> WriteJob? {
        state.withLock { state in
            state.isTaken = !state.pending.isEmpty
            return state.pending.first
        }
    }

    // MARK: With the turn

    private func begin(_ options: CommitOptions) throws -> Connection {
        try anchor?.requireHeld()
        return try writer.begin(options) {
            let connection = try state.withLock { $0.spare.take() } ?? connect()
            _ = state.withLock { state in
                state.hasConnected = true
                return state.spare.take()
            }
            return connection
        }
    }

    private func drain() {
        var wait: LockWait?
        while let first = nextJobOrEndTurn() {
            do {
                try suspension.unlessSuspended {
                    let connection = try begin(first.options)
                    commit(takeGroup(ledBy: first), on: connection)
                }
                wait = nil
            } catch let error as SQLiteError where error.isBusy {
                dropImpatientJobs(after: error)
                wait = wait ?? LockWait()
                Thread.sleep(forTimeInterval: wait?.nextPause.timeInterval ?? 0)
            } catch {
                for job in takeGroup(ledBy: first) { job.fail(error) }
            }
        }
    }

    private func takeGroup(ledBy first: WriteJob) -> [WriteJob] {
        state.withLock { state in
            let candidates = state.pending.prefix(first.runsAlone ? 1 : Self.groupLimit)
            let group = Array(candidates.prefix { $0.options == first.options })
            state.pending.removeFirst(group.count)
            return group
        }
    }

    private func commit(_ group: [WriteJob], on connection: Connection) {
        do {
            let answers = try connection.commit { try group.map { try $0.run(connection) } }
            do { try anchor?.confirm() } catch {
                // The group is committed, so it must not run again.
                for job in group { job.fail(error) }
                return
            }
            writer.tendLog()
            guard answers.count > 1 else { return answers[0]() }
            // Waking a task and freeing its job cost as much as its statements, and the next group waits for this thread.
            Worker.detach { withExtendedLifetime(group) { for answer in answers { answer() } } }
        } catch {
            guard group.count > 1 else { return group[0].fail(error) }
            for job in group { job.runsAlone = true }
            state.withLock { $0.pending.insert(contentsOf: group, at: 0) }
        }
    }

    private func dropImpatientJobs(after busy: any Error) {
        var dropped: Set<ObjectIdentifier> = []
        for job in state.withLock({ $0.pending }) {
            guard let reason = job.reasonToGiveUp(after: busy) else { continue }
            dropped.insert(ObjectIdentifier(job))
            job.fail(reason)
        }
        guard !dropped.isEmpty else { return }
        state.withLock { $0.pending.removeAll { dropped.contains(ObjectIdentifier($0)) } }
    }
}
