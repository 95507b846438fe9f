/// The loads in flight, one for each key, shared by all who ask while it is still current.
package final class SharedLoads<Key: Hashable & Sendable, Output: Sendable>: Sendable {
    /// Unchecked: `waiters` and `task` are only touched under the lock of `flights`.
    private final class Flight: @unchecked Sendable {
        let reservation: Reservation
        let dependencies = LoadDependencies()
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
    /// The load is cancelled when its last waiter is. This takes over `reservation` and ends it.
    package func join(
        _ key: Key, reservation: Reservation, layer: String, load: @escaping @Sendable () async throws -> Output
    ) async throws -> Output {
        guard !Task.isCancelled else {
            reservation.end()
            throw CancellationError()
        }
        let answer = Promise<Output>()
        let (flight, waiter) = flights.withLock { flights in
            let flight = flights[key].flatMap { $0.reservation.isSuperseded ? nil : $0 } ?? Flight(reservation)
            flights[key] = flight
            return (flight, flight.waiters.add(answer))
        }
        defer { leave(flight, forKey: key, waiter) }
        let isLeader = flight.reservation === reservation
        if !isLeader { reservation.end() }

        let enclosing = LoadDependencies.current
        guard enclosing?.beginWaiting(for: flight.dependencies) ?? true else {
            throw StorageError(
                .circularLoad, layer: layer, key: key,
                message: "the load of \(StorageError.quote(key)) waits for itself. A loader must not read its own key.")
        }
        defer { enclosing?.endWaiting(for: flight.dependencies) }

        if isLeader { start(flight, forKey: key, load) } else { Slots.giveBackHeld() }
        return try await answer.value()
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

    private func start(_ flight: Flight, forKey key: Key, _ load: @escaping @Sendable () async throws -> Output) {
        let task = Worker.start { [self] in
            let result = await LoadDependencies.$current.withValue(flight.dependencies) { await Result.of(load) }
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
            let wasWaiting = flight.waiters.remove(waiter) != nil
            guard wasWaiting, flight.waiters.elements.isEmpty else { return nil }
            if flights[key] === flight { flights[key] = nil }
            flight.reservation.supersede()
            return flight.task
        }
        abandoned?.cancel()
    }
}
