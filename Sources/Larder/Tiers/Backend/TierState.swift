import Foundation
import Synchronization

/// A tier's observers and its work in progress, which all stacks over one backend share.
package final class TierState: Sendable {
    package let info: LayerInfo
    package let gates = KeyGates<AnyKey>()
    package let detectors = ChangeDetectors()
    package let events = Broadcaster<AnyKey, AnyValue>()
    package let loads = SharedLoads()
    let updates = UpdateGroups()
    /// How many changes by other processes have been heard of.
    package let reportedChanges = Atomic(0)

    private let firstAdmittedEpoch = Atomic(0)

    init(_ info: LayerInfo) { self.info = info }

    /// Whether the backend is the source of truth, which fills and evictions must not touch.
    var isOrigin: Bool { info.reachesOrigin }

    /// Refuses the writes that have begun somewhere above and have yet to arrive. For a change of account.
    package func refuseEarlierWrites() {
        firstAdmittedEpoch.store(Epoch.advance(), ordering: .sequentiallyConsistent)
    }

    func admit(_ request: Request) throws {
        guard request.began < firstAdmittedEpoch.load(ordering: .sequentiallyConsistent) else { return }
        throw StorageError(
            .accessDenied, layer: info.name, message: "the write was dropped, because its account has logged out.")
    }

    /// Counts an error, and gives it the tier's name.
    func failure(_ error: any Error, _ action: String, key: (any Sendable)? = nil) -> any Error {
        if Task.isCancelled, !(error is StorageError), (error as NSError).isURLCancellation {
            return CancellationError()
        }
        let failure = StorageError.naming(error, layer: info.name, action: action, key: key)
        info.meter.failures.add(failure)
        return failure
    }
}

extension NSError {
    /// URLSession reports a cancelled task this way, and many loaders let it through.
    fileprivate var isURLCancellation: Bool { domain == "NSURLErrorDomain" && code == -999 }
}
