import Larder

/// All that the runs of one simulation have in common.
package struct SimulationSubject<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    package typealias Maker = @Sendable (SimulationWorld<Key, Value>) async throws -> Storage<Key, Value>

    /// The values that callers write, followed by those that only show where nothing is stored.
    let samples: LawSamples<Key, Value>
    let options: SimulationOptions<Key, Value>
    let makeStorage: Maker

    private let writtenCount: Int

    package init(
        keys: [Key], values: [Value], options: SimulationOptions<Key, Value>,
        isEqual: @escaping @Sendable (Value, Value) -> Bool, makeStorage: @escaping Maker
    ) throws {
        var known: [Value] = []
        func learn(_ values: [Value]) {
            for value in values where !known.contains(where: { isEqual($0, value) }) { known.append(value) }
        }
        learn(values)
        writtenCount = known.count
        guard !keys.isEmpty, Set(keys).count == keys.count, writtenCount >= 2, options.processes >= 1 else {
            throw StorageError(
                .invalidArgument, layer: "simulateStorage",
                message: "a simulation needs a process, two different values, and one or more keys that all differ.")
        }
        learn(keys.compactMap(options.valueWhenMissing))
        samples = try LawSamples(keys: keys, values: known, isEqual: isEqual)
        self.options = options
        self.makeStorage = makeStorage
    }

    /// The number by which the checks know a value. One that nobody wrote has a number that no write has.
    func number(of value: Value) -> Int { samples.index(of: value) ?? -1 }

    /// Throws the seed's ``SimulationFailure``, if it has one.
    package func check(seed: Int) async throws {
        // A run keeps its thread until it ends, so it must not take one of Swift's.
        try await ThreadPool.blocking.run {
            let script = script(for: seed)
            guard let found = try Trial(self, script).run() else { return }
            let shortest = try script.shrinking(found) { try Trial(self, $0).run() }
            throw SimulationFailure(
                seed: seed, problem: shortest.violation.text, stack: shortest.stack, history: shortest.history())
        }
    }

    /// The history of the seed's run, whether it fails or not.
    package func history(ofSeed seed: Int) async throws -> [String] {
        try await ThreadPool.blocking.run {
            let trial = Trial(self, script(for: seed))
            _ = try trial.run()
            return trial.history()
        }
    }

    private func script(for seed: Int) -> Script {
        Script(seed: seed, keyCount: samples.keys.count, valueCount: writtenCount, hazards: options.hazards)
    }
}
