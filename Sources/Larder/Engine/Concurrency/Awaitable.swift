/// State behind a lock, on which tasks can wait until it meets a condition.
package final class Awaitable<State: Sendable>: Sendable {
    private let guarded: Locked<(state: State, waiters: [Promise<Void>])>

    package init(_ state: State) { guarded = Locked((state, [])) }

    package var current: State { guarded.withLock { $0.state } }

    /// Runs `body` under the lock, then has every waiter look again.
    package func change<Output>(_ body: (inout State) -> Output) -> Output {
        let (output, waiters) = guarded.withLock { (body(&$0.state), exchange(&$0.waiters, with: [])) }
        for waiter in waiters { waiter.resolve(.success(())) }
        return output
    }

    /// Returns once `condition`, which runs under the lock, holds. It throws if the task is cancelled first.
    package func wait(until condition: (State) -> Bool) async throws {
        while true {
            let change = Promise<Void>()
            let holds = guarded.withLock { guarded in
                if condition(guarded.state) { return true }
                guarded.waiters.append(change)
                return false
            }
            if holds { return }
            do { try await change.value() } catch {
                guarded.withLock { $0.waiters.removeAll { $0 === change } }
                throw error
            }
        }
    }
}
