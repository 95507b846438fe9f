import Synchronization

/// A task on the ``Worker`` that starts on the caller's thread, and can be cancelled from its first instruction.
///
/// Work that never suspends is then done without a change of thread. A `Task` would be out of reach until that first
/// suspension, so the task hands itself to the errand as it begins.
///
/// Unchecked: `running` is written once, before `phase` says so, and only read after that. It is valid for as long as
/// the errand, which keeps the task. `task` belongs to the starter.
class Errand: WaitNode, @unchecked Sendable {
    private enum Phase: UInt8, AtomicRepresentable { case new, running, cancelled }

    private let phase = Atomic(Phase.new)
    @exclusivity(unchecked) private var running: UnsafeCurrentTask?
    @exclusivity(unchecked) private var task: Task<Void, Never>?

    /// The work, which a subclass supplies.
    nonisolated(nonsending) func run() async {}

    /// - Parameter inline: False has it start on another thread, with a stack of its own. Never true from an actor.
    final func start(inline: Bool) {
        // A simulation tries both, since other threads can come between the steps of an inline task too.
        guard inline, Outside.simulation?.randomNumber().isMultiple(of: 2) ?? true,
            #available(macOS 26, iOS 26, tvOS 26, watchOS 26, visionOS 26, *)
        else {
            task = Worker.start { [self] in
                begin()
                await run()
            }
            return
        }
        // A closure that is not written in place would be wrapped in two more asynchronous calls.
        task = Task.immediate(executorPreference: Worker.executor) { [self] in
            begin()
            await run()
        }
    }

    private func begin() {
        withUnsafeCurrentTask { running = $0 }
        let isWanted = phase.compareExchange(expected: .new, desired: .running, ordering: .acquiringAndReleasing)
        if !isWanted.exchanged { running?.cancel() }
    }

    /// Starts the errand and waits for its end. Cancelling the caller calls `onCancel`.
    final nonisolated(nonsending) func complete(inline: Bool = true, onCancel: @Sendable () -> Void) async {
        await withTaskCancellationHandler {
            start(inline: inline)
            await task?.value
        } onCancel: {
            onCancel()
        }
    }

    /// It runs the task's cancellation handlers, so never call it under a lock.
    final func cancel() {
        if phase.exchange(.cancelled, ordering: .acquiringAndReleasing) == .running { running?.cancel() }
    }
}
