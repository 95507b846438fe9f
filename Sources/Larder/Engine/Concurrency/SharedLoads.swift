/// The load that the current task works for.
private enum CurrentLoad {
    @TaskLocal static var place: (node: WaitNode, depth: Int)?
}

/// The loads in flight, one for each key, shared by all who ask while it is still current.
package final class SharedLoads<Key: Hashable & Sendable, Output: Sendable>: Sendable {
    /// Unchecked: `waiters` and `task` are only touched under the lock of `flights`.
    private final class Flight: @unchecked Sendable {
        let reservation: Reservation
        let node = WaitNode()
        var waiters = IDTable<Promise<Output>>()
        var task: Task<Void, Never>?

        init(_ reservation: Reservation) { self.reservation = reservation }
    }

    private let flights = Locked<[Key: Flight]>([:])

    package init() {}

    /// How many callers wait for the key's current load.
    package func waiterCount(forKey key: Key) -> Int {
        flights.withLock { $0[key]?.waiters.elements.count ?? 0 }
    }

    /// Joins the key's load, or starts `load` on the ``Worker`` if there is none or it has been superseded.
    ///
    /// With `afresh` it supersedes the key's load itself. The load is cancelled when its last waiter is. This
    /// takes over `reservation` and ends it.
    package func join(
        _ key: Key, reservation: Reservation, layer: String, afresh: Bool = false,
        load: @escaping @Sendable () async throws -> Output
    ) async throws -> Output {
        guard !Task.isCancelled else {
            reservation.end()
            throw CancellationError()
        }
        let answer = Promise<Output>()
        let (flight, waiter) = flights.withLock { flights in
            if afresh { flights[key]?.reservation.supersede() }
            let flight = flights[key].flatMap { $0.reservation.isSuperseded ? nil : $0 } ?? Flight(reservation)
            flights[key] = flight
            return (flight, flight.waiters.add(answer))
        }
        defer { leave(flight, forKey: key, waiter) }
        let isLeader = flight.reservation === reservation
        if !isLeader { reservation.end() }

        let enclosing = CurrentLoad.place
        guard enclosing?.node.beginWaiting(for: flight.node) ?? true else {
            throw StorageError(
                .circularLoad, layer: layer, key: key,
                message: "the load of \(StorageError.quote(key)) waits for itself. A loader must not read its own key.")
        }
        defer { enclosing?.node.endWaiting(for: flight.node) }

        let depth = (enclosing?.depth ?? 0) + 1
        if isLeader { start(flight, forKey: key, depth: depth, load) }
        return try await withTaskCancellationHandler {
            try await isLeader ? answer.value() : Slots.pausing { try await answer.value() }
        } onCancel: {
            // At once, or a slot that another cancelled load gives back would start this one. That is a recursion
            // through nested loads, so now and then it is left to the `defer`, to spare the stack.
            if !depth.isMultiple(of: 16) { leave(flight, forKey: key, waiter) }
        }
    }

    /// Stops the loads of `keys` from filling and from taking new waiters.
    package func supersede(_ keys: [Key]) {
        flights.withLock { flights in
            for key in keys { flights[key]?.reservation.supersede() }
        }
    }

    package func supersedeAll() {
        flights.withLock { flights in
            for flight in flights.values { flight.reservation.supersede() }
        }
    }

    private func start(
        _ flight: Flight, forKey key: Key, depth: Int, _ load: @escaping @Sendable () async throws -> Output
    ) {
        let task = Worker.start { [self] in
            let result = await CurrentLoad.$place.withValue((flight.node, depth)) { await Result.of(load) }
            let waiters = flights.withLock { flights in
                if flights[key] === flight { flights[key] = nil }
                return flight.waiters.removeAll()
            }
            flight.reservation.end()
            for waiter in waiters { waiter.resolve(result) }
        }
        flights.withLock { _ in flight.task = task }
    }

    private func leave(_ flight: Flight, forKey key: Key, _ waiter: UInt64) {
        let abandoned = flights.withLock { flights -> Task<Void, Never>? in
            guard flight.waiters.remove(waiter) != nil, flight.waiters.elements.isEmpty else { return nil }
            if flights[key] === flight { flights[key] = nil }
            flight.reservation.supersede()
            return flight.task
        }
        abandoned?.cancel()
    }
}
