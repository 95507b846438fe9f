import Larder

/// Holds an operation at a chosen point, so that a test decides what happens meanwhile.
///
///     let pause = Pause()
///     let origin = ReadOnlyStorage<String, Int> { _ in try await pause.hold(); return 1 }
///     async let value = origin.retrieve(forKey: "a")
///     try await pause.waitUntilReached()
///     // The read is under way.
///     pause.release()
public final class Pause: Sendable {
    private struct State {
        var arrivals = 0
        var isReleased = false
    }

    private let state = Awaitable(State())

    /// Creates a pause that holds whoever reaches it.
    public init() {}

    /// How many times the pause has been reached.
    public var arrivals: Int { state.current.arrivals }

    /// Waits here until ``release()``, or until the task is cancelled.
    public func hold() async throws {
        state.change { $0.arrivals += 1 }
        try await state.wait { $0.isReleased }
    }

    /// Returns once the pause has been reached `count` times.
    public func waitUntilReached(times count: Int = 1) async throws {
        try await state.wait { $0.arrivals >= count }
    }

    /// Lets go all who are held, and all who come later.
    public func release() {
        state.change { $0.isReleased = true }
    }
}
