import Larder

/// A source as a storage: an overlay on what it loads, like `backed(by:)`.
final class SourceLayer<Value: Decodable & Sendable>: Layer {
    let info: LayerInfo

    private let loader: SourceLoader<Value>
    private let detectors = ChangeDetectors()

    init(_ loader: SourceLoader<Value>) {
        self.loader = loader
        let tiers = (loader.isKept ? [loader.value.storage.info] : []) + [loader.declaration.client.info]
        info = LayerInfo(loader.declaration.name, over: tiers, capabilities: .clearing, masksRemovals: true)
    }

    var shortcuts: Shortcuts { Shortcuts(hit: { [loader] (_: SingleKey) -> Value? in loader.freshEntry?.value }) }

    func peek(_ key: SingleKey) -> Entry<Value>? { loader.freshEntry.map(exported) }

    func read(_ keys: Batch<SingleKey>, _ request: Request) async -> Batch<Reading<Value>> {
        let reading = await Reading<Value>.of {
            do {
                return exported(try await request.depth == .origin ? loader.reload() : loader.load())
            } catch let error as StorageError where error.code == .notFound && error.response != nil {
                return nil
            }
        }
        return keys.map { _ in reading }
    }

    func keys(in selection: Selection<SingleKey>) async throws -> KeyPage<SingleKey> {
        try info.require(.listing)
        return KeyPage([])
    }

    func apply(
        _ mutations: [Mutation<SingleKey, Value>], _ request: Request
    ) async throws -> [Mutation<SingleKey, Value>]? {
        guard let mutation = mutations.last else { return [] }
        return try await loader.value.withTurn {
            guard request.detector?.isSuperseded != true else { return nil }
            let stored = try await store(mutation.entry.map { Entry($0.value) }, request)
            return [Mutation(key: mutation.key, entry: stored)]
        }
    }

    func edit(_ key: SingleKey, _ request: Request, _ editor: @escaping Editor<Value>) async throws -> Steps<Value> {
        _ = try await read(key, request)
        return try await loader.value.withTurn {
            let old = loader.value.confirmed
            guard let new = try editor(old).first else { return Steps() }
            return Steps(try await store(new, request, lineage: old.map { .edited(from: $0.value) }))
        }
    }

    func removeAll(in selection: Selection<SingleKey>, _ request: Request) async throws {
        guard selection.includes(SingleKey()) else { return }
        // The storage that keeps the value is given a removal, and like a fill that must not reach an origin.
        var request = request
        if request.purpose == .wipe { request.purpose = .fill }
        _ = try await loader.value.withTurn { try await store(nil, request, isClearing: true) }
    }

    /// An invalidated value leaves its storage and satisfies no load, but a screen goes on showing it meanwhile.
    func tend(_ key: SingleKey, _ upkeep: Upkeep) async throws {
        guard upkeep == .dropCopies else { return }
        try await loader.value.withTurn {
            detectors.supersede(AnyKey(key))
            loader.overruleLoads()
            loader.value.relabel { $0.invalidate() }
            defer { loader.value.events.publishUncertainty(about: [key], Request()) }
            try await loader.value.storage.evict([key])
        }
        loader.value.audience.dropOrphans()
        if loader.declaration.method == .get, !loader.value.audience.listeners.isEmpty { loader.loadInBackground() }
    }

    func track(_ key: SingleKey, _ detector: ChangeDetector) { detectors.add(detector, forKey: AnyKey(key)) }

    func claim(_ key: SingleKey, _ detector: ChangeDetector, through guards: Guards) async {}

    func dropAtOnce(_ target: Target<SingleKey>, sparing authors: [Author]) -> Bool {
        detectors.supersede(nil, sparing: authors)
        return false
    }

    func observe(_ key: SingleKey?, _ observer: Observer<SingleKey, Value>) -> [Registration] {
        let registration = loader.value.events.add(observer, forKey: key)
        // A stack in front listens to every key from its start, which does not mean that anyone is looking.
        guard key != nil else { return [registration] }
        let listener = ValueListener {}
        loader.keepPolling(for: listener)
        return [registration, Registration(unregister: listener.cancel)]
    }

    private func store(
        _ entry: Entry<Value>?, _ request: Request, lineage: Lineage<Value>? = nil, isClearing: Bool = false
    ) async throws -> Entry<Value>? {
        // A local write leaves the server with whatever lenient decoding skipped.
        let isPartial = loader.value.confirmed?.metadata.isPartial == true || !loader.state.skipped.isEmpty
        let entry = entry.map { given in
            var entry = given
            entry.metadata.origin = CacheRecord.dropValidators(given.metadata.origin)
            entry.metadata.isPartial = isPartial
            entry.metadata.loadedAt = given.metadata.loadedAt ?? loader.declaration.client.info.now
            return entry
        }
        detectors.noteWrite(of: AnyKey(SingleKey()), request)
        try await loader.value.write(entry, request, lineage: lineage)
        loader.overruleLoads()
        let written = Mutation(key: SingleKey(), entry: loader.value.shown)
        let event = isClearing ? Event(cleared: Selection(), request) : Event(written, request)
        // After the app's own removal, a read gives the server's value again.
        if request.purpose != .eviction {
            loader.value.events.publish(request.purpose == .direct ? event.withoutAbsence : event)
        }
        return loader.value.shown.map(exported)
    }

    /// The entry for a tier in front, which must ask again when the source would.
    private func exported(_ entry: Entry<Value>) -> Entry<Value> {
        var entry = entry
        entry.metadata.freshUntil = loader.declaration.freshUntil(entry.metadata)
        entry.metadata.origin = [:]
        return entry
    }
}
