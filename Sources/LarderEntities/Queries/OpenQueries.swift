import Larder

/// A store's queries, and which of them a change to a group concerns. It lives under the store's lock.
struct OpenQueries {
    /// A query is also a watcher of the entities that it shows.
    typealias ID = Graph.WatcherID

    struct Query {
        var window: Window
        var page = Page()
        let events: Broadcaster<SingleKey, Page>
        let signals: QuerySignals
    }

    private struct Route: Hashable {
        let index: String
        /// Nil for the queries of a prefix.
        let group: String?
    }

    /// By name: the tag of the build that each index's windows were read from.
    private(set) var tags: [String: String] = [:]
    private(set) var all: [ID: Query] = [:]
    /// The groups that were an id which has been replaced, and the group of the new id for each.
    private(set) var movedGroups: [String: String] = [:]
    private var routes: [Route: Set<ID>] = [:]

    /// The queries of an index that take in any of the groups.
    func ids(of index: String, groups: some Collection<String>) -> Set<ID> {
        var ids = Set(groups.flatMap { routes[Route(index: index, group: $0)] ?? [] })
        for id in routes[Route(index: index, group: nil)] ?? [] {
            if let scope = all[id]?.window.scope, groups.contains(where: scope.includes) { ids.insert(id) }
        }
        return ids
    }

    func ids(of index: String) -> Set<ID> { Set(all.filter { $0.value.window.scope.index.name == index }.keys) }

    private mutating func add(_ query: Query, as id: ID) {
        all[id] = query
        routes[Self.route(to: query), default: []].insert(id)
    }

    /// Returns the query, to be released outside the lock.
    mutating func close(_ id: ID, in graph: inout Graph) -> Query? {
        guard let query = remove(id) else { return nil }
        graph.removeWatcher(id)
        graph.release(query.page.keys)
        return query
    }

    /// Opens and updates queries for a draft that the graph has. Returns what is left to do outside the lock.
    ///
    /// - Parameter edited: The queries that showed an entity which has changed.
    mutating func show(_ draft: Draft, edited: Set<ID>, in graph: inout Graph) -> [() -> Void] {
        movedGroups.merge(draft.movedGroups) { $1 }
        for (id, query) in draft.opened { add(query, as: id) }
        for index in draft.ledger.indexes where draft.isUsable(index) { tags[index.name] = index.tag }
        return edited.union(draft.windows.keys).sorted().map {
            show($0, draft.windows[$0], isEdited: edited.contains($0), in: &graph)
        }
    }

    /// Brings a query up to date with a commit. Returns what is left to do outside the lock.
    ///
    /// - Parameters:
    ///   - id: The query, which may have been closed meanwhile.
    ///   - window: Its new window, or nil if its rows stay.
    ///   - isEdited: Whether an entity that it showed has changed.
    ///   - graph: The graph, which has the commit.
    private mutating func show(_ id: ID, _ window: Window?, isEdited: Bool, in graph: inout Graph) -> () -> Void {
        guard var query = remove(id) else { return {} }
        defer { add(query, as: id) }
        let old = query.page
        query.window = window ?? query.window
        let keys = window?.shownKeys ?? old.keys
        let hasMoved = keys != old.keys
        guard isEdited || hasMoved || query.window.count != old.count else { return {} }
        let sameCount = hasMoved ? graph.replaceKeys(ofWatcher: id, with: keys) : keys.count
        let page = Page(
            keys: keys, count: query.window.count, version: old.version + (isEdited || hasMoved ? 1 : 0),
            extending: !isEdited && sameCount == old.keys.count ? old : nil, in: graph)
        query.page = page
        let delivery = query.events.observerCount > 0 ? query.events.enqueue(Event(showing: page)) : nil
        return { [signals = query.signals] in
            signals.announce(page, after: old)
            delivery?.finish()
        }
    }

    private mutating func remove(_ id: ID) -> Query? {
        guard let query = all.removeValue(forKey: id) else { return nil }
        let route = Self.route(to: query)
        routes[route]?.remove(id)
        if routes[route]?.isEmpty == true { routes[route] = nil }
        return query
    }

    private static func route(to query: Query) -> Route {
        let scope = query.window.scope
        return Route(index: scope.index.name, group: scope.isPrefix ? nil : scope.group)
    }
}

extension Event<SingleKey, Page> {
    init(showing page: Page) { self.init(key: SingleKey(), cause: .change(.set), outcome: .entry { Entry(page) }) }
}
