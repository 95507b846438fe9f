import Synchronization

/// A task on the ``Worker`` that starts on the caller's thread, and can be cancelled from its first instruction.
///
/// Work that never suspends is then done without a change of thread. A `Task` would be out of reach until that first
/// suspension, so the errand keeps its own hold on it.
///
/// Unchecked: `task` is only used under its lock, and is let go of before the task ends.
final class Errand: @unchecked Sendable {
    private let task = Locked<UnsafeCurrentTask?>(nil)
    private let isCancelled = Atomic(false)

    /// - Parameter inline: False has it start on another thread, with a stack of its own.
    @discardableResult
    func start(inline: Bool = true, _ body: @escaping @Sendable () async -> Void) -> Task<Void, Never> {
        Worker.start(inline: inline) { [self] in
            withUnsafeCurrentTask { current in
                task.withLock { $0 = current }
                if isCancelled.load(ordering: .sequentiallyConsistent) { current?.cancel() }
            }
            await body()
            task.withLock { $0 = nil }
        }
    }

    /// Cancellation handlers run under this errand's lock, which only keeps the task from ending meanwhile.
    func cancel() {
        guard !isCancelled.exchange(true, ordering: .sequentiallyConsistent) else { return }
        task.withLock { $0?.cancel() }
    }
}
