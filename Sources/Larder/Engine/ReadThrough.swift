/// Reads a front, and on a miss loads the value once for all callers and fills the front with it.
///
/// `combined`, `backed` and `retrieve(forKey:orLoad:)` all read this way.
struct ReadThrough<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// What a look at the front gave.
    enum Look: Sendable {
        case found(Entry<Value>?)
        /// The front was not read, or could not be. Whatever it holds is to be replaced.
        case skipped

        var entry: Entry<Value>? {
            if case .found(let entry) = self { entry } else { nil }
        }

        /// The stored entry, unless it has been stale for longer than `limit`. Without a limit it must be fresh.
        func entry(staleForAtMost limit: Duration?, _ front: any Layer<Key, Value>) -> Entry<Value>? {
            guard let entry, !entry.isMadeUp else { return nil }
            let limit = entry.metadata.mustRevalidate ? nil : limit
            return entry.metadata.isFresh(at: front.info.now.adding(.zero - (limit ?? .zero))) ? entry : nil
        }
    }

    /// A loaded value on its way into the front.
    struct Fill: Sendable {
        let key: Key
        let loaded: Entry<Value>?
        let isNeeded: Bool
        let replacesStale: Bool
        /// If not, nobody knows whether the front has a copy.
        let wasFrontRead: Bool
        let request: Request

        /// Whether the fill is news to observers, and no later write has overtaken it.
        var isRefresh: Bool { isNeeded && replacesCopy && request.reservation?.isSuperseded == false }

        /// Whether the front may have held an older copy when the load began.
        var replacesCopy: Bool { replacesStale || request.bypassesCopies }

        /// Returns the entry to answer with. A fill that fails is reported, and does not fail the read.
        func land(in front: any Layer<Key, Value>) async -> Entry<Value>? {
            guard isNeeded else { return loaded }
            do {
                var copy = loaded
                copy?.isFromOrigin = false
                var stored = try await front.apply([Mutation(key: key, entry: copy)], request)?.first?.entry ?? loaded
                stored?.isFromOrigin = loaded?.isFromOrigin ?? false
                return stored
            } catch {
                front.info.report(error)
                return loaded
            }
        }
    }

    /// Ends a load whose entry expired while the front was being filled.
    private struct ExpiredMeanwhile: Error {
        let entry: Entry<Value>?
    }

    let front: any Layer<Key, Value>
    let loads: SharedLoads<Key, Entry<Value>?>
    let look: @Sendable (Key, Request) async throws -> Look
    let load: @Sendable (Key, Request) async throws -> Entry<Value>?
    let finish: @Sendable (Fill) async throws -> Entry<Value>?

    /// Reads through, with `author` as the layer that the loads and fills are signed by.
    func read(_ key: Key, _ request: Request, author: some AnyObject & Sendable) async throws -> Entry<Value>? {
        do { return try await attempt(key, request, author: author) } catch is ExpiredMeanwhile {}
        // Only once more: where a lifetime is shorter than a fill takes, every load would end so.
        do { return try await attempt(key, request, author: author) } catch let late as ExpiredMeanwhile {
            return late.entry
        }
    }

    private func attempt(_ key: Key, _ request: Request, author: some AnyObject & Sendable) async throws
        -> Entry<Value>?
    {
        var request = request
        request.staleness = request.staleness.union(front.info.staleness)
        // The reservation comes before the look, so that no change can slip in between the miss and the load.
        let reservation = reserve(key)
        let seen: Look
        do {
            seen = try await look(at: key, request.signed(by: author, reservation: reservation))
        } catch {
            reservation.end()
            throw error
        }
        if let answer = answer(in: seen, request) {
            reservation.end()
            return answer
        }
        if !request.awaitsRefresh, let stale = seen.entry(staleForAtMost: request.staleness.whileRefreshing, front) {
            refreshInBackground(key, request, after: seen, under: reservation, author: author)
            return stale
        }
        do {
            return try await join(key, request, after: seen, under: reservation, author: author)
        } catch let late as ExpiredMeanwhile {
            throw late
        } catch  where request.staleness.limitOnError != nil && seen.entry != nil && error.isOutage {
            // It looks again, since the entry may have been removed during the load.
            let latest = try await look(at: key, request.signed(by: author))
            guard var stale = latest.entry(staleForAtMost: request.staleness.limitOnError, front) else { throw error }
            front.info.report(error)
            // It is the best answer there is, so an outer reader must not go on to its own back.
            stale.isFromOrigin = true
            return stale
        }
    }

    private func reserve(_ key: Key) -> Reservation {
        let reservation = Reservation(for: .load)
        front.reserve([key], reservation)
        return reservation
    }

    /// Asks the front for its best entry. What to do about a stale one is decided here, and not within the front.
    private func look(at key: Key, _ request: Request) async throws -> Look {
        var request = request.withoutKnownOrigin
        request.awaitsRefresh = true
        return try await look(key, request)
    }

    /// A default stands for a miss, which the tier behind may yet answer.
    private func answer(in look: Look, _ request: Request) -> Entry<Value>? {
        guard let entry = look.entry else { return nil }
        if case .defaulted = entry.provenance { return nil }
        if entry.isFromOrigin { return entry }
        return request.staleness.wantsRefresh(of: entry.metadata, at: front.info.now) ? nil : entry
    }

    private func join(
        _ key: Key, _ request: Request, after seen: Look, under reservation: Reservation, author: AnyObject
    ) async throws -> Entry<Value>? {
        var reservation = reservation
        if reservation.isSuperseded {
            // A load that starts out superseded could not be shared.
            reservation.end()
            reservation = reserve(key)
            reservation.noteFill()
        }
        let request = request.signed(by: author, reservation: reservation)
        // A load that is under way may have read a copy, or read the origin too early for a refresh.
        return try await loads.join(
            key, reservation: reservation, layer: front.info.tierName, afresh: request.bypassesCopies
        ) {
            [reservation] in
            try await loadAndFill(key, request, after: seen, under: reservation)
        }
    }

    private func refreshInBackground(
        _ key: Key, _ request: Request, after seen: Look, under reservation: Reservation,
        author: some AnyObject & Sendable
    ) {
        guard loads.waiterCount(forKey: key) == 0 else { return reservation.end() }
        var request = request
        request.awaitsRefresh = true
        // The layers above have their answer by then, and must hear of the fill as news.
        request.authors = []
        Worker.detach { [request] in
            do {
                _ = try await join(key, request, after: seen, under: reservation, author: author)
            } catch {
                if !(error is ExpiredMeanwhile) { front.info.report(error) }
            }
        }
    }

    private func loadAndFill(
        _ key: Key, _ request: Request, after firstLook: Look, under reservation: Reservation
    ) async throws -> Entry<Value>? {
        var seen = firstLook
        await front.claim(key, reservation, through: Guards())
        if reservation.sawFill, case .found = seen {
            seen = try await look(at: key, request)
            if let answer = answer(in: seen, request) { return answer }
        }
        let stale = seen.entry.flatMap { $0.isMadeUp ? nil : $0 }
        var loaded = try await load(key, request, revalidating: stale)
        if let tags = loaded.flatMap({ request.tagger?(key, $0.value) }) { loaded?.metadata.tags.formUnion(tags) }

        let wasFrontRead = if case .found = seen { true } else { false }
        let frontWasEmpty = wasFrontRead && stale == nil
        let isNeeded = loaded.map { !$0.isMadeUp } ?? !frontWasEmpty
        var request = request.forFront(.fill, under: reservation)
        if loaded?.metadata.isUsable(at: front.info.now) == false { request.isFleeting = true }
        let fill = Fill(
            key: key, loaded: loaded, isNeeded: isNeeded, replacesStale: stale != nil, wasFrontRead: wasFrontRead,
            request: request)
        let deadline = loaded?.isFromOrigin == false ? loaded?.metadata.expiresAt : nil
        let wasAlive = deadline.map { front.info.now < $0 } ?? false
        let answer = try await finish(fill) ?? (stale == nil ? seen.entry : nil)
        if wasAlive, let deadline, deadline <= front.info.now { throw ExpiredMeanwhile(entry: answer) }
        return answer
    }

    private func load(_ key: Key, _ request: Request, revalidating stale: Entry<Value>?) async throws -> Entry<Value>? {
        var request = request
        request.knownOrigin = stale?.metadata.origin ?? [:]
        request.frontHoldsDeadlines = request.frontHoldsDeadlines || front.info.capabilities.contains(.metadata)
        do {
            return try await load(key, request)
        } catch let answer as NotModified {
            guard var confirmed = stale else { throw answer }
            confirmed.metadata.freshUntil = answer.metadata.freshUntil
            confirmed.metadata.expiresAt = answer.metadata.expiresAt
            confirmed.metadata.origin.merge(answer.metadata.origin) { $1 }
            confirmed.isFromOrigin = answer.isFromOrigin
            return confirmed
        }
    }
}

extension ReadThrough {
    /// Reads through a front that may hold the only copy of a value, so that its failures are the caller's.
    init(
        overlay front: any Layer<Key, Value>, loads: SharedLoads<Key, Entry<Value>?>, fills: Bool = true,
        load: @escaping @Sendable (Key, Request) async throws -> Entry<Value>?
    ) {
        let holdsOnlyFills = fills && !front.info.reachesOrigin
        self.init(
            front: front, loads: loads,
            look: { $1.depth == .origin && holdsOnlyFills ? .skipped : .found(try await front.read($0, $1)) },
            load: load,
            finish: { fills ? await $0.land(in: front) : $0.loaded })
    }
}
