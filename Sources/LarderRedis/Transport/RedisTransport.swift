import Foundation

/// The way to a Redis or Valkey server. Conform to it to run a ``RedisStorage`` over a client that you already have.
public protocol RedisTransport: Sendable {
    /// Runs the requests, without waiting between them, and returns one reply for each, in order.
    ///
    /// An error from the server is a ``RedisReply/error(_:)``. Throw if no answer came, and do not send a request
    /// again that may have run, unless it ``RedisRequest/isRepeatable``.
    func send(_ requests: [RedisRequest]) async throws -> [RedisReply]

    /// A transport to each primary of a cluster, for `SCAN`. By default it returns this one alone.
    func primaries() async throws -> [any RedisTransport]

    /// Starts to tell `listener` of changes to the keys that begin with `prefix`. Called once, before any request.
    ///
    /// Use `CLIENT TRACKING ON BCAST PREFIX prefix NOLOOP` on every primary. Without `NOLOOP` on the connection that
    /// writes, a node also drops its copies of what it wrote itself, which is safe but slower.
    func watch(prefix: Data, listener: RedisListener)
}

extension RedisTransport {
    /// Returns this one alone, as suits a single server.
    public func primaries() async throws -> [any RedisTransport] { [self] }
}

/// Takes the news of a ``RedisTransport``. Call it in the order of events, and not under a lock.
public struct RedisListener: Sendable {
    private let keysChanged: @Sendable ([Data]?) -> Void
    private let watchingChanged: @Sendable (Bool) -> Void

    package init(
        keysChanged: @escaping @Sendable ([Data]?) -> Void, watchingChanged: @escaping @Sendable (Bool) -> Void
    ) {
        self.keysChanged = keysChanged
        self.watchingChanged = watchingChanged
    }

    /// Passes on the keys of an invalidation message, or nil for one that has none, as after `FLUSHALL`.
    public func reportChange(ofKeys keys: [Data]?) { keysChanged(keys) }

    /// Says false once messages could be missed, and true once they no longer can. A transport starts out as watching.
    public func reportWatching(_ isWatching: Bool) { watchingChanged(isWatching) }
}
