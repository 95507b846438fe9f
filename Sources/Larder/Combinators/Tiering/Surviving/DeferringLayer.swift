/// Stands over the back of a stack that survives outages. It keeps the removals that the back cannot take, lets fills
/// pass it by, and gives the news of its watch to ``Outage`` alone.
///
/// While removals are owed the back holds values that are gone, so nothing is read from it or written to it.
final class DeferringLayer: Layer {
    let info: LayerInfo
    let shortcuts = Shortcuts()

    private let base: AnyLayer
    private let outage: Outage
    private let courier: RemovalCourier
    private let watch: [Registration]

    init(_ base: AnyLayer, _ outage: Outage) {
        let info = LayerInfo("deferringRemovals", over: [base.info])
        let courier = RemovalCourier(to: base, outage, info)
        (self.info, self.base, self.outage, self.courier) = (info, base, outage, courier)
        var observer = AnyObserver.immediate { [weak courier] event in
            if event.cause == .watchLost { outage.watchWasLost() }
            guard event.cause == .watchRestored else { return }
            courier?.deliverSoon()
            outage.watchWasRestored()
        }
        observer.wantsValues = false
        watch = base.observe(nil, observer)
    }

    func peek(_ key: AnyKey) -> AnyEntry? { courier.hindrance == nil ? base.peek(key) : nil }

    /// A read never waits for a delivery, which may be waiting for an update whose loader is this reader.
    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        if let hindrance = courier.hindrance { return keys.map { _ in .failure(hindrance) } }
        let readings = await base.read(keys, request)
        if readings.contains(where: { $0.failure?.isTierAway == true }) {
            outage.noteFailure(about: keys.first)
        } else if !Task.isCancelled {
            outage.noteAnswer()
        }
        return readings
    }

    func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> {
        try await afterBacklog { try await base.keys(in: selection) }
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        guard request.purpose != .fill else { return try await fill(mutations, request) }
        do {
            return try await afterBacklog { try await base.apply(mutations, request) }
        } catch  where error.isTierAway && mutations.allSatisfy({ $0.entry == nil }) {
            try courier.keep(.removal(mutations.map(\.key), request.purpose), after: error, for: self)
            return mutations
        }
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await afterBacklog { try await base.edit(key, request, editor) }
    }

    func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        do {
            try await afterBacklog { try await base.removeAll(in: selection, request) }
        } catch  where error.isTierAway {
            try courier.keep(.clearing(selection, request.purpose), after: error, for: self)
        }
    }

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        guard upkeep != .dropCopies else { return try await base.tend(key, upkeep) }
        // The front's copy must be renewed, even though the original cannot be.
        guard courier.hindrance == nil else { return }
        do { try await base.tend(key, upkeep) } catch  where error.isTierAway { info.report(error) }
    }

    func progressSources(for key: AnyKey) -> [ProgressSource] { base.progressSources(for: key) }

    func track(_ key: AnyKey, _ detector: ChangeDetector) { base.track(key, detector) }

    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async {
        guard let hindrance = courier.hindrance else { return await base.claim(key, detector, through: guards) }
        // Without a claim the fill must stay out of the back, even if that has returned by then.
        detector.keep(.failure(hindrance), for: self, key: key)
    }

    func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        base.dropAtOnce(target, sparing: authors)
    }

    /// Observers heard of a removal when it was kept, and its delivery is no news.
    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        let filtered: AnyObserver = observer.adapted { [courier] event in
            event.cause == .watchLost || event.cause == .watchRestored || event.isAuthored(by: courier) ? nil : event
        }
        return base.observe(key, filtered)
    }

    /// Throwing has the `combined` layer above keep the values in its front alone.
    private func fill(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        do {
            if let hindrance = courier.hindrance { throw hindrance }
            for mutation in mutations { _ = try request.detector?.condition(for: self, key: mutation.key) }
            if let stored = try await base.apply(mutations, request) { return stored }
            // A back that could not be claimed refuses a fill, just as it does when the key has changed.
            guard outage.isAway, request.detector?.isSuperseded == false else { return nil }
            throw StorageError(
                .unavailable, layer: info.tierName,
                message: "it is away, so a loaded value is only kept in front of it.")
        } catch  where !(error is CancellationError) {
            if error.isTierAway { outage.noteFailure(about: mutations.first?.key) }
            outage.noteUnshared(mutations.map(\.key))
            throw error
        }
    }

    private func afterBacklog<Success>(_ call: () async throws -> Success) async throws -> Success {
        if let hindrance = courier.hindrance {
            guard !outage.isDeaf else { throw hindrance }
            try await courier.deliver()
        }
        return try await call()
    }
}
