import Foundation

// An entity lives while it, or any ancestor, is held or pinned. Counting references would never free a cycle, so a
// suspect searches upwards for such an ancestor. That costs at most its ancestors, whatever the size of the store.
extension Graph {
    /// Whether `find` gives the entity. One that has expired is left only to those who hold it.
    func shows(_ key: EntityKey, at now: Date) -> Bool {
        guard let record = self[key] else { return false }
        var living: Set<EntityKey> = []
        return !record.metadata.isExpired(at: now) || abandoned(with: key, at: now, living: &living).isEmpty
    }

    /// Frees the suspects that nothing holds, and all that only they held.
    mutating func freeAbandoned(at now: Date) {
        guard !hasOpenDraft else { return }
        var living: Set<EntityKey> = []
        while !suspects.isEmpty {
            for suspect in exchange(&suspects, with: []) {
                guard let node = nodes[suspect], !node.isHeld(at: now) else { continue }
                if node.parents.isEmpty {
                    free(suspect)
                } else {
                    for key in abandoned(with: suspect, at: now, living: &living) { free(key) }
                }
            }
        }
    }

    /// Makes suspects of the entities whose deadline has come, and returns the next deadline.
    mutating func suspectExpired(at now: Date) -> Date? {
        suspects += deadlines.lazy.filter { $0.value <= now }.map(\.key)
        deadlines = deadlines.filter { $0.value > now }
        return deadlines.values.min()
    }

    /// The node and all its ancestors if none of them is held, or else nothing.
    private func abandoned(with start: EntityKey, at now: Date, living: inout Set<EntityKey>) -> Set<EntityKey> {
        var visited: Set<EntityKey> = []
        var path: [(key: EntityKey, parents: Set<EntityKey>.Iterator)] = []
        var next: EntityKey? = start
        repeat {
            if let key = next {
                if let node = nodes[key], visited.insert(key).inserted {
                    if living.contains(key) || node.isHeld(at: now) {
                        living.formUnion(path.map(\.key))
                        return []
                    }
                    path.append((key, node.parents.makeIterator()))
                }
            } else {
                path.removeLast()
            }
            next = path.isEmpty ? nil : path[path.count - 1].parents.next()
        } while !path.isEmpty
        return visited
    }
}

extension Graph.Node {
    fileprivate func isHeld(at now: Date) -> Bool {
        holds > 0 || record.map { $0.isPinned && !$0.metadata.isExpired(at: now) } ?? false
    }
}
