import Larder

/// What a query shows after one transaction.
final class Page: Sendable {
    /// The snapshots outlive the array, which a long chain could otherwise only free by recursion.
    private typealias Built = (entities: any Sendable, snapshots: [Snapshot])

    let keys: [EntityKey]
    let count: Int
    /// Changes with the entities, and not with the count.
    let version: UInt64

    /// The first entities, where an earlier page had put them together. The excerpt has the rest.
    private let start: Built?
    private let excerpt: Excerpt
    private let built = Locked<Built?>(nil)

    /// - Parameter earlier: A page that this one starts with, and whose entities have not changed since.
    init(
        keys: [EntityKey] = [], count: Int = 0, version: UInt64 = 0, extending earlier: Page? = nil,
        in graph: Graph = Graph()
    ) {
        (self.keys, self.count, self.version) = (keys, count, version)
        let known = earlier?.built.withLock { $0 }
        start = known?.snapshots.count == earlier?.keys.count ? known : nil
        excerpt = graph.excerpt(of: keys.dropFirst(start?.snapshots.count ?? 0))
    }

    func entities<Entity: Sendable>() -> [Entity] {
        if let entities = built.withLock({ $0?.entities }) as? [Entity] { return entities }
        var (entities, snapshots) = (start?.entities as? [Entity] ?? [], start?.snapshots ?? [])
        entities.reserveCapacity(keys.count)
        for key in keys.dropFirst(snapshots.count) {
            guard let snapshot = excerpt.value(of: key), let entity = snapshot.entity.value as? Entity else { continue }
            entities.append(entity)
            snapshots.append(snapshot)
        }
        _ = built.withLock { exchange(&$0, with: (entities, snapshots)) }
        return entities
    }
}
