/// A result that is given once and awaited by one task.
package final class Promise<Success: Sendable>: Sendable {
    private struct State {
        var result: Result<Success, any Error>?
        var waiter: CheckedContinuation<Success, any Error>?
    }

    private let state = Locked(State())

    package init() {}

    var result: Result<Success, any Error>? { state.withLock { $0.result } }

    var isResolved: Bool { result != nil }

    /// Gives the result, and returns true, unless one was given before. Never call it under a lock.
    @discardableResult
    package func resolve(_ result: Result<Success, any Error>) -> Bool {
        let (isFirst, waiter) = state.withLock { state -> (Bool, CheckedContinuation<Success, any Error>?) in
            guard state.result == nil else { return (false, nil) }
            state.result = result
            return (true, state.waiter.take())
        }
        waiter?.resume(with: result)
        return isFirst
    }

    /// Waits for the result. Cancelling the task first resolves the promise with `CancellationError`.
    package func value() async throws -> Success {
        try await withTaskCancellationHandler {
            try await valueIgnoringCancellation()
        } onCancel: {
            resolve(.failure(CancellationError()))
        }
    }

    /// The outcome of whichever ends first: one of `rivals`, the calling task, or someone who resolves this promise.
    ///
    /// The others are cancelled but not waited for, so user code that ignores cancellation holds nobody up.
    package func race(_ rivals: (@Sendable () async throws -> Success)...) async throws -> Success {
        try Task.checkCancellation()
        let tasks = rivals.map { rival in Worker.start { self.resolve(await .of(rival)) } }
        defer { for task in tasks { task.cancel() } }
        return try await withTaskCancellationHandler {
            try await value()
        } onCancel: {
            for task in tasks { task.cancel() }
        }
    }

    /// Waits for the result of work that cannot be called off.
    package func valueIgnoringCancellation() async throws -> Success {
        try await withCheckedThrowingContinuation { continuation in
            let result = state.withLock { state in
                if state.result == nil { state.waiter = continuation }
                return state.result
            }
            if let result { continuation.resume(with: result) }
        }
    }
}

extension Result where Failure == any Error {
    /// The outcome of `body`.
    package static func of(_ body: () async throws -> Success) async -> Self {
        do { return .success(try await body()) } catch { return .failure(error) }
    }
}
