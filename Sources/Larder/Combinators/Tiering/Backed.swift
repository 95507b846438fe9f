extension StorageProtocol {
    /// Reads from this storage first and from `back` on a miss, keeping what `back` returns.
    ///
    ///     let cities = memory.backed(by: api)
    ///
    /// Setting, removing, clearing and listing act on this storage alone, so the value in `back` shows again after a
    /// removal or an eviction. Concurrent misses on a key share one read of `back`.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>) -> Storage<Key, Value> {
        backed(by: back, bypassingOutages: false)
    }

    /// Works as `backed(by:)` does, and can answer reads from `back` while this storage is `.unavailable`.
    ///
    ///     let cities = memory.combined(with: redis).backed(by: database, bypassingOutages: true)
    ///
    /// Bypass outages only if `back` has the truth, since a value that was set in this storage alone is not seen
    /// meanwhile. Concurrent reads of a key still share one read of `back`, nothing is kept, and the outage goes to
    /// `onBackgroundFailure`. Writes and updates throw as before.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>, bypassingOutages: Bool) -> Storage<Key, Value>
    {
        Storage(BackedLayer(front: layer, back: back.readingLayer, fills: true, bypassesOutages: bypassingOutages))
    }
}

extension ReadOnlyStorageProtocol {
    /// Reads from this storage first and from `back` on a miss. Nothing is kept, since this storage is read-only.
    public func backed(by back: some ReadOnlyStorageProtocol<Key, Value>) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(BackedLayer(front: readingLayer, back: back.readingLayer, fills: false))
    }
}

final class BackedLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    /// The front, which takes every write.
    let base: any Layer<Key, Value>

    private let back: any Layer<Key, Value>
    /// The reads of `back` that go around an unavailable front.
    private let bypasses = SharedLoads<Key, Entry<Value>?>()
    let readThrough: ReadThrough<Key, Value>

    init(front: any Layer<Key, Value>, back: any Layer<Key, Value>, fills: Bool, bypassesOutages: Bool = false) {
        info = LayerInfo("backed", over: [front.info, back.info], masksRemovals: true, reachesOrigin: true)
        base = front
        self.back = back
        let overlay = ReadThrough(overlay: front, loads: SharedLoads(), fills: fills, load: back.read)
        readThrough = bypassesOutages ? overlay.markingOutages(of: info) : overlay
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        do {
            return try await readThrough.read(key, request, author: self)
        } catch let outage as FrontOutage where outage.layer === info {
            base.info.report(outage.error)
            let reservation = Reservation(for: .load)
            reserve([key], reservation)
            var request = request.withoutKnownOrigin
            request.frontHoldsDeadlines = request.frontHoldsDeadlines || base.info.capabilities.contains(.metadata)
            return try await bypasses.join(key, reservation: reservation, layer: back.info.tierName) {
                [back, request] in
                try await back.read(key, request)
            }
        }
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        // One read through the whole chain finds the seed. If each link sought its own, the reads would multiply.
        guard !request.isSeededAbove else { return try await base.update(key, request, transform) }
        var toFront = request
        toFront.isSeededAbove = true
        return try await base.update(
            key, toFront, startingFrom: { try await seed(key, request) },
            unless: { [info] in $0.metadata.isFresh(at: info.now) }, transform)
    }

    /// An update keeps its entry's deadlines, but not ones that have passed: its result would be lost at once.
    private func seed(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        guard var entry = try await read(key, request) else { return nil }
        if !entry.metadata.isUsable(at: info.now) { entry.metadata = EntryMetadata() }
        entry.isFromOrigin = false
        return entry
    }

    func renew(_ key: Key) async throws {
        try await base.renew(key)
        try await back.renew(key)
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key, observer.adapted(\.doubtingAbsence))
            + back.observe(
                key,
                observer.adapted { event in
                    guard case .change = event.cause else { return nil }
                    return event.secondHand()
                })
    }
}

/// Tells a front that is unavailable from a back that is.
private struct FrontOutage: Error {
    let layer: LayerInfo
    let error: StorageError
}

extension ReadThrough {
    fileprivate func markingOutages(of layer: LayerInfo) -> ReadThrough {
        ReadThrough(
            front: front, loads: loads,
            look: { key, request in
                do {
                    return try await look(key, request)
                } catch let error as StorageError where error.code == .unavailable {
                    throw FrontOutage(layer: layer, error: error)
                }
            }, load: load, finish: finish)
    }
}
