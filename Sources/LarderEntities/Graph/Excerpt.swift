/// The part of the graph that some entities' values are made from, as it was at one moment.
///
/// Taking an excerpt runs no user code, so it can be done under the lock. Putting the values together does, later.
struct Excerpt: Sendable {
    private var revisions: [EntityKey: Revision] = [:]

    init(of roots: some Sequence<EntityKey>, revision: (EntityKey) -> Revision?) {
        var unbuilt: [EntityKey] = []
        revisions.reserveCapacity(roots.underestimatedCount)
        for key in roots {
            guard let root = revision(key) else { continue }
            revisions[key] = root
            if root.value == nil { unbuilt.append(key) }
        }
        walkDepthFirst(from: unbuilt) { key in
            guard let found = revision(key) else { return [] }
            revisions[key] = found
            return found.contents.isWhole ? [] : found.links
        }
    }

    /// The value of one of the roots, or nil if it is absent. Each entity in it is put together at most once.
    func value(of root: EntityKey) -> Snapshot? {
        guard let rootRevision = revisions[root] else { return nil }
        if let value = rootRevision.value { return value }

        var built: [EntityKey: Snapshot] = [:]
        var cuts: [EntityKey: Snapshot] = [:]
        var whole: Set<EntityKey> = []
        walkDepthFirst(from: [root]) { key in
            guard let revision = revisions[key] else { return [] }
            let contents = revision.contents
            guard contents.isWhole else { return revision.links }
            built[key] = contents.template
            whole.insert(key)
            return []
        } leave: { key in
            guard built[key] == nil, let revision = revisions[key] else { return }
            let children = revision.links.compactMap { built[$0] ?? cut(at: $0, &cuts) }
            let value = Snapshot(filling: revision.template.entity, with: children)
            let isWhole = revision.links.allSatisfy(whole.contains)
            built[key] = value
            if isWhole { whole.insert(key) }
            if isWhole || key == root { revision.keep(value, isWhole: isWhole) }
        }
        return built[root]
    }

    /// What stands in for an entity where a cycle leads back to it.
    private func cut(at key: EntityKey, _ cuts: inout [EntityKey: Snapshot]) -> Snapshot? {
        if let cut = cuts[key] { return cut }
        guard let start = revisions[key]?.template else { return nil }
        // The excerpt stops at whole values, whose own snapshots of their children are current.
        func requiredChildren(of template: Snapshot) -> [Snapshot] {
            let own = template.children.byKey
            return template.entity.withRequiredChildren.children.compactMap {
                revisions[$0.key]?.template ?? own[$0.key]
            }
        }
        walkDepthFirst(from: [start], key: \.entity.key) { template in
            cuts[template.entity.key] == nil ? requiredChildren(of: template) : []
        } leave: { template in
            guard cuts[template.entity.key] == nil else { return }
            let children = requiredChildren(of: template).map {
                cuts[$0.entity.key] ?? Snapshot($0.entity, children: $0.children, isCut: true)
            }
            cuts[template.entity.key] = Snapshot(
                filling: template.entity.withRequiredChildren, with: children, isCut: true)
        }
        return cuts[key]
    }
}
