import Larder

extension StorageProtocol where Value: Identifiable, Key == Value.ID {
    /// A list whose items are kept in this storage, each under its id, and whose order is kept in `order`.
    ///
    ///     let kept = entities.storage(for: Post.self).list(order: lists.singleKey("feed"))
    ///     let feed = api.source([Post].self, at: "posts", loading: .pages(.linkHeader), keptIn: kept)
    ///
    /// An item that is changed or removed in this storage changes in the list too. Setting the list stores its items
    /// and then their order, and never removes an item, since another list may have it.
    public func list(order: some StorageProtocol<SingleKey, [Key]>) -> Storage<SingleKey, [Value]> {
        Storage(boxing: ListLayer(items: layer, order: order.layer))
    }
}

private final class ListLayer<Item: Identifiable & Sendable>: ForwardingLayer where Item.ID: Sendable {
    typealias Key = SingleKey
    typealias Value = [Item]

    let info: LayerInfo
    /// The order.
    let base: any Layer<SingleKey, [Item.ID]>

    private let items: any Layer<Item.ID, Item>
    private let gate = Gate()
    /// For each load under way, the items that have been written since it began. Its copies of those are outdated.
    private let overtaken = Locked<[ObjectIdentifier: Set<Item.ID>]>([:])

    init(items: any Layer<Item.ID, Item>, order: any Layer<SingleKey, [Item.ID]>) {
        info = LayerInfo(
            "list", over: [order.info, items.info],
            capabilities: order.info.capabilities.intersection([.listing, .clearing, .metadata, .persistence]))
        self.items = items
        base = order
    }

    var shortcuts: Shortcuts { Shortcuts() }

    func peek(_ key: SingleKey) -> Entry<[Item]>? { nil }

    private func list(_ request: Request) async throws -> Entry<[Item]>? {
        guard let order = try await base.read(SingleKey(), request.withoutKnownOrigin) else { return nil }
        let found = try await items.entries(forKeys: Array(Set(order.value)), request.withoutKnownOrigin)
        var list = order.holding(order.value.compactMap { found[$0]?.value })
        // The order's version says nothing about the items, and a validator must not vouch for missing ones.
        list.metadata.version = nil
        if list.value.count < order.value.count {
            list.metadata.origin = CacheRecord.dropValidators(list.metadata.origin)
        }
        return list
    }

    func read(_ keys: Batch<SingleKey>, _ request: Request) async -> Batch<Reading<[Item]>> {
        let reading = await Result.of { try await list(request) }
        return keys.map { _ in reading }
    }

    func apply(
        _ mutations: [Mutation<SingleKey, [Item]>], _ request: Request
    ) async throws -> [Mutation<SingleKey, [Item]>]? {
        guard let mutation = mutations.last else { return [] }
        return try await gate.run { try await store(mutation.entry, request).map { [$0] } }
    }

    func edit(_ key: SingleKey, _ request: Request, _ editor: @escaping Editor<[Item]>) async throws -> Steps<[Item]> {
        try await firstStep(of: editor) { try await replace(key, request, $0) }
    }

    private func replace(
        _ key: SingleKey, _ request: Request, _ transform: @escaping Transform<[Item]>
    ) async throws -> Entry<[Item]>? {
        try await gate.run { try await store(transform(read(key, request)), request)?.entry }
    }

    func track(_ key: SingleKey, _ detector: ChangeDetector) {
        base.track(key, detector)
        let id = ObjectIdentifier(detector)
        overtaken.withLock { $0[id] = [] }
        let watch = items.observe(
            nil,
            .immediate { [overtaken] event in
                guard event.outdatesLoads, let item = event.key else { return }
                _ = overtaken.withLock { $0[id]?.insert(item) }
            })
        detector.onEnd { [overtaken] in withExtendedLifetime(watch) { overtaken.withLock { $0[id] = nil } } }
    }

    func observe(_ key: SingleKey?, _ observer: Observer<SingleKey, [Item]>) -> [Registration] {
        base.observe(key, observer.adapted { $0.recast(key: $0.key) })
            + items.observe(
                nil,
                observer.adapted { [self] event in
                    var listEvent: Event<SingleKey, [Item]> = event.recast(key: SingleKey())
                    // An edit of an item is no edit of the list, whose loads leave that item alone and still count.
                    if event.isAcceptedEdit { listEvent.cause = .change(.invalidated) }
                    return event.isAuthored(by: self) ? nil : listEvent.secondHand()
                })
    }

    /// Returns nil if the request's detector has lapsed.
    private func store(_ list: Entry<[Item]>?, _ request: Request) async throws -> Mutation<SingleKey, [Item]>? {
        guard request.detector?.isSuperseded != true else { return nil }
        if let list, !list.metadata.isNoStore {
            let outdated =
                request.detector.flatMap { load in overtaken.withLock { $0[ObjectIdentifier(load)] } } ?? []
            let latest = Dictionary(list.value.map { ($0.id, $0) }) { $1 }.filter { !outdated.contains($0.key) }
            var toItems = request.signed(by: self, detector: request.detector)
            toItems.detector = nil
            if !latest.isEmpty {
                _ = try await items.apply(latest.map { Mutation(key: $0, entry: Entry($1)) }, toItems)
            }
        }
        let order = Mutation(key: SingleKey(), entry: list.map { $0.holding($0.value.map(\.id)) })
        guard try await base.apply([order], request) != nil else { return nil }
        var stored = list == nil ? nil : try await read(order.key, Request()) ?? list
        stored?.provenance = .revised
        return Mutation(key: order.key, entry: stored)
    }
}

extension ListLayer: AccountMember {
    func forgetAccount() async throws {
        if items.info.capabilities.contains(.clearing) { try await items.removeAll(in: Selection(), Request(.wipe)) }
    }
}
