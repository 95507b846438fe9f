import Foundation

/// The time that a stack sees. Tests replace it through `withClock(_:)`.
///
/// It tells dates rather than instants, because deadlines are stored and must hold after a restart.
public protocol StorageClock: Sendable {
    /// The current time.
    var now: Date { get }

    /// Returns once ``now`` has reached `deadline`, or throws `CancellationError`.
    func sleep(until deadline: Date) async throws
}

package struct SystemClock: StorageClock {
    /// A serial queue has a thread of its own, so timers fire even while Swift's pool is blocked.
    private static let timers = DispatchQueue(label: "larder.timers")
    /// Keeps far deadlines within what Dispatch can represent.
    private static let longestWait: TimeInterval = 86_400

    package init() {}

    package var now: Date { Outside.simulation?.now ?? Date() }

    package func sleep(until deadline: Date) async throws {
        if let simulation = Outside.simulation { return try await simulation.sleep(until: deadline) }
        try Task.checkCancellation()
        while case let remaining = deadline.timeIntervalSinceNow, remaining > 0 {
            let fired = Promise<Void>()
            let timer = DispatchSource.makeTimerSource(queue: Self.timers)
            timer.setEventHandler { fired.resolve(.success(())) }
            timer.schedule(wallDeadline: .now() + min(remaining, Self.longestWait))
            timer.activate()
            defer { timer.cancel() }
            try await fired.value()
        }
    }
}
