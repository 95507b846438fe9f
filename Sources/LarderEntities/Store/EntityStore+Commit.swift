import Foundation
import Larder

extension EntityStore {
    /// Runs `body` on a draft, persists the draft, and then makes it visible. If anything throws, nothing changes.
    ///
    /// `body` runs again, on a new draft, if another store commits in the meantime.
    func withDraft<Success>(_ body: (Draft) async throws -> Success) async throws -> Success {
        try setup.get()
        let result = try await gate.run {
            try Task.checkCancellation()
            return try await untilUndisturbed { isLast in
                try await catchUp(isLast: isLast)
                return try await attempt(isLast: isLast, body)
            }
        }
        if hasChores { housekeeper.request() }
        return result
    }

    /// Makes one draft and commits it, or throws ``Overtaken``. Call it under the gate.
    ///
    /// - Parameter isLast: Whether a draft that only reads is to be taken even if it may have been overtaken.
    func attempt<Success>(isLast: Bool, _ body: (Draft) async throws -> Success) async throws -> Success {
        let ledger = state.withLock { state in
            state.graph.hasOpenDraft = true
            return state.ledger
        }
        defer { withState { $0.graph.hasOpenDraft = false } }

        let draft = Draft(store: self, ledger: ledger, now: info.now)
        let result: Success
        do {
            result = try await body(draft)
            try draft.listStoredChanges()
            try await draft.refile()
            draft.unreadable = []
            try await draft.moveWindows()
            draft.settle()
        } catch {
            // The failure may come of what another store has changed, as when an entity to update is new.
            if !isLast, (try? await archive?.isCurrent(ledger)) == false { throw Overtaken() }
            throw error
        }
        draft.ledger.lastStamp = state.withLock { $0.ledger.lastStamp }
        if try await !save(draft), !isLast, try await archive?.isCurrent(ledger) == false { throw Overtaken() }
        commit(draft)
        return result
    }

    /// The given stamp, or the default one.
    func value(of stamp: (any EntityStamp)?) throws -> Double {
        guard let value = stamp?.stampValue else { return makeStamp() }
        guard value.isFinite else {
            throw StorageError.entities(.invalidArgument, "the stamp \(value) is not finite. Nothing was written.")
        }
        return state.withLock { $0.earlyStamps.corrected(value) }
    }

    /// Has records that are now in the graph freed at their deadline, without their being read again.
    func scheduleExpiry(of records: some Sequence<Record>) {
        guard state.withLock({ !$0.graph.deadlines.isEmpty }) else { return }
        if let deadline = records.compactMap(\.pinDeadline).min() { expiryTimer.schedule(for: deadline) }
    }

    /// Returns whether anything was written.
    private func save(_ draft: Draft) async throws -> Bool {
        guard let archive, let records = draft.records else { return false }
        let onlyReads = draft.isEmpty
        let lease = draft.writeLease()
        guard !draft.isEmpty else {
            if let lease { record(lease, of: draft) }
            return false
        }
        do {
            if onlyReads {
                guard try await unlessUnwritable({ try await archive.save(draft, records) }) else { return false }
            } else {
                try await archive.save(draft, records)
            }
        } catch {
            // A write that threw may have landed all the same.
            state.withLock { $0.isBehind = true }
            throw error
        }
        if let lease { record(lease, of: draft) }
        return true
    }

    private func commit(_ draft: Draft) {
        let forgotten = draft.forgottenTombstones
        if archive == nil, !draft.refilings.isEmpty {
            memoryIndexes.withLock { indexes in
                for refiling in draft.refilings { indexes.apply(refiling) }
            }
        }
        let deliveries = withState { state -> [() -> Void] in
            if state.tombstones.firstUnread == state.ledger.tombstones.upperBound {
                state.tombstones.firstUnread = draft.ledger.tombstones.upperBound
            }
            state.adopt(draft.ledger)
            state.followed = draft.ledger.journal.position
            state.tombstones.forget(forgotten)
            state.tombstones.add(draft.tombstones)
            state.unreadableRows = state.unreadableRows.union(draft.unreadable).subtracting(draft.retiredRows)
            state.collectedCount += draft.collectedCount

            let (changed, affected) = install(draft, in: &state.graph)
            let announced = state.channels.isEmpty ? [] : Set(changed)
            let handles = affected.filter { state.queries.all[$0] == nil }
            let excerpt = state.graph.excerpt(of: handles.flatMap { state.graph.watchedKeys[$0] ?? [] })
            return handles.map { watchers.enqueue(Event(showing: excerpt, to: $0)).finish }
                + state.queries.show(draft, edited: affected.subtracting(handles), in: &state.graph)
                + state.channels.values.flatMap { $0.announce(draft, changed: announced, in: state.graph) }
        }
        for deliver in deliveries { deliver() }
        scheduleExpiry(of: draft.changes.values.lazy.compactMap(\.self))
    }

    /// Returns the entities whose value has changed, and who watches them.
    private func install(_ draft: Draft, in graph: inout Graph) -> ([EntityKey], Set<Graph.WatcherID>) {
        var changed: [EntityKey] = []
        var affected: Set<Graph.WatcherID> = []
        for (key, record) in draft.changes {
            let old = graph.install(record, for: key)
            if record?.revision !== old?.revision {
                changed.append(key)
                if let watchers = graph.nodes[key]?.watchers, !watchers.isEmpty { affected.formUnion(watchers) }
            }
            // There is nowhere to load an entity from that comes back into a window, so its indexes hold it.
            if archive == nil, (old == nil) != (record == nil), indexedTypes.contains(ObjectIdentifier(key.type)) {
                if old == nil { graph.hold([key]) } else { graph.release([key]) }
            }
        }
        for (old, new) in draft.moves {
            affected.formUnion(graph.nodes[old]?.watchers ?? [])
            graph.move(old, to: new)
        }
        return (changed, affected)
    }
}

extension EntityStore.State {
    /// Stamps may have been handed out since `newer` was copied or persisted.
    mutating func adopt(_ newer: Ledger) {
        let lastStamp = max(ledger.lastStamp, newer.lastStamp)
        ledger = newer
        ledger.lastStamp = lastStamp
    }
}
