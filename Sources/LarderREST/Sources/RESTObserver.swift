import Larder

/// A handler that sources call. It lasts until it is cancelled or its owner is released, even if this is not kept.
public final class RESTObserver: Sendable {
    private struct State {
        var handler: (@Sendable () -> Void)?
        var cleanUps: [@Sendable () -> Void] = []
        var isRunning = false
        var isDue = false
    }

    private let state: Locked<State>
    private let owner: WeakReference<AnyObject>?

    init(owner: AnyObject? = nil, _ handler: @escaping @Sendable () -> Void) {
        self.owner = owner.map(WeakReference.init)
        state = Locked(State(handler: handler))
    }

    /// Ends the calls. It is safe to call this from the handler.
    public func cancel() {
        let (_, cleanUps) = state.withLock { ($0.handler.take(), exchange(&$0.cleanUps, with: [])) }
        for cleanUp in cleanUps { cleanUp() }
    }

    func onCancel(_ cleanUp: @escaping @Sendable () -> Void) {
        let isCancelled = state.withLock { state in
            if state.handler != nil { state.cleanUps.append(cleanUp) }
            return state.handler == nil
        }
        if isCancelled { cleanUp() }
    }

    func cancelIfOrphaned() {
        if let owner, owner.object == nil { cancel() }
    }

    /// Runs the handler, or has it run once more if it is running. So calls never overlap, and none queue up.
    func signal() {
        cancelIfOrphaned()
        let wasRunning = state.withLock { state in
            state.isDue = true
            return exchange(&state.isRunning, with: true)
        }
        guard !wasRunning else { return }
        while let handler = takeTurn() { handler() }
    }

    private func takeTurn() -> (@Sendable () -> Void)? {
        state.withLock { state in
            state.isRunning = exchange(&state.isDue, with: false)
            return state.isRunning ? state.handler : nil
        }
    }
}
