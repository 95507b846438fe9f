import Foundation
import Synchronization

/// A backend's link to Larder: it tells the backend the time, and takes its news.
///
/// It also holds the tier's observers and its work in progress, so all stacks over one backend share them.
public final class BackendContext<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    package let info: LayerInfo
    /// Whether the backend is the source of truth, which fills and evictions must not touch.
    package let isOrigin: Bool
    package let gates = KeyGates<Key>()
    package let reservations = Reservations<Key>()
    package let events = Broadcaster<Key, Value>()
    package let loads = SharedLoads<Key, Entry<Value>?>()

    /// How many changes by other processes have been heard of.
    let reportedChanges = Atomic(0)

    private let firstAdmittedEpoch = Atomic(0)
    private let isWatchLost = Locked(false)

    /// Creates a context.
    ///
    /// - Parameters:
    ///   - name: How the tier appears in errors, statistics and descriptions. It must hold no secret.
    ///   - capabilities: What the backend implements.
    ///   - isOrigin: Pass true for a source of truth, such as a server. It is then never filled or evicted from.
    public convenience init(name: String, capabilities: StorageCapabilities = [], isOrigin: Bool = false) {
        let info = LayerInfo(name, capabilities: capabilities, dropsCopiesLate: true, reachesOrigin: isOrigin)
        self.init(info: info, isOrigin: isOrigin)
    }

    package init(info: LayerInfo, isOrigin: Bool = false) {
        self.info = info
        self.isOrigin = isOrigin
    }

    /// The tier's name.
    public var name: String { info.name }

    /// The time on the stack's clock.
    public var now: Date { info.now }

    /// Says that another process changed the key or, for nil, may have changed any key.
    ///
    /// Copies in front are dropped and observers are told. Do not call it under a lock.
    public func reportChange(ofKey key: Key?) {
        reportedChanges.add(1, ordering: .sequentiallyConsistent)
        reservations.supersede(key)
        events.publish(Event(key: key, cause: .change(.invalidated)))
    }

    /// Says whether changes by other processes can be heard. While they cannot, the tiers in front are not used.
    ///
    /// A backend starts out as watching. Do not call it under a lock.
    public func reportWatching(_ isWatching: Bool) {
        let delivery = isWatchLost.withLock { isLost -> Broadcaster<Key, Value>.Delivery? in
            guard isLost == isWatching else { return nil }
            isLost = !isWatching
            return events.enqueue(Event(key: nil, cause: isWatching ? .watchRestored : .watchLost))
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

    /// Refuses the writes that have begun somewhere above and have yet to arrive. For a change of account.
    package func refuseEarlierWrites() {
        firstAdmittedEpoch.store(Epoch.advance(), ordering: .sequentiallyConsistent)
    }

    func admit(_ request: Request) throws {
        guard request.began < firstAdmittedEpoch.load(ordering: .sequentiallyConsistent) else { return }
        throw StorageError(
            .accessDenied, layer: name, message: "the write was dropped, because its account has logged out.")
    }

    /// Counts an error, and gives it the tier's name.
    package func failure(_ error: any Error, _ action: String, key: Key? = nil) -> any Error {
        if Task.isCancelled, !(error is StorageError), (error as NSError).isURLCancellation {
            return CancellationError()
        }
        if !(error is CancellationError) { info.errors.add(1, ordering: .relaxed) }
        return StorageError.naming(error, layer: name, action: action, key: key)
    }
}

extension NSError {
    /// URLSession reports a cancelled task this way, and many loaders let it through.
    fileprivate var isURLCancellation: Bool { domain == "NSURLErrorDomain" && code == -999 }
}
