import Foundation
import Larder
import LarderSQLite
import Synchronization

/// A memory over a tier of JSON, against the bare tier with a coder and a dictionary beside it.
let tieredRows: [Row] =
    rows("disk") { DiskStorage(directory: try Scratch.makeFolder(), sizeLimit: $0 ? 1 << 30 : nil).asStorage() }
    + rows("sqlite", makeDatabase) + [
        Row("stack.sqlite.set.new", "a set of a new key, which also files its deadline in an index") {
            let scenario = try await TieredScenario(makeDatabase)
            return try await $0.timeRatio(
                of: scenario.workload(scenario.insert), to: scenario.workload(scenario.insertByHand))
        }
    ]

typealias MakeTier = @Sendable (_ isInStack: Bool) throws -> Storage<String, Data>

@Sendable private func makeDatabase(isInStack _: Bool) throws -> Storage<String, Data> {
    try SQLiteStorage(url: Scratch.makeFolder().appending(path: "db")).asStorage()
}

private func rows(_ tier: String, _ make: @escaping MakeTier) -> [Row] {
    [
        Row("stack.\(tier).set", "a set through memory and the tier, with expiry", target: .atMost(1.4)) {
            let scenario = try await TieredScenario(make)
            return try await $0.timeRatio(
                of: scenario.workload(scenario.set), to: scenario.workload(scenario.setByHand))
        },
        Row("stack.\(tier).promotion", "a read that memory lacks and the tier has", target: .atMost(1.4)) {
            let scenario = try await TieredScenario(make)
            return try await $0.timeRatio(
                of: scenario.workload(scenario.promote), to: scenario.workload(scenario.promoteByHand))
        },
        Row("stack.\(tier).batch", "the same for 3,000 keys in one call", target: .atMost(1.4)) {
            let scenario = try await TieredScenario(make)
            return try await $0.timeRatio(
                of: scenario.workload(scenario.promoteBatch), to: scenario.workload(scenario.promoteBatchByHand))
        },
    ]
}

final class TieredScenario: Sendable {
    private struct Recipe: Codable, Equatable {
        var title = "Borscht"
        var minutes = 90
        var steps = (1...20).map { "step number \($0)" }
    }

    private let keys = makeKeys(3_000)
    private let rounds = Atomic(0)
    private let recipe = Recipe()
    private let memory = MemoryStorage<String, Recipe>(countLimit: 5_000)
    private let stack: Storage<String, Recipe>
    private let bare: Storage<String, Data>
    private let table = Mutex<[String: Recipe]>([:])
    private let (encoder, decoder) = (JSONEncoder(), JSONDecoder())

    init(_ make: MakeTier) async throws {
        stack = memory.combined(with: try make(true).mapJSONObject(Recipe.self)).expiring(after: .seconds(3_600))
        bare = try make(false)
        try await set()
        try await setByHand()
    }

    func workload(_ run: @escaping @Sendable () async throws -> Void) -> Workload {
        Workload(operations: keys.count, run: run)
    }

    func set() async throws { try await set(keys) }

    func setByHand() async throws { try await setByHand(keys) }

    func insert() async throws { try await set(newKeys()) }

    func insertByHand() async throws { try await setByHand(newKeys()) }

    private func newKeys() -> [String] {
        let round = rounds.add(1, ordering: .relaxed).newValue
        return keys.map { "\(round)/\($0)" }
    }

    private func set(_ keys: [String]) async throws {
        for key in keys { try await stack.set(recipe, forKey: key) }
    }

    private func setByHand(_ keys: [String]) async throws {
        for key in keys {
            try await bare.set(encoder.encode(recipe), forKey: key)
            table.withLock { $0[key] = recipe }
        }
    }

    func promote() async throws {
        try await memory.removeAll()
        for key in keys { _ = try await stack.retrieve(forKey: key) }
        try require(memory.count == keys.count, "every value is promoted")
    }

    func promoteByHand() async throws {
        table.withLock { $0 = [:] }
        for key in keys { try keep(await bare.retrieve(forKey: key), forKey: key) }
    }

    func promoteBatch() async throws {
        try await memory.removeAll()
        let found = try await stack.retrieve(forKeys: keys)
        try require(found.count == keys.count && memory.count == keys.count, "every value is promoted")
    }

    func promoteBatchByHand() async throws {
        table.withLock { $0 = [:] }
        for (key, data) in try await bare.retrieve(forKeys: keys) { try keep(data, forKey: key) }
    }

    private func keep(_ data: Data, forKey key: String) throws {
        let decoded = try decoder.decode(Recipe.self, from: data)
        table.withLock { $0[key] = decoded }
    }
}
