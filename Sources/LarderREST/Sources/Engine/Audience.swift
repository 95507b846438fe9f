import Larder

/// Those who observe a source, and the work that runs only while there are any.
final class Audience: Sendable {
    private struct State {
        var observers: [ObjectIdentifier: RESTObserver] = [:]
        var work: Task<Void, Never>?
    }

    private let state = Locked(State())

    var observers: [RESTObserver] { state.withLock { Array($0.observers.values) } }

    /// Adds an observer, and starts `work` unless an earlier observer has. The last to leave cancels it.
    func add(_ observer: RESTObserver, work: (@Sendable () async -> Void)?) {
        dropOrphans()
        let id = ObjectIdentifier(observer)
        state.withLock { state in
            state.observers[id] = observer
            state.work = state.work ?? work.map(Worker.detach)
        }
        observer.onCancel { [weak self] in self?.remove(id) }
    }

    func dropOrphans() {
        for observer in observers { observer.cancelIfOrphaned() }
    }

    /// Has each observer look at the source again.
    func signal() async {
        let observers = observers
        guard !observers.isEmpty else { return }
        // A task that a handler starts must not count as part of the load that is under way.
        await Worker.detach { for observer in observers { observer.signal() } }.value
    }

    private func remove(_ id: ObjectIdentifier) {
        let (_, work) = state.withLock { state in
            (state.observers.removeValue(forKey: id), state.observers.isEmpty ? state.work.take() : nil)
        }
        work?.cancel()
    }
}
