import Foundation
import Larder
import LarderTesting
import Synchronization

extension GeneratedStack {
    /// A stack that holds the truth.
    mutating func keeper(depth: Int) -> Part {
        guard depth > 0 else { return keepingTier() }
        let base = keeper(depth: depth - 1)
        switch dice.below(16) {
        case 0...5: return cached(base, depth: min(depth - 1, 2))
        case 6...8: return guarded(base)
        case 9:
            return { base($0).pushing(to: $0.remote()) }
        case 10, 11:
            // A zip's update is atomic only among the users of that zip.
            guard setting != .twoProcesses else { return base }
            // A write that fails can leave the first half changed, and the pair with the tags or deadline of both.
            if setting != .reliable { options.waiving.insert(.retention) }
            let halves = (base, keepingTier())
            return paired(halves.0, halves.1, mayTear: options.waiving.contains(.retention))
        case 12: return backed(base, values: [:])
        case 13:
            options.waiving.insert(.retention)
            return expiring(base)
        default: return mapped(base)
        }
    }

    /// A stack that may forget, and so can only be a front.
    mutating func cache(depth: Int) -> Part {
        switch dice.below(depth > 0 ? 12 : 6) {
        case 0, 1:
            let limit = dice.below(3)
            return { _ in MemoryStorage(countLimit: limit).asStorage() }
        case 2: return { _ in MemoryStorage().asStorage() }
        case 3, 4: return { $0.cache() }
        case 5: return { $0.remote() }
        case 6: return cached(cache(depth: depth - 1), depth: depth - 1)
        case 7: return paired(cache(depth: depth - 1), cache(depth: depth - 1), mayTear: false)
        case 8: return expiring(cache(depth: depth - 1))
        case 9: return guarded(cache(depth: depth - 1))
        default: return mapped(cache(depth: depth - 1))
        }
    }

    mutating func cached(_ back: @escaping Part, depth: Int) -> Part {
        let front = cache(depth: depth)
        return { front($0).combined(with: back($0)) }
    }

    mutating func backed(_ front: @escaping Part, values: [String: Int]) -> Part {
        let (hasNestedLoads, isLimited, kind) = (hasNestedLoads, dice.chance(0.3), dice.below(3))
        return { world in
            let remote = world.origin(values, beforeRead: hasNestedLoads ? Self.readNextKey(in: world) : nil)
            let origin: ReadOnlyStorage<String, Int> =
                switch kind {
                case 0: remote
                case 1: ReadOnlyStorage { try await remote.retrieveIfPresent(forKey: $0) }
                default: .batched(upTo: 2) { try await remote.retrieve(forKeys: $0) }
                }
            return front(world).backed(by: isLimited ? origin.limitingConcurrentLoads(to: 1) : origin)
        }
    }

    mutating func guarded(_ base: @escaping Part) -> Part {
        switch dice.below(setting == .reliable ? 3 : 8) {
        case 0, 1:
            let limit = dice.pick([1, 1, 2])
            return { base($0).limitingConcurrentLoads(to: limit) }
        case 2: return { base($0).rememberingMisses(for: .milliseconds(500)) }
        case 3:
            options.waiving.insert(.singleWrites)
            return { base($0).retrying(attempts: 3, backoff: Backoff(initial: .milliseconds(20))) }
        case 4: return { base($0).breakingCircuit(afterFailures: 2, for: .milliseconds(200)) }
        default:
            // Even in a calm world, loaders that read each other add up to many calls.
            let limit = hasNestedLoads ? 900 : dice.pick([45, 400])
            return { base($0).timingOut(after: .milliseconds(limit)) }
        }
    }

    private mutating func keepingTier() -> Part {
        let hasNestedLoads = hasNestedLoads
        func remote(_ capabilities: StorageCapabilities? = nil, isOrigin: Bool = false) -> Part {
            { world in
                world.remote(
                    capabilities: capabilities, isOrigin: isOrigin,
                    beforeRead: hasNestedLoads ? Self.readNextKey(in: world) : nil)
            }
        }
        switch dice.below(8) {
        case 0 where !needsRemotes, 1 where !needsRemotes: return { _ in MemoryStorage().asStorage() }
        case 2 where setting != .twoProcesses, 3 where setting != .twoProcesses:
            options.waiving.insert(.deadlines)
            return remote([], isOrigin: dice.chance(0.5))
        case 4 where setting != .twoProcesses: return remote([.listing, .clearing, .metadata, .tags])
        case 5: return { $0.remote(keys: String.self, values: Data.self).mapJSONObject(Int.self) }
        default: return remote()
        }
    }

    private mutating func expiring(_ base: @escaping Part) -> Part {
        let (lifetime, slides, jitter) = (dice.pick([0, 700, 2_000]), dice.chance(0.3), dice.pick([0, 0.3]))
        return { world in
            let stack = base(world)
            guard stack.capabilities.contains(.metadata) else { return stack }
            return stack.expiring(after: .milliseconds(lifetime), sliding: slides, jitter: jitter)
        }
    }

    private mutating func mapped(_ base: @escaping Part) -> Part {
        switch dice.below(5) {
        case 0: { base($0).mapKeys { "one-way-\($0)" } }
        case 1: { base($0).mapKeys(to: String.self, { "_" + $0 }, inverse: { String($0.dropFirst()) }) }
        case 2: { base($0).mapValues(transformIn: { -$0 }, transformOut: { -$0 }) }
        case 3:
            { world in
                let stack = base(world)
                return stack.capabilities.contains(.tags) ? stack.tagging { key, _ in [key] } : stack
            }
        default: { base($0).namespaced("app") }
        }
    }

    /// Unless the pair may tear, halves from different writes read as a value that nobody writes.
    private func paired(_ first: @escaping Part, _ second: @escaping Part, mayTear: Bool) -> Part {
        {
            zip(first($0), second($0))
                .mapValues(transformIn: { mayTear || $0.0 == $0.1 ? $0.0 : 999 }, transformOut: { ($0, $0) })
        }
    }

    /// A loader for which "a" needs "b", and "b" needs "c". Every key mapping keeps a key's last letter.
    private static func readNextKey(in world: World) -> @Sendable (String) async throws -> Void {
        // Where nothing is kept, loaders that call each other multiply their reads beyond any patience.
        let reads = Atomic(0)
        return { key in
            guard let next = ["a": "b", "b": "c"][key.suffix(1)] else { return }
            guard reads.add(1, ordering: .relaxed).newValue <= 25 else { return }
            try await world.retrieve(forKey: next)
        }
    }
}
