import Foundation

extension StorageProtocol {
    /// Answers a key that was just found missing as missing again, without asking, for `duration`.
    ///
    /// A write to the key ends that at once. Failures are not remembered. Over a stack that has Redis in front of its
    /// origin, the miss is also left there, so that other nodes need not ask either.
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
    private let sharesMisses: Bool
    /// Until when each key counts as missing.
    private let misses: any Layer<AnyKey, Date>
    /// An observer may have read again before the miss was forgotten, so it is told once more.
    private let forgotten = Broadcaster<AnyKey, AnyValue>()
    private let registrations: [Registration]

    init(_ base: AnyLayer, _ duration: Duration, countLimit: Int) {
        info = LayerInfo("rememberingMisses(for: \(duration))", over: [base.info])
        self.base = base
        self.duration = duration
        sharesMisses = info.tiers.contains(where: \.traits.sharesMisses)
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
        var (request, adoptedUntil) = (request, Locked<Date>?.none)
        if sharesMisses { (request.missMemory, adoptedUntil) = memory(for: keys[asked], detectors) }
        readings[asked] = await base.read(keys[asked], request)
        let deadline = min(info.now.adding(duration), adoptedUntil?.withLock { $0 } ?? .distantFuture)
        for (position, detector) in zip(asked, detectors) {
            defer { detector.end() }
            guard case .success(let entry) = readings[position] else { continue }
            guard entry == nil else {
                // A write that is still under way has told nobody yet, and the next read must not go back to the miss.
                if misses.peek(keys[position]) != nil { _ = misses.dropAtOnce(.key(keys[position]), sparing: []) }
                continue
            }
            let miss = Mutation(key: keys[position], entry: Entry(deadline))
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

    /// A miss that is taken from another process ends when that process's does, and does not start anew.
    private func memory(for keys: Batch<AnyKey>, _ detectors: Batch<ChangeDetector>) -> (MissMemory?, Locked<Date>?) {
        let adoptedUntil = Locked(Date.distantFuture)
        let memory = MissMemory(duration: duration) { [misses] deadline in
            let isFirst = adoptedUntil.withLock { earliest in
                defer { earliest = min(earliest, deadline) }
                return earliest == .distantFuture
            }
            guard isFirst else { return }
            // Readers that have joined this one's load do not learn the deadline, so they remember nothing.
            for (key, detector) in zip(keys, detectors) {
                _ = misses.dropAtOnce(.key(key), sparing: Request().signed(by: misses, detector: detector).authors)
            }
        }
        return (memory, adoptedUntil)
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
