import Foundation

/// What `rememberingMisses` asks of the loads beneath it, if one of its tiers can tell other processes of a miss.
package struct MissMemory: Sendable {
    let duration: Duration
    /// Called when a miss is taken from another process, with the time until which that process vouches for it.
    let didAdopt: @Sendable (Date) -> Void

    /// Comes before the claims, so that a tier answers them with the misses that it knows.
    func offer(_ misses: Batch<Miss>, _ request: Request) {
        for miss in misses { miss.sharedMiss = SharedMiss(duration: duration, isAdoptable: !request.bypassesCopies) }
    }

    /// Settles the keys that another process has found missing, so that they are not loaded.
    func adopt(_ misses: Batch<Miss>, in front: LayerInfo) {
        for miss in misses where miss.isOpen {
            guard let deadline = miss.sharedMiss?.knownUntil else { continue }
            miss.loaded(.success(nil), in: front)
            didAdopt(deadline)
        }
    }

    /// Tells other processes of the keys that a load did not find.
    func share(_ loaded: Batch<Miss>) async {
        let absent = loaded.only { $0.entry == nil && !$0.isSuperseded }
        _ = await absent.each(stopsAtFailure: false) { await $0.sharedMiss?.share() }
    }
}

/// What one load and the tiers that it claims tell each other about its key being absent.
package final class SharedMiss: Sendable {
    private struct State {
        var knownUntil: Date?
        var sharers: [@Sendable () async -> Void] = []
    }

    /// How long a miss counts.
    package let duration: Duration
    /// False for a refresh, which asks the origin whatever others have found.
    package let isAdoptable: Bool
    private let state = Locked(State())

    fileprivate init(duration: Duration, isAdoptable: Bool) {
        self.duration = duration
        self.isAdoptable = isAdoptable
    }

    /// For a tier's claim: another process has found the key missing, and that counts until `deadline`.
    package func noteKnown(until deadline: Date) { state.withLock { $0.knownUntil = deadline } }

    /// For a tier's claim: `share` is called if the load finds nothing, while the claim still stands.
    package func onMiss(_ share: @escaping @Sendable () async -> Void) { state.withLock { $0.sharers.append(share) } }

    fileprivate var knownUntil: Date? { state.withLock { $0.knownUntil } }

    fileprivate func share() async {
        for share in state.withLock({ exchange(&$0.sharers, with: []) }) { await share() }
    }
}
