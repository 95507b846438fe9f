import Foundation

extension StorageProtocol {
    /// Answers a key that was just found missing as missing again, without asking, for `duration`.
    ///
    /// A write to the key ends that at once. Failures are not remembered.
    ///
    /// - Parameters:
    ///   - duration: How long a miss is remembered.
    ///   - countLimit: How many are remembered, in memory.
    public func rememberingMisses(for duration: Duration, countLimit: Int = 10_000) -> Storage<Key, Value> {
        Storage(MissMemoryLayer(layer, duration, countLimit: countLimit))
    }
}

extension ReadOnlyStorageProtocol {
    /// Answers a key that was just found missing as missing again, without asking, for `duration`.
    public func rememberingMisses(for duration: Duration, countLimit: Int = 10_000) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(MissMemoryLayer(readingLayer, duration, countLimit: countLimit))
    }
}

private final class MissMemoryLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let duration: Duration
    /// Until when each key counts as missing.
    private let misses: any Layer<Key, Date>
    /// An observer may have read again before the miss was forgotten, so it is told once more.
    private let forgotten = Broadcaster<Key, Value>()
    private let registrations: [Registration]

    init(_ base: any Layer<Key, Value>, _ duration: Duration, countLimit: Int) {
        info = LayerInfo("rememberingMisses(for: \(duration))", over: [base.info])
        self.base = base
        self.duration = duration
        misses = MemoryStorage<Key, Date>(countLimit: countLimit).layer
        let forget = Observer<Key, Value>.immediate { [misses, forgotten] event in
            let wasRemembered = event.key.map { misses.peek($0) != nil } ?? true
            _ = misses.invalidate(event.key.map(Target.key) ?? .all(Selection()), sparing: [])
            guard wasRemembered else { return }
            // A fill is passed on as one, since observers know not to read for ever after those that are not kept.
            guard event.cause != .fill else { return forgotten.publish(event.recast(key: event.key)) }
            forgotten.publishDoubt(about: [event.key], Request(authors: event.authors))
        }
        registrations = base.observe(nil, forget)
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key, observer) + [forgotten.add(observer, forKey: key)]
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        if !request.bypassesCopies, let until = misses.peek(key)?.value, info.now < until { return nil }
        let reservation = Reservation(for: .load)
        misses.reserve([key], reservation)
        defer { reservation.end() }
        if let entry = try await base.read(key, request) {
            // A write that is still under way has told nobody yet, and the next read must not go back to the miss.
            if misses.peek(key) != nil { _ = misses.invalidate(.key(key), sparing: []) }
            return entry
        }
        let miss = Mutation(key: key, entry: Entry(info.now.adding(duration)))
        _ = try await misses.apply([miss], Request().forFront(.fill, under: reservation))
        return nil
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }
}
