import Larder

/// What one simulated process can reach: storages that stall, fail and come back as the seed decides.
///
/// Each start of a process gets a world of its own. Ask for the remotes in the same order each time, since that is how
/// the processes find the same ones.
public final class SimulationWorld<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private struct State {
        var stacks: [Storage<Key, Value>] = []
        var remoteCount = 0
        var cacheCount = 0
    }

    let process: SimulatedProcess

    private let state = Locked(State())

    init(_ process: SimulatedProcess) { self.process = process }

    /// Returns a storage outside the process, such as a disk or a server. All processes share it, and it outlives them.
    ///
    /// - Parameters:
    ///   - capabilities: What it can do. By default that is everything.
    ///   - isOrigin: Whether it is a source of truth, which is never filled or evicted from.
    ///   - beforeRead: Runs as part of each read, as a loader would. It may call ``retrieve(forKey:)``.
    public func remote(
        capabilities: StorageCapabilities? = nil, isOrigin: Bool = false,
        beforeRead: (@Sendable (Key) async throws -> Void)? = nil
    ) -> Storage<Key, Value> {
        connect(capabilities ?? .ofRemote, isOrigin: isOrigin, beforeRead: beforeRead)
    }

    /// Returns a remote for other types than the stack's, such as the bytes beneath a codec.
    public func remote<OtherKey, OtherValue>(
        keys: OtherKey.Type, values: OtherValue.Type, capabilities: StorageCapabilities? = nil
    ) -> Storage<OtherKey, OtherValue> {
        connect(capabilities ?? .ofRemote)
    }

    /// Returns a remote that holds `values`, and can only be read. Give the same values as `backValues`.
    public func origin(
        _ values: [Key: Value], beforeRead: (@Sendable (Key) async throws -> Void)? = nil
    ) -> ReadOnlyStorage<Key, Value> {
        connect([], isOrigin: true, holding: values, beforeRead: beforeRead).asReadOnlyStorage()
    }

    /// Returns a tier that stalls and fails as a remote does, but belongs to this process and ends with it.
    public func cache() -> Storage<Key, Value> {
        let number = state.withLock { $0.cacheCount.increment() }
        let store = SimulatedStore<Key, Value>(name: "cache \(number)")
        return Storage(backend: SimulatedBackend(store, in: process, capabilities: .ofCache))
    }

    /// Has callers use `stack` too, beside the one that the simulation's closure returns.
    public func add(_ stack: some StorageProtocol<Key, Value>) {
        state.withLock { [stack = stack.asStorage()] in $0.stacks.append(stack) }
    }

    /// Reads through the stack that the simulation's closure returned. It is for a loader that needs another key.
    @discardableResult
    public func retrieve(forKey key: Key) async throws -> Value? {
        process.noteDetail("a loader", "reads \(shown(key))")
        guard let stack = stacks.first else { throw process.endedError }
        return try await stack.retrieveIfPresent(forKey: key)
    }

    /// Fails the run, for a promise of your own. An outbox's handler can say that it should never have been called.
    public func fail(_ problem: String) {
        guard process.isAlive else { return }
        process.note("the stack", "fails: \(problem)")
        process.surroundings.journal.report(Violation(.reported, problem))
    }

    /// The stacks that callers use. There are none unless the process has started and is alive.
    var stacks: [Storage<Key, Value>] { process.hasStarted ? state.withLock { $0.stacks } : [] }

    func start(with stack: Storage<Key, Value>) {
        guard process.isAlive else { return }
        state.withLock { $0.stacks.insert(stack, at: 0) }
        process.didStart()
    }

    /// Letting go of the stacks also breaks the cycles through their closures, which hold this world.
    func kill() {
        process.kill()
        _ = state.withLock { exchange(&$0.stacks, with: []) }
    }

    private func connect<OtherKey, OtherValue>(
        _ capabilities: StorageCapabilities, isOrigin: Bool = false, holding values: [OtherKey: OtherValue] = [:],
        beforeRead: (@Sendable (OtherKey) async throws -> Void)? = nil
    ) -> Storage<OtherKey, OtherValue> {
        let name = "remote \(state.withLock { $0.remoteCount.increment() })"
        let store = process.surroundings.store(named: name) { SimulatedStore(name: name, values: values) }
        return Storage(
            backend: SimulatedBackend(
                store, in: process, capabilities: capabilities, isOrigin: isOrigin, beforeRead: beforeRead))
    }
}

extension StorageCapabilities {
    fileprivate static let ofCache: Self = [.listing, .clearing, .metadata, .tags]
    fileprivate static let ofRemote = ofCache.union([.atomicBatches, .sharedUpdates, .watching, .persistence])
}

extension Int {
    /// Adds one, and returns the result.
    mutating func increment() -> Int {
        self += 1
        return self
    }
}
