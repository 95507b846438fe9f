import Foundation

extension StorageProtocol {
    /// After `failures` operations in a row were `.unavailable`, fails the next ones at once for `pause`.
    ///
    /// Then one operation is let through. If the storage answers it, all are again.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> Storage<Key, Value> {
        Storage(GuardedLayer(layer, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

extension ReadOnlyStorageProtocol {
    /// After `failures` reads in a row were `.unavailable`, fails the next ones at once for `pause`.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(GuardedLayer(readingLayer, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

extension WriteOnlyStorageProtocol {
    /// After `failures` writes in a row were `.unavailable`, fails the next ones at once for `pause`.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(GuardedLayer(writingLayer, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

private struct CircuitBreaker: CallPolicy {
    let threshold: Int
    let pause: Duration
    let state = Locked((failures: 0, openUntil: Date?.none))

    var name: String { "breakingCircuit(afterFailures: \(threshold))" }

    func run<Success: Sendable>(_ call: Call, _ body: @escaping @Sendable () async throws -> Success) async throws
        -> Success
    {
        guard admits(at: call.layer.now) else {
            throw call.outage("it was not asked, because it failed \(threshold) times in a row. Try again later.")
        }
        let outcome = await Result.of(body)
        let now = call.layer.now
        state.withLock { state in
            switch outcome {
            case .failure(is CancellationError):
                break
            case .failure(StorageError.Code.unavailable):
                state.failures += 1
                if state.failures >= threshold { state.openUntil = now.adding(pause) }
            default:
                state = (0, nil)
            }
        }
        return try outcome.get()
    }

    /// Letting a trial through starts the pause anew, so one that hangs or is cancelled is followed by another.
    private func admits(at now: Date) -> Bool {
        state.withLock { state in
            guard let openUntil = state.openUntil else { return true }
            guard openUntil <= now else { return false }
            state.openUntil = now.adding(pause)
            return true
        }
    }
}
