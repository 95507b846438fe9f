import Foundation

/// A remote storage that also takes writes while it cannot be reached, and delivers them when it can.
///
///     let notes = Outbox(remote: server, cache: disk.mapJSONObject(Note.self), queue: unsent) { failure in
///         failure.error.code == .conflict ? .overwrite : .discard
///     }
///     try await notes.update(forKey: id) { $0.isDone = true }  // returns once it is in the queue
///
/// A write can be read back at once, and is as durable as the queue. Each key's writes are delivered in order and at
/// least once. A `set` or a removal is delivered whatever the remote holds; an `update` only if the remote still has
/// the value that it started from. Reads of other keys go through the cache, and take a stale copy during an outage.
///
/// - Important: Delivery goes on only for as long as the outbox, or a stack over it, is kept. Give `queue` no size
///   limit, since a write that is evicted is never delivered.
public struct Outbox<Key: Hashable & Codable & Sendable, Value: Codable & Sendable>: StorageWrapper {
    let outbox: OutboxLayer<Key, Value>
    private let storage: Storage<Key, Value>

    /// Creates an outbox, and starts to deliver what an earlier run left in the queue.
    ///
    /// - Parameters:
    ///   - remote: Where writes are delivered. While it throws `.unavailable`, they wait.
    ///   - cache: Keeps what was read from `remote` or delivered to it. Updates start from its copies, so it must not
    ///     round them.
    ///   - queue: Keeps the writes that wait. It must be able to list, must not evict, and must be this outbox's alone.
    ///   - backoff: How long to wait after a failed delivery.
    ///   - queueLimit: How many writes may wait. Further ones throw `.limitExceeded`.
    ///   - onFailure: Decides about a write that met a conflict or any other lasting failure. Only that key's later
    ///     writes wait for it. It may write to the outbox, but must not flush it.
    public init(
        remote: some StorageProtocol<Key, Value>, cache: some StorageProtocol<Key, Value>,
        queue: some StorageProtocol<String, Data>, backoff: Backoff = Backoff(initial: .seconds(1)),
        queueLimit: Int = 100_000,
        onFailure: @escaping @Sendable (OutboxFailure<Key, Value>) async -> OutboxResolution
    ) {
        outbox = OutboxLayer(
            remote: remote.asStorage(), cache: cache.asStorage(), queue: queue.asStorage(), backoff: backoff,
            limit: queueLimit,
            onFailure: onFailure)
        storage = Storage(boxing: outbox)
    }

    /// This outbox with its type erased.
    public func asStorage() -> Storage<Key, Value> { storage }

    /// Delivers the writes that wait, without waiting for the back-off.
    ///
    /// - Throws: The first failure that leaves a write in the queue, once every key has been tried. A write that is
    ///   damaged, or whose value no longer decodes, is such a failure: `.corrupt` or `.undecodable`.
    public func flush() async throws { try await outbox.flush() }

    /// The keys that have writes waiting: now, and after each change. A slow consumer gets only the latest.
    ///
    /// An empty set means that nothing is left to deliver. If only unreadable writes are left, it throws as ``flush()``
    /// does.
    public func pendingKeys() -> StorageSequence<Set<Key>, any Error> { outbox.queue.pendingKeys() }
}

/// A write that the remote did not take, and will not by itself.
public struct OutboxFailure<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// The key that was written.
    public let key: Key
    /// The value that was written, or nil for a removal.
    public let value: Value?
    /// For a conflict, what the remote holds instead, if anything.
    public let remoteValue: Value?
    /// Why it failed. The code is `.conflict` if the remote changed since an `update` read it.
    public let error: StorageError
}

/// What becomes of a write after an ``OutboxFailure``.
public struct OutboxResolution: Hashable, Sendable {
    private let name: String

    /// The write is dropped, and the key shows the remote's value again.
    public static let discard: Self = Self(name: "discard")
    /// The write stays, and is tried again after the back-off.
    public static let retry: Self = Self(name: "retry")
    /// An `update` that met a conflict lands whatever value the remote holds. After any other failure this is ``retry``.
    public static let overwrite: Self = Self(name: "overwrite")
}
