/// A loader read a key that is being loaded in one batch with its own. The key must be asked for again, alone.
struct CircleThroughBatch: Error {}

/// The loads in flight, shared key by key among all who ask while they are still current.
///
/// A *flight* loads the keys that its first caller found nobody loading. It is *open* while callers can take a seat on
/// it, *superseded* for a key once that key's detector is, *abandoned* and cancelled when its last seat is given
/// up, and *landed* when it has its outcomes.
package final class SharedLoads<Key: Hashable & Sendable, Output: Sendable>: Sendable {
    package typealias Outcome = Result<Output, any Error>
    /// A key, with the detector under which this caller would load it.
    package typealias Wanted = (key: Key, detector: ChangeDetector)

    /// Unchecked: `wanted` is complete before the lock of `seats` is first released. The rest is only used under it.
    private final class Flight: WaitNode, @unchecked Sendable {
        let errand = Errand()
        var wanted = Batch<Wanted>()
        var seatCount = 0
        var waiters: [Promise<Void>] = []
        var outcomes: Batch<Outcome>?

        override var isShared: Bool { wanted.count > 1 }
    }

    private struct Seat {
        let flight: Flight
        let index: Int

        var detector: ChangeDetector { flight.wanted[index].detector }
    }

    private let seats = Locked<[Key: Seat]>([:])

    package init() {}

    /// How many seats are taken on the key's current flight.
    package func waiterCount(forKey key: Key) -> Int { seats.withLock { $0[key]?.flight.seatCount ?? 0 } }

    /// Joins the loads of those keys that have one, and starts one `load` on the ``Worker`` for the others.
    ///
    /// It takes over the detectors, and ends them.
    ///
    /// - Parameters:
    ///   - afresh: Whether the loads under way are superseded rather than joined.
    ///   - load: Gets the positions of its keys in `wanted`, and gives an outcome for each.
    package func join(
        _ wanted: Batch<Wanted>, layer: LayerInfo, afresh: Bool = false,
        load: @escaping @Sendable (Batch<Int>) async -> Batch<Outcome>
    ) async -> Batch<Outcome> {
        guard !Task.isCancelled else {
            for (_, detector) in wanted { detector.end() }
            return wanted.map { _ in .failure(CancellationError()) }
        }
        let enclosing = WaitNode.current
        let own = Flight()
        let taken = seats.withLock { seats in
            wanted.map { board($0, &seats, or: own, from: enclosing?.node, afresh: afresh, isAlone: wanted.count == 1) }
        }
        var led = Batch<Int>()
        for (position, (_, detector)) in wanted.enumerated() {
            if taken[position].seat?.detector === detector { led.append(position) } else { detector.end() }
        }
        defer { for (seat, _) in taken { if let seat { enclosing?.node.endWaiting(for: seat.flight) } } }

        // Starting inline and cancelling at once both recurse through nested loads. Now and then, spare the stack.
        let depth = (enclosing?.depth ?? 0) + 1
        let isDirect = !depth.isMultiple(of: 16)
        let hasLanded = await withTaskCancellationHandler { [led] in
            if !led.isEmpty { start(own, depth: depth, inline: isDirect) { await load(led) } }
            return await (try? wait(for: taken, pausing: led.count < wanted.count)) != nil
        } onCancel: {
            // At once, or a slot that another cancelled load gives back would start this one.
            if isDirect { leave(taken) } else { Worker.detach { self.leave(taken) } }
        }
        return Batch(
            of: zip(wanted, taken).lazy.map { wanted, place in
                guard let seat = place.seat else { return .failure(Self.error(place.circle, wanted.key, layer)) }
                return hasLanded
                    ? seat.flight.outcomes?[seat.index] ?? .failure(CancellationError()) : .failure(CancellationError())
            })
    }

    /// Stops the loads of `keys` from filling and from taking new callers.
    package func supersede(_ keys: some Sequence<Key>) {
        seats.withLock { seats in
            guard !seats.isEmpty else { return }
            for key in keys { seats[key]?.detector.supersede() }
        }
    }

    package func supersedeAll() {
        seats.withLock { seats in
            for seat in seats.values { seat.detector.supersede() }
        }
    }

    /// A seat, or the circle that there would be with it.
    private typealias Place = (seat: Seat?, circle: WaitNode.Circle)

    private func board(
        _ wanted: Wanted, _ seats: inout [Key: Seat], or own: Flight, from enclosing: WaitNode?, afresh: Bool,
        isAlone: Bool
    ) -> Place {
        if let seat = seats[wanted.key], !seat.detector.isSuperseded {
            if !afresh || seat.flight === own {
                let circle = enclosing?.beginWaiting(for: seat.flight) ?? .none
                if circle == .none { seat.flight.seatCount += 1 }
                if circle != .apparent || !isAlone { return (circle == .none ? seat : nil, circle) }
            }
            seat.detector.supersede()
        }
        let seat = Seat(flight: own, index: own.wanted.count)
        own.wanted.append(wanted)
        own.seatCount += 1
        _ = enclosing?.beginWaiting(for: own)
        seats[wanted.key] = seat
        return (seat, .none)
    }

    private func start(
        _ flight: Flight, depth: Int, inline: Bool, _ load: @escaping @Sendable () async -> Batch<Outcome>
    ) {
        flight.errand.start(inline: inline) { [self] in
            let outcomes = await WaitNode.$current.withValue((flight, depth)) { await load() }
            seats.withLock { close(flight, &$0) }
            for (_, detector) in flight.wanted { detector.end() }
            let waiters = seats.withLock { _ in
                flight.outcomes = outcomes
                return exchange(&flight.waiters, with: [])
            }
            for waiter in waiters { waiter.resolve(.success(())) }
        }
    }

    private func wait(for places: Batch<Place>, pausing: Bool) async throws {
        for case (let seat?, _) in places {
            let landing = seats.withLock { _ -> Promise<Void>? in
                guard seat.flight.outcomes == nil else { return nil }
                seat.flight.waiters.append(Promise())
                return seat.flight.waiters.last
            }
            guard let landing else { continue }
            try await pausing ? Slots.pausing(during: landing.value) : landing.value()
        }
    }

    private func leave(_ places: Batch<Place>) {
        let abandoned = seats.withLock { seats in
            places.compactMap { place -> Flight? in
                guard let flight = place.seat?.flight else { return nil }
                flight.seatCount -= 1
                guard flight.seatCount == 0, flight.outcomes == nil else { return nil }
                close(flight, &seats)
                for (_, detector) in flight.wanted { detector.supersede() }
                return flight
            }
        }
        for flight in abandoned { flight.errand.cancel() }
    }

    private func close(_ flight: Flight, _ seats: inout [Key: Seat]) {
        for (key, _) in flight.wanted {
            if let index = seats.index(forKey: key), seats.values[index].flight === flight { seats.remove(at: index) }
        }
    }

    private static func error(_ circle: WaitNode.Circle, _ key: Key, _ layer: LayerInfo) -> any Error {
        guard circle == .real else { return CircleThroughBatch() }
        return StorageError(
            .circularLoad, layer: layer.tierName, key: key,
            message: "the load of \(StorageError.quote(key)) waits for itself. A loader must not read its own key.")
    }
}
