import Larder
import LarderTesting

/// A dictionary with one mistake of the kind that backends make.
struct FlawedBackend: StorageBackend {
    enum Flaw: CaseIterable {
        case nothing
        case keepsFirstValue, peeksFirstValue, throwsOnMiss
        case ignoresRemovals, foldsCase, dropsEndOfBatch
        case listsTwice, ignoresOrder, ignoresLimit, listsExpired, clearsNothing
        case ignoresConditions, dropsTags, matchesTagPrefixes, mergesTags
        case dropsDeadlines, keepsOldDeadline, dropsSliding, failsAfterLongUse

        var brokenLaw: StorageLaw? {
            switch self {
            case .nothing: nil
            case .keepsFirstValue, .peeksFirstValue, .throwsOnMiss: .roundTrips
            case .ignoresRemovals: .removal
            case .foldsCase: .keyIndependence
            case .dropsEndOfBatch: .batches
            case .listsTwice, .ignoresOrder, .ignoresLimit: .listing
            case .clearsNothing: .clearing
            case .ignoresConditions: .conditionalWrites
            case .dropsTags, .matchesTagPrefixes, .mergesTags: .tags
            case .listsExpired, .dropsDeadlines, .keepsOldDeadline: .expiry
            case .dropsSliding: .slidingExpiry
            case .failsAfterLongUse: .randomRun
            }
        }
    }

    private struct State {
        var entries: [String: Entry<Int>] = [:]
        var firstEntries: [String: Entry<Int>] = [:]
        var writes = 0
    }

    let flaw: Flaw
    let context = BackendContext<String, Int>(
        name: "flawed",
        capabilities: [.listing, .orderedListing, .clearing, .metadata, .tags, .atomicBatches, .sharedUpdates])

    private let state = Locked(State())

    init(flaw: Flaw) { self.flaw = flaw }

    func peek(_ key: String) -> Entry<Int>? {
        state.withLock { flaw == .peeksFirstValue ? $0.firstEntries[key] : $0.entries[stored(key)] }
    }

    func read(_ key: String, options: ReadOptions) throws -> Entry<Int>? {
        let entry = state.withLock { $0.entries[stored(key)] }
        if entry == nil, flaw == .throwsOnMiss { throw StorageError(.unavailable) }
        return entry
    }

    func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) throws -> Entry<Int>? {
        let (key, now) = (stored(mutation.key), context.now)
        try state.withLock { state in
            let old = state.entries[key].flatMap { $0.metadata.isExpired(at: now) ? nil : $0 }
            guard condition.isMet(by: old?.metadata) || flaw == .ignoresConditions else {
                throw StorageError(.conflict)
            }
            state.writes += 1
            if flaw == .failsAfterLongUse, state.writes > 25 { return }
            state.entries[key] = replacement(of: old, by: mutation.entry)
            if state.firstEntries[key] == nil { state.firstEntries[key] = mutation.entry }
        }
        return nil
    }

    func write(batch mutations: [Mutation<String, Int>]) throws {
        let kept = flaw == .dropsEndOfBatch ? Array(mutations.prefix(1)) : mutations
        for mutation in kept { _ = try write(mutation, if: .always) }
    }

    func keys(matching query: KeyQuery) -> KeyPage<String> {
        let live = state.withLock { $0.entries }
            .filter { flaw == .listsExpired || !$0.value.metadata.isExpired(at: context.now) }
        var keys = live.filter { query.matches($0.key, tags: $0.value.metadata.tags) }.map(\.key).sorted()
        if query.range?.order == .reverse, flaw != .ignoresOrder { keys.reverse() }
        if let limit = query.range?.limit, flaw != .ignoresLimit { keys = Array(keys.prefix(limit)) }
        return KeyPage(keys) { [keys] in KeyPage(flaw == .listsTwice ? keys : []) }
    }

    func removeAll(matching query: KeyQuery) {
        if flaw == .clearsNothing, query.tag == nil { return }
        state.withLock { state in
            state.entries = state.entries.filter { key, entry in
                let tags = entry.metadata.tags
                return !query.matches(
                    key, tags: flaw == .matchesTagPrefixes ? Set(tags.map { "\($0.prefix(3))" }) : tags)
            }
        }
    }

    private func stored(_ key: String) -> String { flaw == .foldsCase ? key.lowercased() : key }

    private func replacement(of old: Entry<Int>?, by new: Entry<Int>?) -> Entry<Int>? {
        guard var new else { return flaw == .ignoresRemovals ? old : nil }
        switch flaw {
        case .keepsFirstValue: return old ?? new
        case .dropsTags: new.metadata.tags = []
        case .mergesTags: new.metadata.tags.formUnion(old?.metadata.tags ?? [])
        case .dropsDeadlines: new.metadata.expiresAt = nil
        case .keepsOldDeadline: new.metadata.expiresAt = new.metadata.expiresAt ?? old?.metadata.expiresAt
        case .dropsSliding: new.metadata.slidingLifetime = nil
        default: break
        }
        return new
    }
}
