import Foundation
import Synchronization

/// Whether a layer's work on one key can suspend.
package enum Pace: Sendable {
    /// No read or fill does, and there is nothing to claim: it is memory.
    case instant
    /// A read does not, unless its request allows that: see ``Request/mayWait``.
    case local
    case waiting
}

/// The part of a layer that does not depend on its types: its name, its place in the tree, its clock and its counters.
package final class LayerInfo: Sendable {
    /// What a layer says of itself as it is made, before any other is put over it.
    package struct Traits: Sendable {
        /// The most keys that this tier answers in one call.
        var batchLimit = Int.max
        /// Whether a load into this tier waits for another node's load of the same key.
        package var leasesLoads = false
        /// Whether this tier's claims take part in a ``SharedMiss``.
        package var sharesMisses = false
        /// Whether this layer keeps what is loaded for it while one of its tiers is away.
        var survivesOutages = false
        /// For a tier that ranks a fill by when its load began: notes that moment in a detector.
        package var stampLoad: (@Sendable (ChangeDetector) -> Void)?
    }

    private struct State {
        var traits = Traits()
        var clock: (any StorageClock)?
        var clockListeners: [@Sendable () -> Void] = []
    }

    package let name: String
    /// Front first. A layer without children is a tier.
    package let children: [LayerInfo]
    package let capabilities: StorageCapabilities
    /// The shortest lifetime of the `expiring` layers here and beneath.
    package let lifetime: Lifetime?
    /// The stale reads chosen here and along the front.
    package let staleness: Staleness
    /// Only a combinator that adds no wait and no claim has its base's.
    package let pace: Pace
    /// For an origin that has a say in which of its copies a stack may use.
    let reviewer: (any CopyReviewer)?
    /// Whether a shortcut could still find a copy at the very front after `dropAtOnce`.
    package let dropsCopiesLate: Bool
    /// Whether a read may give a value even after a removal, from a default or from behind an overlay.
    package let masksRemovals: Bool
    /// Whether a read can get to something that fills never touch: an origin, or the back of a `backed` stack.
    package let reachesOrigin: Bool
    /// Whether a fill misses a tier that this layer writes to, because that is an origin.
    let ignoresFills: Bool
    /// The deepest tiers that a fill gets to, which count its load. Nil for such a tier itself.
    private let deepestFilled: [LayerInfo]?

    package let background = BackgroundWork()

    package let hits = Atomic(0)
    package let misses = Atomic(0)
    package let loads = Atomic(0)
    package let evictions = Atomic(0)
    package let meter = TierMeter()

    /// Hits that a tier counts by itself, so that threads do not contend for one counter.
    private let ownHits: @Sendable () -> Int
    private let failureHandlers = Registry<@Sendable (any Error) -> Void>()
    private let hasReportedLostCopy = Atomic(false)
    private let hasClock = Atomic(false)
    private let state = Locked(State())

    /// A combinator has its first child's capabilities, unless others are given.
    package init(
        _ name: String, over children: [LayerInfo] = [], capabilities: StorageCapabilities? = nil,
        lifetime: Lifetime? = nil, staleness: Staleness = Staleness(), pace: Pace = .waiting,
        dropsCopiesLate: Bool = false, masksRemovals: Bool = false, reachesOrigin: Bool = false,
        filledTiers: [LayerInfo]? = nil, ignoresFills: Bool = false, reviewer: (any CopyReviewer)? = nil,
        ownHits: @escaping @Sendable () -> Int = { 0 }
    ) {
        self.name = name
        self.children = children
        self.capabilities = capabilities ?? children.first?.capabilities ?? []
        self.lifetime = children.map(\.lifetime).reduce(lifetime, Lifetime.shorter)
        self.staleness = staleness.union(children.first?.staleness ?? Staleness())
        self.dropsCopiesLate = children.first?.dropsCopiesLate ?? dropsCopiesLate
        self.masksRemovals = masksRemovals || children.contains(where: \.masksRemovals)
        self.reachesOrigin = reachesOrigin || children.contains(where: \.reachesOrigin)
        deepestFilled = filledTiers ?? children.first?.filledTiers ?? (reachesOrigin ? [] : nil)
        self.ignoresFills = ignoresFills || children.first?.ignoresFills ?? reachesOrigin
        self.pace = pace
        self.reviewer = reviewer
        self.ownHits = ownHits
    }

    // MARK: The tree

    /// This layer and all beneath it, front first, each once.
    package var subtree: [LayerInfo] {
        var seen: Set<ObjectIdentifier> = []
        return ([self] + children.flatMap(\.subtree)).filter { seen.insert(ObjectIdentifier($0)).inserted }
    }

    package var tiers: [LayerInfo] { subtree.filter(\.children.isEmpty) }

    /// The tier that a read gets to first.
    package var frontTier: LayerInfo { children.first?.frontTier ?? self }

    var filledTiers: [LayerInfo] { deepestFilled ?? [self] }

    package var traits: Traits {
        get { state.withLock { $0.traits } }
        set { state.withLock { $0.traits = newValue } }
    }

    var readsBatches: Bool { traits.batchLimit > 1 }

    /// Whether a load into this layer waits for other nodes, in any of its tiers.
    var leasesLoads: Bool { children.isEmpty ? traits.leasesLoads : children.contains { $0.leasesLoads } }

    func countLoads(_ count: Int) {
        guard let deepestFilled else {
            _ = loads.add(count, ordering: .relaxed)
            return
        }
        for tier in deepestFilled { tier.loads.add(count, ordering: .relaxed) }
    }

    /// The name of the tier that is reached through a single chain of combinators, or else of the fork.
    package var tierName: String { children.count == 1 ? children[0].tierName : name }

    package var tree: [String] {
        [name]
            + children.enumerated().flatMap { index, child in
                let (branch, trunk) = index == children.count - 1 ? ("└─ ", "   ") : ("├─ ", "│  ")
                return child.tree.enumerated().map { ($0 == 0 ? branch : trunk) + $1 }
            }
    }

    package var statistics: [TierStatistics] {
        tiers.map { tier in
            TierStatistics(
                name: tier.name, hits: tier.hits.load(ordering: .relaxed) + tier.ownHits(),
                misses: tier.misses.load(ordering: .relaxed), loads: tier.loads.load(ordering: .relaxed),
                evictions: tier.evictions.load(ordering: .relaxed), errors: tier.meter.failures.total)
        }
    }

    /// Throws `.unsupported`, naming the layer that is to blame, unless this one has the capability.
    package func require(_ capability: StorageCapabilities) throws {
        guard !capabilities.contains(capability) else { return }
        for child in children { try child.require(capability) }
        let need = capability == .metadata ? "deadlines" : capability.description
        throw StorageError(
            .unsupported, layer: name,
            message: "this layer does not support \(need). Use one that does, or check `capabilities` first.")
    }

    // MARK: Time

    /// A combinator that was given no clock follows its front.
    package var clock: any StorageClock {
        state.withLock { $0.clock } ?? children.first?.clock ?? SystemClock()
    }

    package var now: Date {
        hasClock.load(ordering: .acquiring) ? clock.now : children.first?.now ?? SystemClock().now
    }

    /// Gives this layer and all beneath it the clock.
    package func use(_ clock: any StorageClock) {
        let layers = subtree
        for layer in layers {
            layer.state.withLock { $0.clock = clock }
            layer.hasClock.store(true, ordering: .releasing)
        }
        // A listener may ask a layer beneath for the time.
        for listener in layers.flatMap({ $0.state.withLock { $0.clockListeners } }) { listener() }
    }

    /// For a layer that has timers to set again. The listener lives as long as the layer, so capture it weakly.
    package func onClockChange(_ listener: @escaping @Sendable () -> Void) {
        state.withLock { $0.clockListeners.append(listener) }
    }

    // MARK: Failures that fail no call

    package func addFailureHandler(_ handler: @escaping @Sendable (any Error) -> Void) -> Registration {
        failureHandlers.add(handler)
    }

    /// Calls users' handlers, so never call it under a lock.
    package func report(_ error: any Error) {
        guard !(error is CancellationError) else { return }
        for handler in failureHandlers.elements { handler(error) }
    }

    /// Says, once, that this tier turns down copies for want of a place for their deadlines.
    func reportLostCopy() {
        guard !failureHandlers.elements.isEmpty, !hasReportedLostCopy.exchange(true, ordering: .relaxed) else { return }
        let message = """
            this tier cannot hold a deadline, so it keeps no copy of a value that has one, and each read goes past it. \
            Use a tier with the `.metadata` capability, such as memory, SQLite or a disk in the standard layout.
            """
        report(StorageError(.unsupported, layer: tierName, message: message))
    }

    /// Reports a failure of the whole stack. Every `onBackgroundFailure` above the front tier listens there.
    package func reportAtFront(_ error: any Error) { frontTier.report(error) }
}
