/// The asynchronous sequence behind listing and observation.
///
/// Dropping it, with its iterators, ends the listing or the observation.
public struct StorageSequence<Element: Sendable, Failure: Error>: AsyncSequence, Sendable {
    /// Gives the next element, or nil at the end. It starts on the caller's actor.
    package typealias Advance = nonisolated(nonsending) @Sendable () async throws(Failure) -> Element?

    /// Iterates over a ``StorageSequence``.
    public struct AsyncIterator: AsyncIteratorProtocol, Sendable {
        package let advance: Advance

        /// Returns the next element, or nil at the end.
        public mutating func next(isolation actor: isolated (any Actor)?) async throws(Failure) -> Element? {
            try await advance()
        }

        /// Returns the next element, or nil at the end.
        public mutating func next() async throws(Failure) -> Element? {
            try await advance()
        }
    }

    private let start: @Sendable () -> Advance

    /// - Parameter start: Called once for each iterator.
    package init(start: @escaping @Sendable () -> Advance) { self.start = start }

    /// Starts an iteration.
    public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(advance: start()) }
}
