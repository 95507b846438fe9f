import Foundation
import Larder
import LarderTesting
import TestSupport

/// Builds a stack of tiers and combinators from a seed, and knows what the laws should expect of it.
struct RandomStack {
    typealias Stack = Storage<String, Int>

    private(set) var options: StorageLawOptions<String, Int>

    private var generator: SeededGenerator
    private let folder: TemporaryFolder

    init(seed: UInt64, in folder: TemporaryFolder) {
        options = StorageLawOptions(seed: seed)
        generator = SeededGenerator(seed: seed)
        self.folder = folder
    }

    /// The same seed gives the same stack, over new tiers.
    mutating func build() -> Stack {
        var stack = keeper(depth: 3)
        if pick(4) == 0, stack.capabilities.contains(.metadata), !options.skipping.contains(.expiry) {
            options.lifetime = .seconds(15)
            stack = stack.expiring(after: .seconds(15))
        }
        if pick(4) == 0 {
            options.backValues = ["a": 7, "c": 1]
            stack = stack.backed(by: ScriptedStorage(options.backValues, isOrigin: true))
        }
        if pick(4) == 0 {
            options.defaultValue = 0
            stack = stack.defaulting(to: 0)
            if options.backValues.isEmpty, pick(2) == 0 { stack = cached(stack, depth: 1) }
        }
        return stack
    }

    private mutating func pick(_ count: UInt64) -> UInt64 { generator.next() % count }

    /// A stack that keeps all that it is given.
    private mutating func keeper(depth: Int) -> Stack {
        guard depth > 0 else { return tier() }
        let base = keeper(depth: depth - 1)
        switch pick(8) {
        case 0, 1, 2: return cached(base, depth: depth - 1)
        case 3: return base.pushing(to: tier())
        case 4: return paired(base, tier())
        case 5: return base.backed(by: ReadOnlyStorage { _ in nil })
        default: return mapped(base)
        }
    }

    private mutating func cached(_ back: Stack, depth: Int) -> Stack {
        let front = cache(depth: depth)
        // The storage caches a back that holds no deadlines, so a deadline only ends the copy.
        if front.capabilities.contains(.metadata), !back.capabilities.contains(.metadata) {
            options.skipping.insert(.expiry)
        }
        return front.combined(with: back)
    }

    /// A stack that may forget, and so can only be a front.
    private mutating func cache(depth: Int) -> Stack {
        switch pick(depth > 0 ? 8 : 4) {
        case 0, 1: return MemoryStorage(countLimit: 1 + Int(pick(3))).asStorage()
        case 2:
            // The storage has a front with a short fixed lifetime, whose hits do not reach the back.
            options.skipping.insert(.slidingExpiry)
            return MemoryStorage().expiring(after: .seconds(5))
        case 3: return tier()
        case 4: return cache(depth: depth - 1).combined(with: cache(depth: depth - 1))
        case 5: return paired(cache(depth: depth - 1), cache(depth: depth - 1))
        default: return mapped(cache(depth: depth - 1))
        }
    }

    private mutating func tier() -> Stack {
        switch pick(12) {
        case 0: disk().mapJSONObject(Int.self)
        case 1: MemoryStorage<String, Data>().compressed().mapJSONObject(Int.self)
        case 2: ScriptedStorage(name: "plain", capabilities: []).asStorage()
        case 3, 4:
            ScriptedStorage(
                name: "shared",
                capabilities: [.listing, .clearing, .metadata, .tags, .atomicBatches, .sharedUpdates, .persistence]
            ).asStorage()
        default: MemoryStorage().asStorage()
        }
    }

    private func disk() -> DiskStorage { DiskStorage(directory: folder[UUID().uuidString]) }

    private mutating func mapped(_ base: Stack) -> Stack {
        switch pick(5) {
        case 0: base.mapKeys { "one-way-\($0)" }
        case 1: base.mapKeys(to: String.self, { String($0.reversed()) }, inverse: { String($0.reversed()) })
        case 2: base.mapValues(transformIn: { -$0 }, transformOut: { -$0 })
        default: base.namespaced("app")
        }
    }

    /// Halves from different writes read as a value that is never stored.
    private func paired(_ first: Stack, _ second: Stack) -> Stack {
        zip(first, second).mapValues(transformIn: { $0.0 == $0.1 ? $0.0 : -1 }, transformOut: { ($0, $0) })
    }
}
