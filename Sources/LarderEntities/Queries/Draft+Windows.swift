import Larder

// Windows are moved before a draft is saved, so that a commit has every entity that they will show, and publishes them
// with the rest in one step. What is read from an index here is as it was before the draft, and the moves go over it.
extension Draft {
    /// Works out ``windows``, for the queries that the draft touches and for no others.
    func moveWindows() async throws {
        guard !windows.isEmpty || store.state.withLock({ !$0.queries.all.isEmpty }) else { return }
        regroupWindows()
        let touched = refilingsByGroup()
        for index in ledger.indexes where isUsable(index) {
            let start = index.tag + ":"
            func groups(among keys: some Sequence<String>) -> [String] {
                keys.filter { $0.starts(withBytesOf: start) }.map { $0.dropping(bytes: start.utf8.count) }
            }
            let (moved, foreign) = (groups(among: touched.keys), followed?.keys.map { groups(among: $0) })
            let isAllOutdated = records?.isWiped == true || followed != nil && foreign == nil
            let (open, outdated) = store.state.withLock { state in
                let queries = state.queries
                let outdated =
                    isAllOutdated || queries.tags[index.name] != index.tag
                    ? queries.ids(of: index.name) : queries.ids(of: index.name, groups: foreign ?? [])
                let ids = outdated.union(queries.ids(of: index.name, groups: moved))
                return (ids.compactMap { id in queries.all[id].map { (id, $0.window) } }, outdated)
            }
            let asked = windows.filter { $0.value.scope.index.name == index.name }
            for (id, window) in asked.merging(open, uniquingKeysWith: { asked, _ in asked }).sorted(by: {
                $0.key < $1.key
            }) {
                let own = window.scope.isPrefix ? refilings : touched[start + window.scope.group] ?? []
                let isOutdated = outdated.contains(id) || rereads.contains(id)
                windows[id] = try await move(window, by: own, in: index, rereading: isOutdated)
            }
        }
        try await loadForUpkeep(windows.values.flatMap(\.shownKeys))
    }

    private func refilingsByGroup() -> [String: [Refiling]] {
        var byGroup: [String: [Refiling]] = [:]
        for refiling in refilings {
            for group in Set(refiling.differences.map(\.entry.beforeSpace)) {
                byGroup[group, default: []].append(refiling)
            }
        }
        return byGroup
    }

    private func move(
        _ window: Window, by refilings: [Refiling], in index: IndexState, rereading: Bool
    ) async throws -> Window {
        var window = window
        var range = window.scope.keys(tag: index.tag)
        if rereading { try await reread(&window, in: range, tag: index.tag) }
        if let gap = window.apply(window.moves(in: refilings, tag: index.tag)), !window.scope.isPrefix {
            if let edge = gap.edge { range = range.after(window.scope.start(tag: index.tag) + edge) }
            range.limit = gap.length + gap.moves.left.count
            window.fill(gap, with: try await rows(in: range))
        }
        for number in window.rows.indices.prefix(window.limit) where window.rows[number].key == nil {
            let id = IndexState.id(at: window.rows[number].position)
            window.rows[number].key = id.flatMap { records?.catalog.key(withPrefix: index.entityPrefix, id: $0) }
        }
        return window
    }

    private func reread(_ window: inout Window, in range: KeyRange, tag: String) async throws {
        window.rows = []
        if window.scope.isPrefix {
            var seen: Set<String> = []
            window.add(try await rows(in: range).filter { seen.insert($0.position).inserted })
            window.count = window.rows.count
        } else if let records {
            window.count =
                try await window.scope.isWholeGroup
                ? records.counts(ofGroups: ["\(tag):\(window.scope.group)"])[0] : records.countKeys(in: range)
        } else {
            window.count = store.memoryIndexes.withLock { $0.count(in: range) }
        }
    }

    private func rows(in range: KeyRange) async throws -> [Window.Row] {
        let items: [MemoryIndexes.Item] =
            try await records?.keys(in: range).map { ($0, nil) } ?? store.memoryIndexes.withLock { $0.items(in: range) }
        return items.compactMap { item in item.entry.afterSpace.map { Window.Row(position: $0, key: item.key) } }
    }
}
