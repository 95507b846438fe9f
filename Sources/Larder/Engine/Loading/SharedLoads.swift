/// A flight could not serve the key, which must be asked for again, alone and with a task of its own.
///
/// Either following the flight might have closed a circle of waits, or a load on the spot had to wait.
struct AskAgain: Error {}

/// The loads in flight, shared key by key among all who ask while they are still current.
///
/// A *flight* loads the keys that its first caller found nobody loading. It is *open* while callers can take a seat on
/// it, *superseded* for a key once that key's miss is, *abandoned* and cancelled when its last seat is given up, and
/// *landed* when its misses have their readings.
package final class SharedLoads: Sendable {
    /// A subclass gives each miss its reading in `run()`, and then calls ``land(_:)``.
    ///
    /// Unchecked: `misses` is complete before the lock of `seats` is first released. The other variables are only used
    /// under it.
    class Flight: Errand, @unchecked Sendable {
        @exclusivity(unchecked) fileprivate(set) final var misses = Batch<Miss>()
        @exclusivity(unchecked) fileprivate final var seatCount = 0
        /// Nil once it has landed.
        @exclusivity(unchecked) fileprivate final var waiters: [Promise<Void>]? = []
        /// Begun when the load first asks for its reporter.
        @exclusivity(unchecked) fileprivate final var report: ProgressBoard<AnyKey>.Run?
        /// The shared work that its first caller does.
        fileprivate final let enclosing: WaitNode?
        final let isOnTheSpot: Bool
        private final let loads: SharedLoads

        /// - Parameter onTheSpot: For one key whose load never suspends. It needs no task on the ``Worker``, since nobody
        ///   can be left waiting and there is no moment at which to cancel it.
        init(of loads: SharedLoads, onTheSpot: Bool = false) {
            (self.loads, isOnTheSpot, enclosing) = (loads, onTheSpot, .current)
            super.init(within: enclosing)
        }

        override final var isShared: Bool { misses.count > 1 }

        override final var progressReporter: LoadProgressReporter? {
            loads.seats.withLock { _ in
                if report == nil, waiters != nil, !isShared { report = loads.progress.begin(misses[0].key) }
                return report?.reporter
            }
        }

        /// Starting inline and cancelling at once both recurse through nested loads. Now and then, spare the stack.
        fileprivate final var mayRecurse: Bool { !depth.isMultiple(of: 16) }

        final func land(_ misses: Batch<Miss>) { loads.land(self, misses) }
    }

    /// Unchecked: it only adds a constant.
    private final class ClosureFlight: Flight, @unchecked Sendable {
        private let load: @Sendable () async throws -> AnyEntry?

        init(of loads: SharedLoads, _ load: @escaping @Sendable () async throws -> AnyEntry?) {
            self.load = load
            super.init(of: loads)
        }

        override nonisolated(nonsending) func run() async {
            misses[0].settle(await .of(load))
            land(misses)
        }
    }

    /// How a miss gets its reading.
    enum Place {
        case leading
        case following(Flight, leader: Miss)
        /// Following would have closed a circle.
        case refused(WaitNode.Circle)
    }

    package let progress = ProgressBoard<AnyKey>()

    private typealias Seats = KeyTable<AnyKey, (flight: Flight, leader: Miss)>

    private let seats = Locked(Seats())

    package init() {}

    /// How many seats are taken on the key's current flight.
    package func waiterCount(forKey key: AnyKey) -> Int { seats.withLock { $0[key]?.flight.seatCount ?? 0 } }

    /// Joins the load of one key, or starts it.
    package nonisolated(nonsending) func join(
        _ miss: Miss, layer: LayerInfo, afresh: Bool, load: @escaping @Sendable () async throws -> AnyEntry?
    ) async throws -> AnyEntry? {
        try await join(Batch(miss), or: ClosureFlight(of: self, load), layer: layer, afresh: afresh)[0].get()
    }

    /// Joins the flights of those keys that have one, and starts `own` for the others. It ends the misses.
    ///
    /// - Parameter afresh: Whether the flights under way are superseded rather than joined.
    @inline(__always)
    nonisolated(nonsending) func join(_ misses: Batch<Miss>, or own: Flight, layer: LayerInfo, afresh: Bool) async
        -> Readings
    {
        guard !Task.isCancelled else {
            for miss in misses { miss.end() }
            return misses.map { _ in .failure(CancellationError()) }
        }
        board(misses, or: own, afresh: afresh)
        if own.misses.count < misses.count { follow(misses, besides: own, in: layer) }
        defer {
            if let caller = own.enclosing { for flight in flights(of: misses, own) { caller.endWaiting(for: flight) } }
        }

        if own.isOnTheSpot, !own.misses.isEmpty {
            await own.run()
        } else {
            let hasLanded = await withTaskCancellationHandler {
                if !own.misses.isEmpty { WaitNode.$current.withValue(own) { own.start(inline: own.mayRecurse) } }
                return isOver(misses, own) ? true : await waitForLandings(of: misses, own)
            } onCancel: {
                // At once, or a slot that another cancelled load gives back would start this one.
                if own.mayRecurse { leave(misses, own) } else { Worker.detach { self.leave(misses, own) } }
            }
            guard hasLanded else { return misses.map { _ in .failure(CancellationError()) } }
        }
        return misses.map { $0.isWellLoaded ? .success($0.entry) : Self.reading(of: $0, own, layer) }
    }

    /// Stops the loads of `keys` from filling and from taking new callers.
    package func supersede(_ keys: some Sequence<AnyKey>) {
        seats.withLock { seats in
            for key in keys { seats[key]?.leader.supersede() }
        }
    }

    package func supersedeAll() {
        seats.withLock { seats in
            for key in seats.keys { seats[key]?.leader.supersede() }
        }
    }

    // MARK: Transitions

    private func board(_ misses: Batch<Miss>, or own: Flight, afresh: Bool) {
        seats.withLock { seats in
            misses.visit { miss in
                if let (flight, leader) = seats[miss.key], !leader.isSuperseded {
                    if !afresh || flight === own {
                        // A load on the spot is not in the graph of waits, and may be the task that this caller blocks.
                        let mayBeCaller = flight.isOnTheSpot && Worker.blocksTask
                        let circle = mayBeCaller ? .apparent : own.enclosing?.beginWaiting(for: flight) ?? .none
                        if circle == .none { flight.seatCount += 1 }
                        if circle != .apparent || misses.count > 1 || own.isOnTheSpot {
                            miss.place = circle == .none ? .following(flight, leader: leader) : .refused(circle)
                            miss.isLate = leader.isLoaded.load(ordering: .relaxed)
                            return
                        }
                    }
                    leader.supersede()
                }
                own.misses.append(miss)
                own.seatCount += 1
                _ = own.enclosing?.beginWaiting(for: own)
                seats[miss.key] = (own, miss)
            }
        }
    }

    @inline(never)
    private func follow(_ misses: Batch<Miss>, besides own: Flight, in layer: LayerInfo) {
        for miss in misses {
            if case .leading = miss.place { continue }
            if miss.isLate { miss.boardingTime = layer.now.timeIntervalSinceReferenceDate }
            if case .following(let flight, _) = miss.place, flight !== own { flight.promote(to: .ofTask) }
            miss.end()
        }
    }

    /// The misses end between the closing and the announcement: nobody may follow an ended one, or return before it has ended.
    private func land(_ flight: Flight, _ misses: Batch<Miss>) {
        let isAlone = seats.withLock { seats in
            close(flight, misses, &seats)
            // Its only caller is then this very task.
            return flight.isOnTheSpot && flight.seatCount == 1
        }
        misses.visit { $0.end() }
        if !isAlone || !progress.isUnused { announceLanding(of: flight) }
    }

    @inline(never)
    private func announceLanding(of flight: Flight) {
        let waiters = seats.withLock { _ in flight.waiters.take() } ?? []
        defer { for waiter in waiters { waiter.resolve(.success(())) } }
        guard !progress.isUnused else { return }
        flight.report?.end()
        for miss in flight.misses { progress.noteEnd(ofLoadOf: miss.key) }
    }

    private func leave(_ misses: Batch<Miss>, _ own: Flight) {
        let abandoned = seats.withLock { seats in
            flights(of: misses, own).filter { flight in
                flight.seatCount -= 1
                guard flight.seatCount == 0, flight.waiters != nil else { return false }
                close(flight, flight.misses, &seats)
                for miss in flight.misses { miss.supersede() }
                return true
            }
        }
        for flight in abandoned {
            flight.cancel()
            // Its leases go back now, since a loader may be slow to stop.
            for miss in flight.misses { miss.end() }
        }
    }

    private func close(_ flight: Flight, _ misses: Batch<Miss>, _ seats: inout Seats) {
        misses.visit { seats.change($0.key) { if $0?.flight === flight { $0 = nil } } }
    }

    // MARK: Waiting

    /// The flight of each seat that a caller has taken.
    private func flights(of misses: Batch<Miss>, _ own: Flight) -> [Flight] {
        misses.compactMap { miss in
            switch miss.place {
            case .leading: own
            case .following(let flight, _): flight
            case .refused: nil
            }
        }
    }

    private func isOver(_ misses: Batch<Miss>, _ own: Flight) -> Bool {
        own.misses.count == misses.count && seats.withLock { _ in own.waiters == nil }
    }

    /// Returns false if the task is cancelled first.
    private func waitForLandings(of misses: Batch<Miss>, _ own: Flight) async -> Bool {
        let isFollowing = own.misses.count < misses.count
        for flight in flights(of: misses, own) {
            let landing = Promise<Void>()
            guard seats.withLock({ _ in flight.waiters?.append(landing) }) != nil else { continue }
            let waited: Void? = try? await isFollowing ? Slots.pausing(during: landing.value) : landing.value()
            guard waited != nil else { return false }
        }
        return true
    }

    @inline(never)
    private static func reading(of miss: Miss, _ own: Flight, _ layer: LayerInfo) -> Reading<AnyValue> {
        switch miss.place {
        case .leading: own.isOnTheSpot && miss.failure is CancellationError ? .failure(AskAgain()) : miss.reading
        case .following(_, let leader) where leader.hasRunOut(before: miss): .success(leader.lateEntry)
        case .following(let flight, let leader): reading(of: leader, flight, layer)
        case .refused(.real): .failure(circularLoad(of: miss.key, layer))
        case .refused: .failure(AskAgain())
        }
    }

    private static func circularLoad(of key: AnyKey, _ layer: LayerInfo) -> StorageError {
        StorageError(
            .circularLoad, layer: layer.tierName, key: key,
            message: "the load of \(StorageError.quote(key)) waits for itself. A loader must not read its own key.")
    }
}
