import Foundation
import Larder

/// The tiers that wrap Foundation's, against the bare classes.
let foundationRows: [Row] = cacheGrowthRows + [defaultsGrowthRow]

private let cacheGrowthRows = growthRows(of: "nscache", entries: 100_000, writes: 3_000) {
    PlainCache()
} make: { limit in
    // The limit counts entries, so each has the size 1.
    (LarderTier(limit.map { NSCacheStorage<String, Data>(countLimit: $0) } ?? NSCacheStorage()), { 1 })
}

// Apple's systems cap a suite at a few megabytes, so it is measured at sizes that it can have.
private let defaultsGrowthRow = Row(
    "defaults.growth", "a read or an overwrite, the worse, at 10,000 entries against 1,000", target: .atMost(2)
) { harness in
    let tier = TwoSizes(smaller: 1_000) { _ in try DefaultsTier() }
    let plain = TwoSizes(smaller: 1_000) { _ in try PlainDefaults() }
    let read = try await harness.growth(
        of: tier.workloads { $0.reads(1_000) }, beyond: plain.workloads { $0.reads(1_000) })
    let write = try await harness.growth(
        of: tier.workloads { $0.overwrites(5) }, beyond: plain.workloads { $0.overwrites(5) })
    return read.value > write.value ? read : write
}

/// Unchecked: `NSCache` is safe to use from any thread.
private final class PlainCache: Contender, @unchecked Sendable {
    private let cache = NSCache<NSString, NSData>()

    func name(of key: String) -> String { key }

    func read(_ name: String) -> Int { cache.object(forKey: NSString(string: name))?.length ?? -1 }

    func set(_ value: Data, at name: String) { cache.setObject(NSData(data: value), forKey: NSString(string: name)) }

    func fill(_ names: ArraySlice<String>, with value: Data) {
        for name in names { set(value, at: name) }
    }

    func makeRoom(byRemoving name: String) { cache.removeObject(forKey: NSString(string: name)) }
}

/// Unchecked: `UserDefaults` is safe to use from any thread.
private final class PlainDefaults: Contender, @unchecked Sendable {
    let suiteName = "larder-bench-\(UUID())"
    private let defaults: UserDefaults

    init() throws {
        guard let defaults = UserDefaults(suiteName: suiteName) else { throw BenchmarkError("a suite was refused.") }
        self.defaults = defaults
    }

    deinit {
        defaults.removePersistentDomain(forName: suiteName)
        _ = defaults.synchronize()
    }

    func name(of key: String) -> String { key }

    func read(_ name: String) -> Int { defaults.data(forKey: name)?.count ?? -1 }

    func set(_ value: Data, at name: String) throws { try fill([name], with: value) }

    func fill(_ names: ArraySlice<String>, with value: Data) throws {
        for name in names { defaults.set(value, forKey: name) }
        try require(defaults.synchronize(), "the defaults can be saved")
    }

    func makeRoom(byRemoving name: String) { defaults.removeObject(forKey: name) }
}

/// It is filled from beneath, since the storage saves the whole suite for each key.
private struct DefaultsTier: Contender {
    private let suite: PlainDefaults
    private let tier: LarderTier

    init() throws {
        suite = try PlainDefaults()
        tier = LarderTier(UserDefaultsStorage(suiteName: suite.suiteName))
    }

    func name(of key: String) -> String { key }

    func read(_ name: String) async throws -> Int { try await tier.read(name) }

    func set(_ value: Data, at name: String) async throws { try await tier.set(value, at: name) }

    func fill(_ names: ArraySlice<String>, with value: Data) throws { try suite.fill(names, with: value) }

    func makeRoom(byRemoving name: String) {}
}
