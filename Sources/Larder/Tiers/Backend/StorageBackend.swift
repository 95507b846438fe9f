/// A tier with more to offer than retrieve, set and remove: metadata, listing, conditional writes or batches.
///
///     let storage = Storage(backend: MyBackend())
///
/// A backend only stores and finds entries. Larder adds per-key ordering of writes, atomic updates, observation and
/// statistics. Implement the methods for the capabilities that ``context`` declares; the others have defaults.
///
/// No method is called on the main actor. Reads can overlap anything. Writes to one key never overlap each other, nor
/// ``removeAll(matching:)``. Treat an entry as absent once it has expired at ``BackendContext/now``. Keep metadata
/// as ``EntryMetadata/encoded``, which also holds the fields that later versions add.
public protocol StorageBackend<Key, Value>: Sendable {
    /// What entries are found by.
    associatedtype Key: Hashable & Sendable
    /// What is stored.
    associatedtype Value: Sendable

    /// The backend's link to Larder. Create it once, and keep it.
    var context: BackendContext<Key, Value> { get }

    /// Returns the entry, or nil if there is none. A throw means "could not find out".
    func read(_ key: Key, options: ReadOptions) async throws -> StorageEntry<Value>?

    /// Stores or removes an entry, or throws `.conflict` if `condition` does not hold.
    ///
    /// The condition is always ``WriteCondition/always`` unless the backend has `.sharedUpdates`.
    ///
    /// - Returns: The entry as stored, if that differs from the one given; otherwise nil.
    func write(_ mutation: StorageMutation<Key, Value>, if condition: WriteCondition) async throws -> StorageEntry<
        Value
    >?

    /// Returns the entries that exist. By default it reads each key by itself, up to 64 at a time.
    func read(batch keys: [Key], options: ReadOptions) async throws -> [Key: StorageEntry<Value>]

    /// Stores and removes several entries, as they are given. Only called on a backend with `.atomicBatches`.
    func write(batch mutations: [StorageMutation<Key, Value>]) async throws

    /// Writes a batch as one step, or returns false and writes nothing if the entry of its first key does not meet
    /// `condition`. Only called on a backend with `.conditionalBatches`.
    func write(batch mutations: [StorageMutation<Key, Value>], ifFirstMeets condition: WriteCondition) async throws
        -> Bool

    /// Returns the entry if that takes no I/O and no decoding. By default it returns nil.
    func peek(_ key: Key) -> StorageEntry<Value>?

    /// Returns the first page of the keys that match. For `.listing` and `.orderedListing`.
    func keys(matching query: KeyQuery) async throws -> KeyPage<Key>

    /// Removes the entries that match. For `.clearing` and `.tags`.
    func removeAll(matching query: KeyQuery) async throws
}

extension StorageBackend {
    /// Reads each key by itself, up to 64 at a time.
    public func read(batch keys: [Key], options: ReadOptions) async throws -> [Key: StorageEntry<Value>] {
        let readings = await Batch(of: keys).each(stopsAtFailure: true) { key in
            try await options.limits.run { try await read(key, options: ReadOptions()) }
        }
        return try zip(keys, readings).reduce(into: [:]) { $0[$1.0] = try $1.1.get() }
    }

    /// Throws `.unsupported`.
    public func write(batch mutations: [StorageMutation<Key, Value>]) async throws {
        throw unimplemented("write(batch:)")
    }

    /// Throws `.unsupported`.
    public func write(
        batch mutations: [StorageMutation<Key, Value>], ifFirstMeets condition: WriteCondition
    ) async throws -> Bool {
        throw unimplemented("write(batch:ifFirstMeets:)")
    }

    /// Returns nil.
    public func peek(_ key: Key) -> StorageEntry<Value>? { nil }

    /// Throws `.unsupported`.
    public func keys(matching query: KeyQuery) async throws -> KeyPage<Key> { throw unimplemented("keys(matching:)") }

    /// Throws `.unsupported`.
    public func removeAll(matching query: KeyQuery) async throws { throw unimplemented("removeAll(matching:)") }

    private func unimplemented(_ method: String) -> StorageError {
        StorageError(
            .unsupported, layer: context.name,
            message: "the backend declares a capability that needs \(method). Implement it, or drop the capability.")
    }
}

/// A backend that has its own way to tell whether another process changed a key during a load.
package protocol ClaimingBackend<Key, Value>: StorageBackend {
    /// Returns the condition under which the detector's write may land.
    ///
    /// Call `noteFill()` on the detector if the key has an entry by now, and `onEnd` to give a lease back. Each
    /// step that can block goes through `guards`.
    func claim(_ key: Key, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition

    /// Keeps the loads under way, in every process, from filling keys that match. It comes before their removal.
    func endClaims(matching query: KeyQuery) async throws
}

/// A backend that can move a sliding deadline without the value being read and written.
package protocol RenewingBackend<Key, Value>: StorageBackend {
    /// Starts the entry's lifetime anew from now. If it `mayWait`, the store need not hear of that at once.
    func renew(_ key: Key, mayWait: Bool) async throws
}

/// A backend that can only be asked for so many keys at once.
package protocol SplittingBackend: StorageBackend {
    /// At 1, the keys of a batch are separate reads, which overlap.
    var batchLimit: Int { get }
}

/// A backend whose `write(batch:)` saves round trips, and so is called even without `.atomicBatches`.
package protocol PipeliningBackend: StorageBackend {}

/// A backend that can often write without suspending, which spares the two changes of thread that a gate costs.
package protocol ImmediateBackend: StorageBackend {
    /// Whether ``writeAtOnce(_:)`` is worth trying.
    var writesAtOnce: Bool { get }

    /// Writes unconditionally, on the caller's thread. Returns false, having changed nothing, if it would have to wait.
    ///
    /// The mutation comes boxed, since only the backend's own code can unbox it without looking up its types.
    func writeAtOnce(_ mutation: AnyMutation) throws -> Bool
}
