/// An asynchronous mutex. It lets one piece of work run at a time, in order of arrival, and is not re-entrant.
package struct Gate: Sendable {
    private let gates = KeyGates<SingleKey>()

    package init() {}

    /// Runs `body` on the ``Worker``. A task that is cancelled while it waits throws `CancellationError`.
    package func run<Success>(_ body: () async throws -> Success) async throws -> Success {
        try await gates.run(Batch(SingleKey()), body)
    }
}
