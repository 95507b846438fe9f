extension ReadOnlyStorageProtocol {
    /// Reads `keys` in the background, in order, so that the tiers in front have them when they are needed.
    ///
    ///     let prefetching = images.prefetch(nextPage)
    ///     prefetching.cancel()  // the user has scrolled the other way
    ///
    /// A storage runs four prefetches at a time, however many calls they come from, each a batch if its origin takes
    /// batches. What is already there is not loaded again. A real read overtakes the prefetches that wait at
    /// `limitingConcurrentLoads(to:)`, and one that asks for a key which is being prefetched joins and promotes its load.
    ///
    /// - Returns: A task that ends when all keys have been tried. Cancelling it stops the loads that nobody else waits
    ///   for. Failures go to `onBackgroundFailure`.
    @discardableResult
    public func prefetch(_ keys: some Sequence<Key>) -> Task<Void, Never> {
        let stack = asReadOnlyStorage().stack
        var seen: Set<Key> = []
        let distinct = keys.filter { seen.insert($0).inserted }.map(AnyKey.init)
        let prefetch = Prefetch(distinct, through: stack.layer, limit: stack.prefetchLimit)
        return Worker.detach(priority: .low) { await prefetch.run() }
    }
}

/// One call of `prefetch`. Its keys wait here, and not as tasks or loads, so a long list costs next to nothing.
final class Prefetch: Sendable {
    static let width = 4

    /// A real read may have to wait for a whole batch, so none is larger than this.
    private static let largestBatch = 500
    /// For an origin that names no limit, and may well read the keys of a batch one by one.
    private static let usualBatch = 64

    private let waiting: Locked<ArraySlice<AnyKey>>
    private let layer: AnyLayer
    private let limit: LoadLimit
    private let batchSize: Int

    init(_ keys: [AnyKey], through layer: AnyLayer, limit: LoadLimit) {
        waiting = Locked(keys[...])
        self.layer = layer
        self.limit = limit
        let declared = layer.info.tiers.map(\.traits.batchLimit).min() ?? .max
        batchSize = declared == .max ? Self.usualBatch : min(declared, Self.largestBatch)
    }

    func run() async {
        let batchCount = (waiting.withLock { $0.count } + batchSize - 1) / batchSize
        await Urgency.$isPrefetching.withValue(true) {
            _ = await Batch(of: 0..<min(batchCount, Self.width)).each(stopsAtFailure: false) { _ in
                while !self.waiting.withLock({ $0.isEmpty }) { try await self.readNextBatch() }
            }
        }
    }

    /// Throws only if it is cancelled.
    private func readNextBatch() async throws {
        let call = Call(kind: .read, layer: layer.info, key: nil)
        try await limit.run(call) { [self] in
            let keys = takeBatch()
            guard !keys.isEmpty else { return }
            var request = Request()
            // A stale copy is refreshed here, in turn, and not by a task of its own.
            (request.needsValue, request.awaitsRefresh) = (false, true)
            if keys.count > 1 { request.limits = request.limits.adding(limit, call) }
            let failure = await layer.read(keys, request).lazy.compactMap(\.failure).first
            failure.map(layer.info.reportAtFront)
        }
    }

    private func takeBatch() -> Batch<AnyKey> {
        var keys = Batch<AnyKey>()
        while true {
            // Not key by key, or the last batch would be split among all who take at that moment.
            let next = waiting.withLock { waiting in
                let next = waiting.prefix(batchSize - keys.count)
                waiting = waiting.dropFirst(next.count)
                return next
            }
            guard !next.isEmpty else { return keys }
            for key in next where !layer.isAtHand(key) { keys.append(key) }
        }
    }
}
