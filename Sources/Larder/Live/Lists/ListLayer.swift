/// A list whose items are in one storage, each under its id, and whose order is in another.
///
/// Others write the items too, so a list writes only those that it has news of, and never over something newer.
package final class ListLayer<Item: Identifiable & Sendable>: ForwardingLayer where Item.ID: Sendable {
    package typealias Key = SingleKey
    package typealias Value = [Item]

    package let info: LayerInfo
    /// The order.
    package let base: any Layer<SingleKey, [Item.ID]>
    let items: any Layer<Item.ID, Item>

    let gate = Gate()
    /// One for each load under way.
    let watches = Locked<[ObjectIdentifier: ItemWatch<Item.ID>]>([:])
    /// False if the items of the last list that came here were not all stored, so that the next cannot build on it.
    let isIntact = Locked(true)

    private let markIncomplete: @Sendable (inout EntryMetadata) -> Void

    /// - Parameter markIncomplete: Takes from a list's metadata what must not vouch for it when items are missing.
    package init(
        items: any Layer<Item.ID, Item>, order: any Layer<SingleKey, [Item.ID]>,
        markIncomplete: @escaping @Sendable (inout EntryMetadata) -> Void
    ) {
        info = LayerInfo(
            "list", over: [order.info, items.info],
            capabilities: order.info.capabilities.intersection([.listing, .clearing, .metadata, .persistence]))
        (self.items, base, self.markIncomplete) = (items, order, markIncomplete)
    }

    package var shortcuts: Shortcuts { Shortcuts() }

    package func peek(_ key: SingleKey) -> Entry<[Item]>? { nil }

    package func read(_ keys: Batch<SingleKey>, _ request: Request) async -> Batch<Reading<[Item]>> {
        let reading = await Reading<[Item]>.of {
            guard let order = try await base.read(SingleKey(), request.withoutKnownOrigin) else { return nil }
            let found = try await items.entries(forKeys: Set(order.value), request.withoutKnownOrigin)
            return list(in: order, of: order.value.compactMap { found[$0]?.value })
        }
        return keys.map { _ in reading }
    }

    /// Nobody knows yet which items the load will bring, so all are watched, and the tiers stamp it for any key.
    package func claim(_ key: SingleKey, _ detector: ChangeDetector, through guards: Guards) async {
        await base.claim(key, detector, through: guards)
        guard detector.work != .update else { return }
        let (id, watch) = (ObjectIdentifier(detector), ItemWatch(items, ignoring: self))
        _ = watches.withLock { $0.updateValue(watch, forKey: id) }
        detector.onEnd { [watches] in _ = watches.withLock { $0.removeValue(forKey: id) } }
        for tier in items.info.tiers { tier.traits.stampLoad?(detector) }
    }

    package func observe(_ key: SingleKey?, _ observer: Observer<SingleKey, [Item]>) -> [Registration] {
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

    func list(in order: Entry<[Item.ID]>, of items: [Item]) -> Entry<[Item]> {
        var list = order.holding(items)
        // The order's version says nothing about the items.
        list.metadata.version = nil
        if items.count < order.value.count { markIncomplete(&list.metadata) }
        return list
    }
}
