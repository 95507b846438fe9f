import Foundation

extension StorageProtocol {
    /// After `failures` operations in a row were `.unavailable`, fails the next ones at once for `pause`.
    ///
    /// Then one operation is let through. If the storage answers it, all are again.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> Storage<Key, Value> {
        Storage(GuardedLayer(erased, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

extension ReadOnlyStorageProtocol {
    /// After `failures` reads in a row were `.unavailable`, fails the next ones at once for `pause`.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(GuardedLayer(erasedReads, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

extension WriteOnlyStorageProtocol {
    /// After `failures` writes in a row were `.unavailable`, fails the next ones at once for `pause`.
    public func breakingCircuit(
        afterFailures failures: Int = 5, for pause: Duration = .seconds(30)
    ) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(GuardedLayer(erasedWrites, CircuitBreaker(threshold: failures, pause: pause)))
    }
}

private struct CircuitBreaker: CallPolicy {
    /// The one call that is let through after a pause.
    private final class Trial: Sendable {}

    private enum Admission {
        case usual
        case trial(Trial)
        case refused
    }

    private struct State {
        var failures = 0
        var openUntil: Date?
        var trial: Trial?
    }

    /// The trials that the current task works for. A trial whose loader reads another key must not be refused that.
    @TaskLocal private static var trials: [Trial] = []

    let threshold: Int
    let pause: Duration

    private let state = Locked(State())

    init(threshold: Int, pause: Duration) {
        self.threshold = threshold
        self.pause = pause
    }

    var name: String { "breakingCircuit(afterFailures: \(threshold))" }

    private var refusal: String { "it was not asked, because it failed \(threshold) times in a row. Try again later." }

    func run<Success: Sendable>(_ call: Call, _ body: @escaping @Sendable () async throws -> Success) async throws
        -> Success
    {
        let outcome: Result<Success, any Error>
        var isTrial = false
        switch admit(at: call.layer.now) {
        case .usual:
            outcome = await .of(body)
        case .trial(let trial):
            isTrial = true
            outcome = await Self.$trials.withValue(Self.trials + [trial]) { await .of(body) }
            state.withLock { if $0.trial === trial { $0.trial = nil } }
        case .refused:
            throw call.outage(refusal)
        }
        let now = call.layer.now
        state.withLock { state in
            switch outcome {
            case .failure(is CancellationError):
                break
            case .failure(let error as StorageError) where error.message == refusal && isTrial:
                // The trial shared a load with a call that was refused. So would the next one, if the circuit stayed open.
                state = State(failures: threshold - 1)
            case .failure(StorageError.Code.unavailable):
                state.failures += 1
                if state.failures >= threshold { state.openUntil = now.adding(pause) }
            default:
                state = State()
            }
        }
        return try outcome.get()
    }

    /// Letting a trial through starts the pause anew, so one that hangs or is cancelled is followed by another.
    private func admit(at now: Date) -> Admission {
        state.withLock { state in
            guard let openUntil = state.openUntil, !Self.trials.contains(where: { $0 === state.trial }) else {
                return .usual
            }
            guard openUntil <= now else { return .refused }
            let trial = Trial()
            (state.openUntil, state.trial) = (now.adding(pause), trial)
            return .trial(trial)
        }
    }
}
