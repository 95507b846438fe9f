/// The listeners of one value, and the work that runs only while there are any.
package final class Audience: Sendable {
    private let state = Locked((listeners: IDTable<ValueListener>(), work: Task<Void, Never>?.none))

    package var listeners: [ValueListener] { Array(state.withLock { $0.listeners.elements }.values) }

    /// Adds a listener, and starts `work` unless an earlier listener has. The last to leave cancels it.
    package func add(_ listener: ValueListener, work: (@Sendable () async -> Void)? = nil) {
        dropOrphans()
        let id = state.withLock { state in
            state.work = state.work ?? work.map { Worker.detach($0) }
            return state.listeners.add(listener)
        }
        listener.keepUntilCancelled(Registration { [weak self] in self?.remove(id) })
    }

    package func dropOrphans() {
        for listener in listeners { listener.cancelIfOrphaned() }
    }

    /// Has each listener look again. Never call it under a gate, which a handler may need.
    package func call() async {
        let listeners = listeners
        guard !listeners.isEmpty else { return }
        // A task that a handler starts must not count as part of a load that is under way.
        await Worker.detach { for listener in listeners { listener.call() } }.value
    }

    private func remove(_ id: IDTable<ValueListener>.ID) {
        let (_, work) = state.withLock {
            ($0.listeners.remove(id), $0.listeners.elements.isEmpty ? $0.work.take() : nil)
        }
        work?.cancel()
    }
}
