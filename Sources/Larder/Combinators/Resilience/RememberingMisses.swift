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
        Storage(MissMemoryLayer(erased, duration, countLimit: countLimit))
    }
}

extension ReadOnlyStorageProtocol {
    /// Answers a key that was just found missing as missing again, without asking, for `duration`.
    public func rememberingMisses(for duration: Duration, countLimit: Int = 10_000) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(MissMemoryLayer(erasedReads, duration, countLimit: countLimit))
    }
}

private final class MissMemoryLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer

    private let duration: Duration
    /// Until when each key counts as missing.
    private let misses: any Layer<AnyKey, Date>
    /// An observer may have read again before the miss was forgotten, so it is told once more.
    private let forgotten = Broadcaster<AnyKey, AnyValue>()
    private let registrations: [Registration]

    init(_ base: AnyLayer, _ duration: Duration, countLimit: Int) {
        info = LayerInfo("rememberingMisses(for: \(duration))", over: [base.info])
        self.base = base
        self.duration = duration
        misses = MemoryStorage<AnyKey, Date>(countLimit: countLimit).layer
        let forget = AnyObserver.immediate { [misses, forgotten] in Self.forget($0, in: misses, telling: forgotten) }
        registrations = base.observe(nil, forget)
    }

    var shortcuts: Shortcuts { base.shortcuts }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        var readings: Readings = keys.map { _ in .success(nil) }
        let asked = keys.positions { request.bypassesCopies || misses.peek($0).map { $0.value <= info.now } ?? true }
        guard !asked.isEmpty else { return readings }
        let detectors = keys[asked].map { key in
            let detector = ChangeDetector(for: .load)
            misses.track(key, detector)
            return detector
        }
        readings[asked] = await base.read(keys[asked], request)
        for (position, detector) in zip(asked, detectors) {
            defer { detector.end() }
            guard case .success(let entry) = readings[position] else { continue }
            guard entry == nil else {
                // A write that is still under way has told nobody yet, and the next read must not go back to the miss.
                if misses.peek(keys[position]) != nil { _ = misses.dropAtOnce(.key(keys[position]), sparing: []) }
                continue
            }
            let miss = Mutation(key: keys[position], entry: Entry(info.now.adding(duration)))
            _ = try? await misses.apply([miss], Request().forFront(.fill, under: detector))
        }
        return readings
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await base.edit(key, request, editor)
    }

    func tend(_ key: AnyKey, _ upkeep: Upkeep) async throws {
        defer {
            if upkeep == .dropCopies { Self.forget(Event(key: key, cause: .uncertain), in: misses, telling: forgotten) }
        }
        try await base.tend(key, upkeep)
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        base.observe(key, observer) + [forgotten.add(observer, forKey: key)]
    }

    private static func forget(
        _ event: Event<AnyKey, AnyValue>, in misses: any Layer<AnyKey, Date>,
        telling observers: Broadcaster<AnyKey, AnyValue>
    ) {
        let wasRemembered = event.key.map { misses.peek($0) != nil } ?? true
        _ = misses.dropAtOnce(event.key.map(Target.key) ?? .all(Selection()), sparing: [])
        guard wasRemembered else { return }
        var reminder: Event<AnyKey, AnyValue> = event.recast(key: event.key)
        // A fill is passed on as one, since observers know not to read for ever after those that are not kept.
        if event.cause != .fill { reminder.cause = .uncertain }
        observers.publish(reminder)
    }
}
