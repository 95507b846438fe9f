import Larder

extension ActionStore {
    /// Starts `effect` in a task of its own after each commit of a matching action.
    ///
    ///     let search = store.addEffect(when: \.isQuery, cancelledBy: \.isQuery) { event in
    ///         try await event.store.dispatch(.found(api.search(event.state.query)))
    ///     }
    ///
    /// `dispatch` does not wait for an effect. A cancelled effect can dispatch nothing more. What an effect throws, other
    /// than `CancellationError`, goes to the storage's `onBackgroundFailure`. The next action waits for `starts` and
    /// `cancels`, so keep them short.
    ///
    /// - Parameters:
    ///   - starts: Whether an action starts the effect. By default every action does.
    ///   - cancels: Whether an action cancels the runs that are under way, before it starts its own.
    ///   - effect: The work to do.
    /// - Returns: A subscription. Ending it also cancels the runs that are under way.
    public func addEffect(
        when starts: @escaping @Sendable (Action) -> Bool = { _ in true },
        cancelledBy cancels: @escaping @Sendable (Action) -> Bool = { _ in false },
        run effect: @escaping @Sendable (ActionEvent<State, Action>) async throws -> Void
    ) -> ActionSubscription {
        let runs = EffectRuns()
        // Not a subscriber, which would hear of an action only after a dispatch that is queued behind it had run.
        let registration = effects.add { event in
            if cancels(event.action) { runs.cancelAll() }
            guard starts(event.action) else { return }
            runs.start {
                do { try await effect(event) } catch { event.store.focus.root.info.reportAtFront(error) }
            }
        }
        let kept = Locked<Registration?>(registration)
        return ActionSubscription {
            // Returned, so that it ends outside the lock.
            _ = kept.withLock { $0.take() }
            runs.cancelAll(forGood: true)
        }
    }
}

/// The tasks of one effect that are under way.
private final class EffectRuns: Sendable {
    private struct State {
        var tasks = IDTable<Task<Void, Never>>()
        var hasEnded = false
    }

    private let state = Locked(State())

    func start(_ work: @escaping @Sendable () async -> Void) {
        state.withLock { state in
            guard !state.hasEnded else { return }
            let task = Task.detached { [self, id = state.tasks.nextID] in
                await work()
                _ = self.state.withLock { $0.tasks.remove(id) }
            }
            state.tasks.add(task)
        }
    }

    func cancelAll(forGood: Bool = false) {
        let tasks = state.withLock { state in
            state.hasEnded = state.hasEnded || forGood
            return state.tasks.removeAll()
        }
        for task in tasks { task.cancel() }
    }
}
