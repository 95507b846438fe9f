import Larder

/// Follows `values(forKey:)` until it is stopped.
final class SimulatedObserver<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    enum Latest {
        case none
        /// A read failed. The sequence owes nothing more until the key changes.
        case failure
        case value(Value?)
    }

    let key: Int
    let stack: Storage<Key, Value>
    let process: SimulatedProcess

    private let state = Locked((latest: Latest.none, seen: [Value](), task: Task<Void, Never>?.none, hasEnded: false))

    init(of key: Key, at index: Int, in stack: Storage<Key, Value>, named name: String, process: SimulatedProcess) {
        self.key = index
        self.stack = stack
        self.process = process
        process.note(name, "values(forKey: \(shown(key)))")
        let task = Worker.detach { [self] in
            var values = stack.values(forKey: key).makeAsyncIterator()
            while !Task.isCancelled {
                do {
                    guard let value = try await values.next() else { break }
                    process.note(name, "  gets \(shown(value))")
                    state.withLock { state in
                        state.latest = .value(value)
                        if let value { state.seen.append(value) }
                    }
                } catch {
                    process.note(name, "  gets an error")
                    state.withLock { $0.latest = .failure }
                }
            }
            state.withLock { $0.hasEnded = true }
        }
        state.withLock { $0.task = task }
    }

    var latest: Latest { state.withLock { $0.latest } }
    var seen: [Value] { state.withLock { $0.seen } }
    var hasEnded: Bool { state.withLock { $0.hasEnded } }

    func stop() { state.withLock { $0.task.take() }?.cancel() }
}
