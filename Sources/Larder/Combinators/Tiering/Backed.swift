extension StorageProtocol {
    /// Reads from this storage first and from `back` on a miss, keeping what `back` returns.
    ///
    ///     let cities = memory.backed(by: api)
    ///
    /// Setting, removing, clearing and listing act on this storage alone, so the value in `back` shows again after a
    /// removal or an eviction. Concurrent misses on a key share one read of `back`.
    ///
    /// - Important: A copy does not follow changes at a server. Give it a lifetime with
    ///   ``expiring(after:sliding:jitter:)``.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>) -> Storage<Key, Value> {
        backed(by: back, bypassingOutages: false)
    }

    /// Works as `backed(by:)` does, and can answer reads from `back` while this storage is `.unavailable`.
    ///
    ///     let cities = memory.combined(with: redis).backed(by: database, bypassingOutages: true)
    ///
    /// During an outage, concurrent reads of a key still share one read of `back`, nothing is kept, and the outage goes
    /// to `onBackgroundFailure`. A Redis that refuses the password counts as one. Writes and updates throw as before.
    ///
    /// - Important: Bypass outages only if `back` has the truth, since a value that was set in this storage alone is
    ///   not seen meanwhile.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>, bypassingOutages: Bool) -> Storage<Key, Value>
    {
        Storage(BackedLayer(front: erased, back: back.erasedReads, fills: true, bypassesOutages: bypassingOutages))
    }
}

extension ReadOnlyStorageProtocol {
    /// Reads from this storage first and from `back` on a miss. Nothing is kept, since this storage is read-only.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(BackedLayer(front: erasedReads, back: back.erasedReads, fills: false))
    }
}

final class BackedLayer: ForwardingLayer {
    let info: LayerInfo
    /// The front, which takes every write.
    let base: AnyLayer
    let overlay: Overlay

    private let back: AnyLayer
    private let fills: Bool
    private let droppedCopies = Broadcaster<AnyKey, AnyValue>()

    init(front: AnyLayer, back: AnyLayer, fills: Bool, bypassesOutages: Bool = false) {
        let front = front.reviewed(by: back.info)
        info = LayerInfo("backed", over: [front.info, back.info], masksRemovals: true, reachesOrigin: true)
        base = front
        self.back = back
        self.fills = fills
        overlay = Overlay(front, fills: fills, bypassesOutages: bypassesOutages)
    }

    var shortcuts: Shortcuts { base.shortcuts }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        guard request.depth == .origin, fills else { return await overlay.read(keys, request, from: .layer(back)) }
        var request = request
        let isLost = Locked(false)
        request.onLostFill = { isLost.withLock { $0 = true } }
        let readings = await overlay.read(keys, request, from: .layer(back))
        guard isLost.withLock({ $0 }) else { return readings }
        // A fill may lapse or fail, but once a refresh has returned, the old copy must not show again.
        let dropped = await Result.of { try await dropCopies(of: keys) }
        return readings.map { reading in dropped.flatMap { reading } }
    }

    nonisolated(nonsending) func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        // One read through the whole chain finds the seed. If each link sought its own, the reads would multiply.
        guard !request.isSeededAbove else { return try await base.edit(key, request, editor) }
        var toFront = request
        toFront.isSeededAbove = true
        return try await base.edit(
            key, toFront, startingFrom: { try await seed(key, request) },
            unless: { [info] in $0.metadata.isFresh(at: info.now) }, editor)
    }

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        // The deepest copy goes first, or a read in between would bring it to the front again.
        try await back.tend(key, upkeep.behindCopy)
        try await base.tend(key, upkeep)
        if upkeep == .dropCopies, fills { try await dropCopies(of: Batch(key)) }
    }

    func progressSources(for key: AnyKey) -> [ProgressSource] { overlay.progressSources(for: key, from: back) }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        let ofBack: AnyObserver = observer.adapted { event in
            guard case .change = event.cause else { return nil }
            return event.secondHand()
        }
        return base.observe(key, observer.adapted(\.withoutAbsence)) + back.observe(key, ofBack)
            + [droppedCopies.add(observer, forKey: key)]
    }

    private func dropCopies(of keys: Batch<AnyKey>) async throws {
        defer { droppedCopies.publishUncertainty(about: Array(keys), Request()) }
        try await base.evict(keys)
    }

    /// An update keeps its entry's deadlines, but not ones that have passed: its result would be lost at once.
    private func seed(_ key: AnyKey, _ request: Request) async throws -> AnyEntry? {
        var request = request
        // The update has just found the front empty, and a copy further forward may not have heard of that.
        (request.awaitsRefresh, request.skipsCopies) = (true, true)
        guard var entry = try await read(key, request) else { return nil }
        if !entry.metadata.isUsable(at: info.now) { entry.metadata = EntryMetadata() }
        (entry.notes.wasLoaded, entry.isFromOrigin) = (entry.notes.wasLoaded || entry.isFromOrigin, false)
        return entry
    }
}
