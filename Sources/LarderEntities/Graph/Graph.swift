import Foundation

/// The entities in memory, and who holds them. It lives under the store's lock, and only keeps the books.
///
/// Nodes refer to each other by key, so neither a cycle nor a long chain gets in the way of freeing them. Every child
/// of an entity in memory is in memory too.
struct Graph {
    typealias WatcherID = UInt64

    final class Node {
        /// Nil while the entity is absent, or not loaded.
        var record: Record?
        var parents: Set<EntityKey> = []
        /// How many handles and observers hold the node.
        var holds = 0
        var watchers: Set<WatcherID> = []
    }

    var nodes: [EntityKey: Node] = [:]
    /// Nodes that may have lost their last holder. One may come more than once.
    var suspects: [EntityKey] = []
    /// Pinned entities that have a deadline.
    var deadlines: [EntityKey: Date] = [:]
    /// While a draft is open nothing is freed, since the draft may build on it.
    var hasOpenDraft = false
    /// What has left the graph. It holds users' values, so it must be released outside the lock.
    var garbage: [Revision] = []

    /// The entities that have gained their first holder, if anybody wants to know.
    var newlyHeld: Set<EntityKey>?

    private(set) var watchedKeys: [WatcherID: [EntityKey]] = [:]

    /// The entities that have been given another id. Whoever holds or asks for the old key gets the new one's.
    private var successors: [EntityKey: EntityKey] = [:]

    subscript(key: EntityKey) -> Record? { nodes[key]?.record }

    func current(_ key: EntityKey) -> EntityKey { successors.isEmpty ? key : successors[key] ?? key }

    /// Hands the holds and watchers of an entity to the one that replaces it.
    mutating func move(_ old: EntityKey, to new: EntityKey) {
        successors[old] = new
        guard let source = nodes[old] else { return }
        let target = node(for: new)
        target.holds += exchange(&source.holds, with: 0)
        target.watchers.formUnion(exchange(&source.watchers, with: []))
        newlyHeld?.insert(new)
        suspects += [old, new]
    }

    func excerpt(of keys: some Sequence<EntityKey>) -> Excerpt {
        Excerpt(of: keys) { self[current($0)]?.revision }
    }

    /// Sets or removes an entity's record, and moves its links. Returns the record that it had.
    @discardableResult
    mutating func install(_ record: Record?, for key: EntityKey) -> Record? {
        let node = node(for: key)
        let old = exchange(&node.record, with: record)
        let (oldLinks, newLinks) = (old?.revision.links ?? [], record?.revision.links ?? [])
        if oldLinks != newLinks {
            unlink(key, from: Set(oldLinks).subtracting(newLinks))
            for child in newLinks { self.node(for: child).parents.insert(key) }
        }
        if record?.isPinned == true || old?.isPinned == true { deadlines[key] = record?.pinDeadline }
        // One that is held becomes a suspect when it is released.
        if node.holds == 0, old == nil || record == nil || old?.isPinned != record?.isPinned { suspects.append(key) }
        if let old { garbage.append(old.revision) }
        return old
    }

    /// Takes a node out of memory.
    mutating func free(_ key: EntityKey) {
        guard let record = nodes.removeValue(forKey: key)?.record else { return }
        unlink(key, from: record.revision.links)
        if record.isPinned { deadlines[key] = nil }
        garbage.append(record.revision)
    }

    mutating func hold(_ keys: some Sequence<EntityKey>) {
        for key in keys.map(current) {
            let node = node(for: key)
            if node.holds == 0 { newlyHeld?.insert(key) }
            node.holds += 1
        }
    }

    func isHeld(_ key: EntityKey) -> Bool { nodes[key]?.holds ?? 0 > 0 }

    mutating func release(_ keys: some Sequence<EntityKey>) {
        for key in keys.map(current) {
            nodes[key]?.holds -= 1
            suspects.append(key)
        }
    }

    /// The keys must be held for as long as they are watched.
    mutating func addWatcher(_ id: WatcherID, of keys: [EntityKey]) {
        watchedKeys[id] = keys
        for key in keys { nodes[current(key)]?.watchers.insert(id) }
    }

    mutating func removeWatcher(_ id: WatcherID) {
        for key in watchedKeys.removeValue(forKey: id) ?? [] { nodes[current(key)]?.watchers.remove(id) }
    }

    /// Has a watcher hold and watch `keys` in place of those that it had. Returns how many at the start have stayed.
    mutating func replaceKeys(ofWatcher id: WatcherID, with keys: [EntityKey]) -> Int {
        let old = watchedKeys.updateValue(keys, forKey: id) ?? []
        let sameCount = zip(keys, old).prefix { $0 == $1 }.count
        hold(keys[sameCount...])
        release(old[sameCount...])
        for key in old[sameCount...] { nodes[current(key)]?.watchers.remove(id) }
        for key in keys[sameCount...] { nodes[current(key)]?.watchers.insert(id) }
        return sameCount
    }

    private mutating func unlink(_ parent: EntityKey, from children: some Sequence<EntityKey>) {
        for child in children {
            nodes[child]?.parents.remove(parent)
            suspects.append(child)
        }
    }

    private mutating func node(for key: EntityKey) -> Node {
        if let node = nodes[key] { return node }
        let node = Node()
        nodes[key] = node
        return node
    }
}
