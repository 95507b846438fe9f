import Larder

extension Draft {
    /// An entity that a write brings.
    struct Incoming {
        let key: EntityKey
        var revision: Revision
        /// Whether the caller named it.
        let isRoot: Bool
    }

    /// An entity whose children are being visited.
    private struct OpenEntity {
        let given: CutFinder.Holder
        /// What is written: the given copy, or that with the children that a cut left out.
        var entity: AnyEntity
        var links: [EntityKey]
        /// The snapshots of children that may not be written.
        var unwritten: [EntityKey: Snapshot]

        mutating func restoreChildren(from current: Revision) {
            let (template, linked) = (current.template, Set(links + current.links))
            entity = entity.restoringChildren(from: template.entity)
            links = entity.children.map(\.key).distinct.filter(linked.contains)
            unwritten = template.children.byKey
        }
    }

    /// One revision for each entity in the values, children first.
    ///
    /// Of several copies of an entity, the last root wins, or else the first nested one. What may be the cut of a cycle
    /// never takes children away: it is left out, completed or refused.
    func flatten(_ roots: [AnyEntity], editedFrom original: Snapshot?) throws -> [Incoming] {
        guard roots.contains(where: \.key.kind.holdsEntities) else { return flatten(leaves: roots) }
        typealias Visit = (entity: AnyEntity, original: Snapshot?)
        let rootsByKey = Dictionary(roots.map { ($0.key, $0) }) { $1 }
        let starts: [Visit] = roots.map { (rootsByKey[$0.key] ?? $0, $0.key == original?.entity.key ? original : nil) }

        var flattened: [Incoming] = []
        var snapshots: [EntityKey: Snapshot] = [:]
        var open: [OpenEntity] = []
        var entered = Set(rootsByKey.keys)
        var cuts = CutFinder(in: self)
        try walkDepthFirst(from: starts, key: \.entity.key) { visit in
            entered.insert(visit.entity.key)
            let (children, originals) = (visit.entity.children, visit.original?.children.byKey ?? [:])
            // The entity of an update was shown whole, and a copy must match what its origin has.
            let isTakenAsGiven = open.isEmpty && (visit.original != nil || request.carriesCopies)
            var opened = OpenEntity(
                given: (visit.entity, wasShownWhole: isTakenAsGiven || visit.original != nil), entity: visit.entity,
                links: children.map(\.key).distinct, unwritten: originals)
            if !isTakenAsGiven,
                let current = cuts.entity(emptiedBy: visit.entity, in: open.reversed().lazy.map(\.given))
            {
                // Here the caller may well mean to empty it, so neither answer can be given in silence.
                guard !open.isEmpty, visit.original == nil else { throw StorageError.emptyingInCycle(visit.entity.key) }
                opened.restoreChildren(from: current)
            }
            open.append(opened)
            // An alias's members are roots of this write, or are there already.
            guard !visit.entity.isAlias else { return [] }
            return try children.compactMap { child -> Visit? in
                let original = originals[child.key]
                if let original, isUntouched(child.value, copyOf: original.entity.value) { return nil }
                if original?.isCut == true { throw StorageError.editOfCut(child.key) }
                if entered.contains(child.key) { return nil }
                if original == nil, cuts.isExactCut(child, heldBy: visit.entity.key) { return nil }
                return (child, original)
            }
        } leave: { visit in
            let done = open.removeLast()
            let children = done.links.compactMap { snapshots[$0] ?? done.unwritten[$0] }
            let snapshot = Snapshot(done.entity, children: children)
            let key = visit.entity.key
            snapshots[key] = snapshot
            flattened.append(
                Incoming(key: key, revision: Revision(snapshot, links: done.links), isRoot: rootsByKey[key] != nil))
        }
        return flattened
    }

    /// An import is mostly of entities that hold none, which need no walk.
    private func flatten(leaves: [AnyEntity]) -> [Incoming] {
        var (flattened, places) = ([Incoming](), [EntityKey: Int](minimumCapacity: leaves.count))
        flattened.reserveCapacity(leaves.count)
        for leaf in leaves {
            let incoming = Incoming(
                key: leaf.key, revision: Revision(Snapshot(leaf, children: []), links: []), isRoot: true)
            if let place = places[leaf.key] {
                flattened[place] = incoming
            } else {
                places[leaf.key] = flattened.count
                flattened.append(incoming)
            }
        }
        return flattened
    }
}
