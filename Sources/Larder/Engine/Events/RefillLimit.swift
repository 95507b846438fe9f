/// Keeps observers in different processes from making each other load for ever.
///
/// Where a stack cannot keep a value, each read of it fills a shared tier again, and that is news to the other process.
/// So once a few reads in a row have followed such news and had to fill, the next ones keep nothing.
final class RefillLimit: Sendable {
    private static let longestRun = 3

    private let state = Locked((run: 0, hasFilled: false))

    /// The request for the read that follows `cause`.
    func limiting(_ request: Request, after cause: EventCause) -> Request {
        let isNews = [.change(.invalidated), .uncertain, .fill].contains(cause)
        let mayFill = state.withLock { state in
            state = (isNews && state.hasFilled ? state.run + 1 : 0, false)
            return state.run < Self.longestRun
        }
        var request = request
        request.mayFill = { [state] in
            state.withLock { $0.hasFilled = true }
            return mayFill
        }
        return request
    }
}
