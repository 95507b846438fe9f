import Foundation
import Larder

extension EntityStore {
    /// The entities in one group of an index, as a list that stays up to date.
    ///
    ///     let inbox = try await entities.query(assigned, in: me.id, order: .reverse, limit: 50)
    ///
    /// If the index has yet to be built, this waits until it is.
    ///
    /// - Parameters:
    ///   - index: One of the store's indexes.
    ///   - group: The group to list.
    ///   - order: Whether the lowest sort key comes first, or the highest.
    ///   - limit: How many entities to load and show, or nil for all.
    /// - Complexity: O(`limit`), however large the group is.
    public func query<Entity, Group>(
        _ index: EntityIndex<Entity, Group>, in group: Group, order: SortOrder = .forward, limit: Int? = nil
    ) async throws -> LiveQuery<Entity> {
        let scope = QueryScope(
            index: index, group: group.indexValue.groupText, positions: KeyRange(from: "", order: order))
        return try await open(scope, limit: limit)
    }

    /// The entities in one group whose sort keys are in a range.
    ///
    ///     let thisWeek = try await entities.query(assigned, in: me.id, range: monday..., limit: 50)
    ///
    /// The bounds have the type of the sort key, or the type that an optional one wraps. Nil is in no such range. For a
    /// combined key, a bound may leave out the last parts.
    ///
    /// - Complexity: It counts the keys in the range when it opens, and loads only `limit` entities.
    public func query<Entity, Group, Bound: IndexKey>(
        _ index: EntityIndex<Entity, Group>, in group: Group, range: some RangeExpression<Bound>,
        order: SortOrder = .forward, limit: Int? = nil
    ) async throws -> LiveQuery<Entity> {
        guard index.sortType == Bound.self || index.sortType == Bound?.self,
            let positions = KeyRange(sortKeys: range, order: order)
        else {
            throw StorageError.entities(
                .invalidArgument,
                """
                the index \(StorageError.quote(index.name)) is sorted by \(index.sortType), and the range is a \
                \(type(of: range)). Give it one of Swift's ranges of that type.
                """)
        }
        return try await open(
            QueryScope(index: index, group: group.indexValue.groupText, positions: positions), limit: limit)
    }

    /// The entities in all the groups that start with `prefix`, each once, in the order of the index.
    ///
    ///     let found = try await entities.query(words, startingWith: typed.lowercased(), limit: 20)
    ///
    /// - Complexity: It keeps the sort key and id of each match in memory, and loads only `limit` entities.
    public func query<Entity>(
        _ index: EntityIndex<Entity, String>, startingWith prefix: String, order: SortOrder = .forward,
        limit: Int? = nil
    ) async throws -> LiveQuery<Entity> {
        let scope = QueryScope(
            index: index, group: IndexValue(start: prefix).shortText, isPrefix: true,
            positions: KeyRange(from: "", order: order))
        return try await open(scope, limit: limit)
    }

    /// The entities of an index that has no groups.
    public func query<Entity>(
        _ index: EntityIndex<Entity, SingleKey>, order: SortOrder = .forward, limit: Int? = nil
    ) async throws -> LiveQuery<Entity> {
        try await query(index, in: SingleKey(), order: order, limit: limit)
    }

    /// The entities of an index that has no groups, whose sort keys are in a range.
    public func query<Entity, Bound: IndexKey>(
        _ index: EntityIndex<Entity, SingleKey>, range: some RangeExpression<Bound>, order: SortOrder = .forward,
        limit: Int? = nil
    ) async throws -> LiveQuery<Entity> {
        try await query(index, in: SingleKey(), range: range, order: order, limit: limit)
    }

    /// Runs `body` in a draft in which the index can be read, having built it if need be.
    func withIndex(_ declared: AnyEntityIndex, _ body: (Draft) -> Void) async throws {
        func step(_ draft: Draft) async throws -> Bool {
            var index = draft.ledger.indexes.first { $0.name == declared.name }
            if index.flatMap(draft.declaration) == nil {
                try await draft.registerIndexes()
                index = draft.ledger.indexes.first { $0.name == declared.name }
            }
            guard let index, draft.declaration(of: index) != nil else { throw StorageError.newerIndex(declared) }
            // A process that may not write shows the index as it finds it.
            guard !index.isBuilt || index.hasStaleMarks && !state.withLock({ $0.isReadOnly }) else {
                body(draft)
                return true
            }
            try await draft.advance(index.name)
            return false
        }
        while try await !withDraft(step) {}
        // Rows that could not be read leave the index, so that others take their place in the window.
        // The housekeeper may have begun that already, and started the index again.
        let isUnsettled = state.withLock { state in
            !state.unreadableRows.isEmpty || state.ledger.indexes.contains { $0.name == declared.name && !$0.isBuilt }
        }
        guard isUnsettled else { return }
        _ = try await unlessUnwritable { while try await withDraft({ try await $0.advanceIndexes() }) {} }
    }

    private func open<Entity>(_ scope: QueryScope, limit: Int?) async throws -> LiveQuery<Entity> {
        guard let own = indexes[scope.index.name], type(of: own) == type(of: scope.index),
            own.version == scope.index.version
        else {
            throw StorageError.entities(
                .invalidArgument,
                "this store has no index \(StorageError.quote(scope.index.name)) of \(Entity.self). Add it to `indexes`."
            )
        }
        guard limit ?? 0 >= 0 else { throw StorageError.negativeLimit }
        let (query, window) = (LiveQuery<Entity>(of: own, in: self), Window(scope: scope, limit: limit ?? .max))
        try await withIndex(own) { draft in
            draft.opened[query.id] = OpenQueries.Query(window: window, events: query.events, signals: query.signals)
            draft.windows[query.id] = window
            draft.rereads.insert(query.id)
        }
        return query
    }
}

extension KeyRange {
    /// The positions that have these sort keys. Nil for a kind of range whose bounds cannot be told.
    fileprivate init?<Bound: IndexKey>(sortKeys: some RangeExpression<Bound>, order: SortOrder) {
        func at(_ bound: Bound) -> String { bound.indexValue.shortText }
        func past(_ bound: Bound) -> String { at(bound) + IndexValue.ceiling }
        let bounds: (lower: String, upper: String?)
        switch sortKeys {
        case let range as Range<Bound>: bounds = (at(range.lowerBound), at(range.upperBound))
        case let range as ClosedRange<Bound>: bounds = (at(range.lowerBound), past(range.upperBound))
        case let range as PartialRangeFrom<Bound>: bounds = (at(range.lowerBound), nil)
        case let range as PartialRangeUpTo<Bound>: bounds = (IndexValue.aboveNone, at(range.upperBound))
        case let range as PartialRangeThrough<Bound>: bounds = (IndexValue.aboveNone, past(range.upperBound))
        default: return nil
        }
        self.init(from: bounds.lower, below: bounds.upper, order: order)
    }
}
