import Larder

/// Runs a stack under concurrent callers and failing storages, and throws a ``SimulationFailure`` if it breaks a promise.
///
///     try await simulateStorage(keys: ["a", "b"], values: [1, 2, 3], seeds: 0..<500) { world in
///         MemoryStorage<String, Int>(countLimit: 1).combined(with: world.remote())
///     }
///
/// Each seed chooses the calls, the failures and the order in which the stack's tasks run, on a virtual clock. The
/// calls must be linearizable for each key, no update may be lost, every call must return, observers must end on the
/// latest value, and the idle stack must go quiet. Simulations can run in parallel with any other test.
///
/// - Important: The stack must wait only for the world. Work on the main actor, in a `Task` of your own or behind
///   `Task.sleep` is out of the simulation's sight, and a call that waits for it counts as stuck.
///
/// - Parameters:
///   - keys: One or more different keys. Two or three make calls meet most often.
///   - values: Two or more different values. With twenty, no two writes have the same, and the checks are sharpest.
///   - seeds: One run is made for each. A seed gives the same run in every process of one build.
///   - options: What the stack does not promise, and what the world does to it.
///   - makeStorage: Makes a fresh stack. It is called each time that a simulated process starts.
public func simulateStorage<Key, Value: Equatable>(
    keys: [Key], values: [Value], seeds: some Sequence<Int>,
    options: SimulationOptions<Key, Value> = SimulationOptions(),
    makeStorage: @escaping @Sendable (SimulationWorld<Key, Value>) async throws -> some StorageProtocol<Key, Value>
) async throws {
    try await simulateStorage(
        keys: keys, values: values, seeds: seeds, options: options, isEqual: { $0 == $1 }, makeStorage: makeStorage)
}

/// Simulates a stack whose values are not `Equatable`, such as the tuples of a zip.
public func simulateStorage<Key, Value>(
    keys: [Key], values: [Value], seeds: some Sequence<Int>,
    options: SimulationOptions<Key, Value> = SimulationOptions(),
    isEqual: @escaping @Sendable (Value, Value) -> Bool,
    makeStorage: @escaping @Sendable (SimulationWorld<Key, Value>) async throws -> some StorageProtocol<Key, Value>
) async throws {
    let subject = try SimulationSubject(keys: keys, values: values, options: options, isEqual: isEqual) {
        try await makeStorage($0).asStorage()
    }
    for seed in seeds {
        try Task.checkCancellation()
        try await subject.check(seed: seed)
    }
}
