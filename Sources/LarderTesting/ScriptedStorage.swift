import Larder

/// A storage for tests, whose next calls can be answered, failed or paused, and which records every call.
///
///     let back = ScriptedStorage<String, Int>(["a": 1])
///     let cache = MemoryStorage<String, Int>().combined(with: back)
///     let pause = back.pauseNextRead(.afterEffect)
///     async let slow = cache.retrieve(forKey: "a")
///     try await pause.waitUntilReached()
///     try await cache.set(2, forKey: "a")
///     pause.release()
///
/// Reads, writes and listings each have a queue, and a call takes one instruction from its queue. With none left, the
/// storage acts as a dictionary. Removing and clearing are writes; `update` is a read and then a write. Scripting is
/// synchronous, so with `makeSyncStorage()` a test needs no `async` at all.
public struct ScriptedStorage<Key: Hashable & Sendable, Value: Sendable>: StorageWrapper {
    private let backend: ScriptedBackend<Key, Value>
    private let storage: Storage<Key, Value>

    /// Creates a storage.
    ///
    /// - Parameters:
    ///   - contents: What it holds at first.
    ///   - name: How it appears in errors, statistics and descriptions.
    ///   - capabilities: What it declares. With `.atomicBatches`, a batch takes one instruction and not one a key.
    ///   - isOrigin: Whether it stands for a source of truth, which is never filled or evicted from.
    public init(
        _ contents: [Key: Value] = [:], name: String = "scripted",
        capabilities: StorageCapabilities = [.listing, .clearing, .metadata, .tags], isOrigin: Bool = false
    ) {
        backend = ScriptedBackend(context: BackendContext(name: name, capabilities: capabilities, isOrigin: isOrigin))
        storage = Storage(backend: backend)
        self.contents = contents
    }

    /// This storage with its type erased.
    public func asStorage() -> Storage<Key, Value> { storage }

    /// The unexpired values. Reading and changing them is not a call, and no observer is told.
    ///
    /// Assigning stores every value anew, without deadline or tags.
    public var contents: [Key: Value] {
        get { backend.liveEntries.mapValues(\.value) }
        nonmutating set { backend.replaceContents(with: newValue) }
    }

    /// The link through which a test can report a change by another process, or a lost watch.
    public var context: BackendContext<Key, Value> { backend.context }

    // MARK: Calls

    /// The calls that have reached this storage, in order of arrival, including those that failed or are paused.
    public var calls: [ScriptedCall<Key, Value>] { backend.script.withLock { $0.calls } }

    /// Returns ``calls``, and forgets them.
    @discardableResult
    public func takeCalls() -> [ScriptedCall<Key, Value>] { backend.script.withLock { exchange(&$0.calls, with: []) } }

    /// How many instructions no call has taken yet.
    public var unusedInstructionCount: Int {
        backend.script.withLock { $0.queues.values.reduce(0) { $0 + $1.count } }
    }

    // MARK: Instructions

    /// Has a read answer with `value`, or with a miss for nil, whatever is stored. It first waits at `pause`, if given.
    public func replyToNextRead(with value: Value?, after pause: Pause? = nil) {
        backend.enqueue(.init(pause: pause, reply: .some(value)), for: .read)
    }

    /// Has a read throw. It first waits at `pause`, if given.
    ///
    /// As with any backend, an error that is not a `StorageError` reaches the caller inside an `.unavailable` one.
    public func failNextRead(with error: any Error, after pause: Pause? = nil) {
        backend.enqueue(.init(pause: pause, error: error), for: .read)
    }

    /// Holds a read before or after it looks at the contents, until the returned pause is released.
    public func pauseNextRead(_ moment: ScriptedMoment = .beforeEffect) -> Pause {
        let pause = Pause()
        backend.enqueue(.init(moment: moment, pause: pause), for: .read)
        return pause
    }

    /// Has a write throw, before or after it lands. It first waits there at `pause`, if given.
    public func failNextWrite(
        with error: any Error, _ moment: ScriptedMoment = .beforeEffect, after pause: Pause? = nil
    ) {
        backend.enqueue(.init(moment: moment, pause: pause, error: error), for: .write)
    }

    /// Holds a write before or after it lands, until the returned pause is released.
    public func pauseNextWrite(_ moment: ScriptedMoment = .beforeEffect) -> Pause {
        let pause = Pause()
        backend.enqueue(.init(moment: moment, pause: pause), for: .write)
        return pause
    }

    /// Lets a read go through untouched, so that the next instruction applies to the one after it.
    public func passNextRead() { backend.enqueue(.init(), for: .read) }

    /// Lets a write go through untouched, so that the next instruction applies to the one after it.
    public func passNextWrite() { backend.enqueue(.init(), for: .write) }

    /// Has a listing throw.
    public func failNextListing(with error: any Error) { backend.enqueue(.init(error: error), for: .listing) }
}

/// When a ``ScriptedStorage`` pauses or fails a call.
public struct ScriptedMoment: Hashable, Sendable, CustomStringConvertible {
    /// The moment's name.
    public let description: String

    /// Before a read has looked, or a write has landed.
    public static let beforeEffect: Self = Self(description: "beforeEffect")
    /// After that, and before the caller hears of it.
    public static let afterEffect: Self = Self(description: "afterEffect")
}
