extension CombinedLayer {
    private typealias Mutations = [Mutation<Key, Value>]

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        let keys = mutations.map(\.key)
        switch request.purpose {
        case .write, .copy:
            return try await writeThrough(keys, request) { try await back.apply(mutations, $0) }
        case .fill:
            return try await writeThrough(keys, request) { try await fillBack(mutations, $0) }
        case .eviction:
            return try await gates.run(keys) {
                let outcome = await Result.of { try await back.apply(mutations, request) }
                loads.supersede(keys)
                try await front.evict(keys, authors: request.authors)
                return try outcome.get()
            }
        }
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        // When only the front can hold a deadline, the update takes it from there.
        let copy = back.info.capabilities.contains(.metadata) ? nil : front.peek(key)?.metadata
        let stored = try await writeThrough([key], request) { request in
            let entry = try await back.update(key, request) { current in
                var current = current
                if let copy, current?.metadata.expiresAt == nil {
                    current?.metadata.expiresAt = copy.expiresAt
                    current?.metadata.slidingLifetime = copy.slidingLifetime
                }
                do { return try transform(current) } catch { throw Declined(reason: error) }
            }
            return [Mutation(key: key, entry: entry)]
        }
        return stored?.first?.entry
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        if !request.staysInCaches { try info.require(selection.clearingCapability) }
        let signed = request.signed(by: self)
        try await gates.runAlone {
            if front.info.capabilities.contains(.persistence) {
                try await front.removeAll(in: selection, Request(.eviction, authors: signed.authors))
            }
            do {
                try await back.removeAll(in: selection, signed)
                loads.supersedeAll()
                try await front.removeAll(in: selection, signed)
            } catch {
                loads.supersedeAll()
                await keeper.dropAndWait([nil], sparing: signed.authors)
                events.publishDoubt(about: [nil], request)
                throw error
            }
            if request.purpose != .eviction { events.publish(Event(cleared: selection, request)) }
        }
    }

    /// Takes the gate, writes the back, supersedes loads, writes the front, and only then tells observers.
    private func writeThrough(
        _ keys: [Key], _ request: Request, writeBack: (Request) async throws -> Mutations?
    ) async throws -> Mutations? {
        try await gates.run(keys, for: request) {
            // The gate only orders this stack's writes. The reservation notices those of other stacks and processes.
            let reservation = request.reservation ?? Reservation(for: .update)
            defer { if request.reservation == nil { reservation.end() } }
            var signed = request.signed(by: self, reservation: reservation)
            if request.reservation == nil { try await prepareFront(keys, signed, reservation) }

            var toBack = signed
            toBack.isSeededAbove = false
            toBack.frontHoldsDeadlines = request.frontHoldsDeadlines || front.info.capabilities.contains(.metadata)
            guard let stored = try await writingBack(keys, signed, { try await writeBack(toBack) }) else { return nil }
            loads.supersede(keys)

            signed.frontHoldsDeadlines = request.frontHoldsDeadlines || back.info.capabilities.contains(.metadata)
            await copy(stored, signed.forFront(request.purpose == .fill ? .fill : .copy, under: reservation))

            guard request.purpose != .fill || !reservation.isSuperseded else { return stored }
            events.publish(stored, request)
            // Another writer's event may have gone out before this older one.
            if reservation.isSuperseded { events.publishDoubt(about: keys, request) }
            return stored
        }
    }

    private func prepareFront(_ keys: [Key], _ request: Request, _ reservation: Reservation) async throws {
        front.reserve(keys, reservation)
        guard front.info.capabilities.contains(.persistence) else { return }
        // Otherwise a crash between the two writes would leave this front wrong for good.
        try await front.evict(keys, authors: request.authors)
        if keys.count == 1 { await front.claim(keys[0], reservation, through: Guards()) }
    }

    /// A write that threw may have landed all the same, so the front's copy cannot stay.
    private func writingBack(
        _ keys: [Key], _ request: Request, _ write: () async throws -> Mutations?
    ) async throws -> Mutations? {
        do {
            return try await write()
        } catch let declined as Declined {
            throw declined.reason
        } catch {
            loads.supersede(keys)
            await keeper.dropAndWait(keys, sparing: request.authors)
            events.publishDoubt(about: keys, request)
            throw error
        }
    }

    /// The back has the write, so a front that cannot take it loses its copy and does not fail the call.
    private func copy(_ stored: Mutations, _ request: Request) async {
        // Only a single key can be claimed. Unclaimed, a copy could land after another node's newer write.
        let isGuarded = stored.count == 1 || !front.info.capabilities.isSuperset(of: [.sharedUpdates, .watching])
        do {
            if isGuarded, keeper.acceptsCopies, try await front.apply(stored, request) != nil { return }
        } catch {
            front.info.report(error)
        }
        await keeper.dropAndWait(stored.map(\.key), sparing: request.authors)
    }

    /// A back that cannot take a fill, such as a full disk, must not stop the front from caching.
    private func fillBack(_ mutations: Mutations, _ request: Request) async throws -> Mutations? {
        do {
            return try await back.apply(mutations, request)
        } catch  where !(error is CancellationError) {
            back.info.report(error)
            var request = request
            request.lifetime = .shorter(request.lifetime, back.info.lifetime)
            return mutations.map { Mutation(key: $0.key, entry: $0.entry.map { request.stamped($0, at: info.now) }) }
        }
    }
}

/// An update's transform threw, so nothing was written.
private struct Declined: Error {
    let reason: any Error
}
