import Foundation

/// The executor for all work that others wait for: held gates, shared loads, and synchronous calls.
///
/// Such work must not need the main actor or a free thread of Swift's pool, since a synchronous caller may be blocking
/// them. Jobs normally take the cheap hop through a global queue. While any thread is blocked in ``wait(for:)``,
/// threads of Larder's own run them instead.
package final class Worker: TaskExecutor {
    private struct State {
        var pending = IDTable<UnownedJob>()
        var blockedThreads = 0
    }

    private static let shared = Worker()
    static var executor: any TaskExecutor { Outside.simulation ?? shared }

    /// Whether another task is blocked, in ``wait(for:)``, until this one's work is done.
    @TaskLocal static var blocksTask = false

    private let state = Locked(State())
    private let rescuers = ThreadPool(name: "larder.worker", limit: ProcessInfo.processInfo.activeProcessorCount)

    /// Runs `body` on the worker, with the caller's task-local values and cancellation.
    @inline(__always)
    package static func run<Success>(_ body: () async throws -> Success) async throws -> Success {
        guard !isCurrent else { return try await body() }
        var outcome: Result<Success, any Error> = .failure(CancellationError())
        await lend { do { outcome = .success(try await body()) } catch { outcome = .failure(error) } }
        return try outcome.get()
    }

    private static var isCurrent: Bool {
        let executor = executor.asUnownedTaskExecutor()
        return withUnsafeCurrentTask { $0?.unownedTaskExecutor == executor }
    }

    /// Moving the caller's own task would change thread twice, even for work that never suspends.
    private static func lend(_ body: () async -> Void) async {
        await withoutActuallyEscaping(body) { body in
            let loan = Loan(body)
            await loan.complete { loan.cancel() }
        }
    }

    /// Runs `body` to its end on the worker, even if the caller is cancelled.
    package static func uninterrupted<Success: Sendable>(
        _ body: @escaping @Sendable () async throws -> Success
    ) async throws -> Success {
        try await start { await Result.of(body) }.value.get()
    }

    /// Starts a task on the worker that has the caller's task-local values but not its cancellation.
    @discardableResult
    package static func start<Success>(_ body: @escaping @Sendable () async -> Success) -> Task<Success, Never> {
        Task(executorPreference: executor, operation: body)
    }

    /// Starts a task on the worker that belongs to no caller.
    @discardableResult
    package static func detach(
        priority: TaskPriority? = nil, _ body: @escaping @Sendable () async -> Void
    ) -> Task<Void, Never> {
        Task.detached(executorPreference: executor, priority: priority, operation: body)
    }

    /// Blocks the calling thread until `body` has run on the worker.
    package static func wait<Success: Sendable>(
        for body: @escaping @Sendable () async throws -> Success
    ) throws -> Success {
        shared.threadWillBlock()
        defer { shared.threadDidUnblock() }
        let outcome = Locked<Result<Success, any Error>>(.failure(CancellationError()))
        let finished = DispatchSemaphore(value: 0)
        let isInTask = withUnsafeCurrentTask { $0 != nil }
        start {
            let result = await $blocksTask.withValue(isInTask) { await Result.of(body) }
            outcome.withLock { $0 = result }
            finished.signal()
        }
        finished.wait()
        return try outcome.withLock { $0 }.get()
    }

    package func enqueue(_ job: consuming ExecutorJob) {
        let job = UnownedJob(job)
        let quality = Self.quality(of: job.priority)
        let (id, needsRescue) = state.withLock { ($0.pending.add(job), $0.blockedThreads > 0) }
        if needsRescue {
            rescuers.submit { self.runJob(id) }
        } else {
            DispatchQueue.global(qos: quality).async { self.runJob(id) }
        }
    }

    /// A job may be offered to both kinds of thread. The first to arrive takes it.
    private func runJob(_ id: UInt64) {
        state.withLock { $0.pending.remove(id) }?.runSynchronously(on: asUnownedTaskExecutor())
    }

    private func threadWillBlock() {
        // The blocked thread may itself be a rescuer, so it is replaced.
        rescuers.adjustLimit(by: 1)
        let stranded = state.withLock { state in
            state.blockedThreads += 1
            return state.blockedThreads == 1 ? state.pending.elements.keys.sorted() : []
        }
        for id in stranded {
            rescuers.submit { self.runJob(id) }
        }
    }

    private func threadDidUnblock() {
        state.withLock { $0.blockedThreads -= 1 }
        rescuers.adjustLimit(by: -1)
    }

    private static func quality(of priority: JobPriority) -> DispatchQoS.QoSClass {
        switch priority.rawValue {
        case TaskPriority.high.rawValue...: .userInitiated
        case TaskPriority.medium.rawValue...: .default
        default: .utility
        }
    }
}

/// A closure that is lent to another task.
///
/// Unchecked: the lender does nothing until that task has ended, so the two never touch it at once.
private final class Loan: Errand, @unchecked Sendable {
    private var body: (() async -> Void)?

    init(_ body: @escaping () async -> Void) {
        self.body = body
        super.init()
    }

    override nonisolated(nonsending) func run() async { await body.take()?() }
}
