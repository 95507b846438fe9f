import Synchronization

/// What one process knows of the entries in a store with a size limit. It does no I/O: a ``BoundedTier`` does that.
///
/// The process's own reads and writes are noted as they happen. The rest comes from *surveys*, which list the whole
/// store while work goes on. The first survey also brings the ``UseRecord`` of earlier runs.
///
/// Until it is opened, which a store without a limit never does, it notes nothing.
package final class Books<ID: Hashable & Sendable>: Sendable {
    private struct State {
        var ledger: EvictionLedger<ID>
        /// The reads that wait for the first survey to say what they were of. Nil from then on.
        var earlyUses: [ID]? = []
        /// Nil unless a survey is under way. It cannot know better about these entries.
        var changedDuringSurvey: Set<ID>? = []
        var bytesSinceSurvey = 0
        var writeCount = 0
        var record = RecordState.saved
    }

    private enum RecordState {
        case saved
        case outdated
        case awaitingSave
    }

    private static var mostEarlyUses: Int { 65_536 }

    private let state = Locked<State?>(nil)
    /// Spares a store without a limit the lock, at each of its reads and writes.
    private let isOpen = Atomic(false)
    /// Ends once writes should no longer wait for the first survey.
    private let opening = Locked<Task<Void, Never>?>(nil)
    private let hasSaveFailed = Locked(false)

    package init() {}

    /// Whether the first survey has ended, so that the books cover the whole store.
    package var isComplete: Bool { state.withLock { $0 != nil && $0?.earlyUses == nil } }

    package var size: Int { state.withLock { $0?.ledger.size ?? 0 } }

    /// Has the tier's metrics give its size, from when the books are complete.
    package func showSize(in info: LayerInfo) {
        info.meter.takeSize { [weak self] in
            self?.state.withLock { $0?.earlyUses == nil ? $0.map { ($0.ledger.count, $0.ledger.size) } : nil }
        }
    }

    /// Opens the books with the first survey begun, and calls `survey` to carry it out, unless they are open already.
    func open(limit: Int, survey: @escaping @Sendable () async -> Void) {
        opening.withLock { opening in
            guard opening == nil else { return }
            isOpen.store(true, ordering: .sequentiallyConsistent)
            state.withLock { $0 = State(ledger: EvictionLedger(limit: limit)) }
            opening = Worker.detach(survey)
        }
    }

    /// Returns once a small store has been surveyed, or a large one has been found to be large.
    package func waitForOpening() async {
        if !isComplete { await opening.withLock { $0 }?.value }
    }

    // MARK: This process's work

    /// Returns whether the record now needs a save that has yet to be scheduled.
    func noteUse(of id: ID) -> Bool {
        whileOpen { state in
            if let count = state.earlyUses?.count {
                if count < Self.mostEarlyUses { state.earlyUses?.append(id) }
                return false
            }
            if state.ledger.noteUse(of: id) { Self.outdate(&state) }
            return state.record == .outdated
        } ?? false
    }

    /// Comes before a write shows in the store, where a survey would take it for another process's.
    func willWrite(_ id: ID) { whileOpen { $0.changedDuringSurvey?.insert(id) } }

    package func noteWrite(of entry: @autoclosure () -> LedgerEntry<ID>) {
        whileOpen { state in
            let entry = entry()
            let sizeBefore = state.ledger.size
            state.ledger.noteWrite(of: entry)
            state.changedDuringSurvey?.insert(entry.id)
            // A download is noted again and again as it grows.
            let added = entry.isExempt ? max(state.ledger.size - sizeBefore, 0) : entry.size
            state.bytesSinceSurvey = state.bytesSinceSurvey.addingClamped(added)
            state.writeCount += 1
        }
    }

    package func noteRemoval(of id: ID) {
        whileOpen { state in
            state.ledger.noteRemoval(of: id)
            state.changedDuringSurvey?.insert(id)
        }
    }

    /// Takes the entry that is least worth keeping off the books, for the caller to delete.
    package func nextVictim(limit: Int) -> ID? { whileOpen { Self.evict(&$0, limit: limit) } ?? nil }

    /// The same, but only if the entries on the books exceed the limit.
    func nextVictim(ifOver limit: Int) -> ID? {
        whileOpen { $0.ledger.size > limit ? Self.evict(&$0, limit: limit) : nil } ?? nil
    }

    // MARK: What others did

    /// Notes entries that are known to be in the store now.
    package func noteFound(_ entries: [LedgerEntry<ID>]) {
        whileOpen { state in
            for entry in entries where state.ledger.noteFound(entry) { state.changedDuringSurvey?.insert(entry.id) }
        }
    }

    /// Forgets every entry if `isStoreGone`, unless one was written meanwhile. Returns what `isStoreGone` did.
    func forgetAll(if isStoreGone: () throws -> Bool) rethrows -> Bool {
        let writeCount = whileOpen { $0.writeCount }
        guard try isStoreGone() else { return false }
        whileOpen { state in
            guard state.writeCount == writeCount else { return }
            for entry in state.ledger.entries { state.ledger.noteRemoval(of: entry.id) }
        }
        return true
    }

    /// Begins a survey, and returns true, if a quarter of the limit has been written since the last.
    func beginSurveyIfDue(limit: Int) -> Bool {
        whileOpen { state in
            guard state.bytesSinceSurvey > limit / 4, state.changedDuringSurvey == nil else { return false }
            (state.changedDuringSurvey, state.bytesSinceSurvey) = ([], 0)
            return true
        } ?? false
    }

    func abandonSurvey() { whileOpen { $0.changedDuringSurvey = nil } }

    /// Brings the books in line with what a survey found. Returns whether any of that was new.
    func endSurvey(found: [LedgerEntry<ID>], record: UseRecord?) -> Bool {
        whileOpen { state in
            let changed = state.changedDuringSurvey.take() ?? []
            let (ledger, found) = (state.ledger, found.filter { !changed.contains($0.id) })
            guard let earlyUses = state.earlyUses.take() else {
                let present = changed.union(found.lazy.map(\.id))
                for entry in ledger.entries where !present.contains(entry.id) { ledger.noteRemoval(of: entry.id) }
                return found.count(where: ledger.noteFound) > 0
            }
            let entries = found + ledger.entries.filter { changed.contains($0.id) }
            state.ledger = EvictionLedger(limit: ledger.limit, entries: entries, record: record ?? UseRecord())
            if earlyUses.count(where: state.ledger.noteUse) > 0 { Self.outdate(&state) }
            return !found.isEmpty
        } ?? false
    }

    // MARK: The record

    /// If the record needs a save that has yet to be scheduled, returns how many entries it has.
    func beginSave() -> Int? {
        whileOpen { state -> Int? in
            guard state.record == .outdated, state.earlyUses == nil else { return nil }
            state.record = .awaitingSave
            return state.ledger.count
        } ?? nil
    }

    /// The record, if it has changed since it was last taken.
    func takeRecord() -> UseRecord? {
        whileOpen { state -> UseRecord? in
            guard state.record != .saved, state.earlyUses == nil else { return nil }
            state.record = .saved
            return state.ledger.record
        } ?? nil
    }

    /// Returns whether this is the first save to fail.
    func noteFailedSave() -> Bool { hasSaveFailed.withLock { !exchange(&$0, with: true) } }

    private static func evict(_ state: inout State, limit: Int) -> ID? {
        state.ledger.limit = limit
        outdate(&state)
        let victim = state.ledger.evict()
        // It is still in the store, and a survey that ended before its deletion would put it back on the books.
        if let victim { state.changedDuringSurvey?.insert(victim) }
        return victim
    }

    private static func outdate(_ state: inout State) {
        if state.record == .saved { state.record = .outdated }
    }

    @discardableResult
    private func whileOpen<Result>(_ body: (inout State) -> Result) -> Result? {
        guard isOpen.load(ordering: .sequentiallyConsistent) else { return nil }
        return state.withLock { stored in
            // Taken out, so that its collections are changed in place.
            guard var state = stored.take() else { return nil }
            defer { stored = state }
            return body(&state)
        }
    }
}
