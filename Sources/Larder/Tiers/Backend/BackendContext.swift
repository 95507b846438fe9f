import Foundation
import Synchronization

/// A backend's link to Larder: it tells the backend the time, and takes its news.
///
/// It also holds the tier's observers and its work in progress, so all stacks over one backend share them.
public final class BackendContext<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    package let tier: TierState
    package var info: LayerInfo { tier.info }

    private let isWatchLost = Locked(false)

    /// Creates a context.
    ///
    /// - Parameters:
    ///   - name: How the tier appears in errors, statistics and descriptions. It must hold no secret.
    ///   - capabilities: What the backend implements.
    ///   - isOrigin: Pass true for a source of truth, such as a server. It is then never filled or evicted from.
    public convenience init(name: String, capabilities: StorageCapabilities = [], isOrigin: Bool = false) {
        self.init(info: LayerInfo(name, capabilities: capabilities, dropsCopiesLate: true, reachesOrigin: isOrigin))
    }

    package convenience init(name: String, capabilities: StorageCapabilities, pace: Pace) {
        self.init(info: LayerInfo(name, capabilities: capabilities, pace: pace, dropsCopiesLate: true))
    }

    package init(info: LayerInfo) { tier = TierState(info) }

    /// For a backend that shows another's entries as values of its own type.
    init(sharing tier: TierState) { self.tier = tier }

    /// The tier's name.
    public var name: String { info.name }

    /// The time on the stack's clock.
    public var now: Date { info.now }

    /// Says that another process changed the key or, for nil, may have changed any key.
    ///
    /// Copies in front are dropped and observers are told. Do not call it under a lock.
    public func reportChange(ofKey key: Key?) {
        let key = key.map(AnyKey.init)
        tier.reportedChanges.add(1, ordering: .sequentiallyConsistent)
        tier.detectors.supersede(key)
        tier.events.publish(Event(key: key, cause: .change(.invalidated)))
    }

    /// Says whether changes by other processes can be heard. While they cannot, the tiers in front are not used.
    ///
    /// A backend starts out as watching. Do not call it under a lock.
    public func reportWatching(_ isWatching: Bool) {
        let delivery = isWatchLost.withLock { isLost -> Broadcaster<AnyKey, AnyValue>.Delivery? in
            guard isLost == isWatching else { return nil }
            isLost = !isWatching
            return tier.events.enqueue(Event(key: nil, cause: isWatching ? .watchRestored : .watchLost))
        }
        delivery?.finish()
    }

    /// Counts entries that the backend dropped by itself.
    public func reportEvictions(_ count: Int) {
        info.evictions.add(count, ordering: .relaxed)
    }

    /// Passes on a failure that no caller will see, such as that of a sweep. Do not call it under a lock.
    public func reportFailure(_ error: any Error) {
        info.report(failure(error, "background work"))
    }

    /// Counts an error, and gives it the tier's name.
    package func failure(_ error: any Error, _ action: String, key: Key? = nil) -> any Error {
        tier.failure(error, action, key: key)
    }
}
