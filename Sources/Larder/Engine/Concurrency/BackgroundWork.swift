/// The work that a layer does after the call that caused it has returned, kept track of so that it can be waited for.
package final class BackgroundWork: Sendable {
    package typealias Flush = @Sendable () async throws -> Void

    private let running = Awaitable(IDTable<Void>())
    private let flush = Locked<Flush?>(nil)

    /// Starts `job` on the ``Worker``. It must come to an end by itself.
    package func run(_ job: @escaping @Sendable () async -> Void) {
        let id = running.change { $0.add(()) }
        Worker.detach { [running] in
            await job()
            running.change { _ = $0.remove(id) }
        }
    }

    /// For a layer that puts work off: `flush` does that work now. It must hold the layer weakly.
    package func onFlush(_ flush: @escaping Flush) { self.flush.withLock { $0 = flush } }

    /// Waits for the jobs that have been started so far, and returns whether there were any.
    @discardableResult
    package func finish() async throws -> Bool {
        let started = running.current.elements.keys
        try await running.wait { now in !started.contains { now.elements[$0] != nil } }
        return !started.isEmpty
    }

    fileprivate func flushAndFinish() async throws -> Bool {
        try await flush.withLock { $0 }?()
        return try await finish()
    }
}

extension LayerInfo {
    /// How long a cancelled caller stays for its leases. A server that is slower than this gets them back later.
    private static let leaseReturnTime = Duration.seconds(1)

    /// Waits for the background work of this layer and all beneath it, and for what that starts in other layers.
    func finishBackgroundWork() async throws {
        // Work passes from layer to layer, so there is a round for each. More would be chasing new calls.
        for _ in subtree {
            var wasBusy = false
            for layer in subtree where try await layer.background.flushAndFinish() { wasBusy = true }
            guard wasBusy else { return }
        }
    }

    /// For a cancelled caller, whose process may be about to end: waits until the leases of its load are given back.
    func awaitReturnOfLeases() async {
        for tier in tiers where tier.traits.leasesLoads {
            _ = try? await Worker.uninterrupted {
                try await Promise<Void>().race(
                    { try await tier.background.finish() },
                    { try await SystemClock().sleep(until: SystemClock().now.adding(Self.leaseReturnTime)) })
            }
        }
    }
}
