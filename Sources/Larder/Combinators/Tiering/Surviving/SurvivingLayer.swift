import Foundation

extension StorageProtocol {
    /// Works as `combined(with:)` does, and goes on caching while `back` is away.
    ///
    ///     let products = memory.combined(with: redis, survivingOutagesFor: .seconds(30)).backed(by: database)
    ///
    /// During an outage this storage keeps serving its copies, and keeps what `backed(by:)` or `orLoad` loads. Other
    /// processes' changes go unheard, so the copies are dropped each time `window` has passed. Removals and clearings
    /// succeed, and are delivered before `back` is used again. `set` and `update` throw, and so does a miss that
    /// nothing can load. Once `back` has returned, copies are checked against it as they are read, a few at a time.
    ///
    /// - Important: Use it only where `back` is itself a cache. A read can be out of date by up to `window`, and a
    ///   value that only `back` has is loaded as if it were missing. A late removal also takes what was written
    ///   meanwhile, past 10,000 of them `back` is cleared instead, and they are lost if the process ends first. See
    ///   ``ReadOnlyStorageProtocol/waitForBackgroundWork()``.
    ///
    /// - Parameters:
    ///   - back: The tier that several processes share.
    ///   - window: How long a copy is used while `back` cannot vouch for it. At least a millisecond is taken.
    public func combined(
        with back: some StorageProtocol<Key, Value>, survivingOutagesFor window: Duration
    ) -> Storage<Key, Value> {
        let outage = Outage(window: max(window, .milliseconds(1)), front: erased.info)
        let combined = CombinedLayer(
            front: erased.reviewed(by: back.erased.info), back: DeferringLayer(back.erased, outage))
        let hit = combined.shortcuts.typed(Key.self, Value.self).hit
        let shortcuts = hit.map { hit in Shortcuts { (key: Key) in outage.isCalm ? hit(key) : nil } }
        return Storage(SurvivingLayer(combined, outage, shortcuts: shortcuts ?? Shortcuts()))
    }
}

/// Stands over a `combined` stack whose back hides its outages, and drops the copies that ``Outage`` no longer allows.
private final class SurvivingLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer
    let shortcuts: Shortcuts

    private static let probeInterval = Duration.seconds(1)

    private let outage: Outage
    private let back: AnyLayer
    private let keeper: FrontKeeper
    private let doubts = Broadcaster<AnyKey, AnyValue>()
    private let checks = CopyChecks()
    /// Lets one task at a time end a window. A second would drop the copies that the next window has loaded by then.
    private let endings = KeyGates<Bool>()
    private let timer: ExpiryTimer
    private let probeTimer: ExpiryTimer

    init(_ combined: CombinedLayer, _ outage: Outage, shortcuts: Shortcuts) {
        info = LayerInfo("survivingOutagesFor(\(outage.window))", over: [combined.info])
        info.traits.survivesOutages = true
        (base, back, keeper) = (combined, combined.back, combined.keeper)
        self.outage = outage
        self.shortcuts = shortcuts
        (timer, probeTimer) = (ExpiryTimer(for: info), ExpiryTimer(for: info))
        // Reads keep the window exactly. The timer is for observers and outer fronts, which do not come to ask.
        timer.onFire { [weak self] _ in
            try? await self?.dropCopiesIfWindowHasEnded()
            return self?.outage.windowEnd
        }
        probeTimer.onFire { [weak self] _ in await self?.probe() }
        outage.onChange { [weak self] in self?.outageDidChange($0) }
        info.onClockChange { [weak outage] in outage?.clockDidChange() }
    }

    func peek(_ key: AnyKey) -> AnyEntry? {
        outage.isCalm || outage.allowsCopy(of: key) ? base.peek(key) : nil
    }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        let readings = await outage.isCalm ? base.read(keys, request) : readCheckingCopies(keys, request)
        let failed = keys[readings.positions { $0.failure?.isTierAway == true }]
        // A failed read opens no window unless a value is then kept, so its observers are told apart.
        if !failed.isEmpty, doubts.observerCount > 0 { outage.noteUnanswered(failed) }
        return readings
    }

    private func readCheckingCopies(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        do { try await dropCopiesIfWindowHasEnded() } catch { return keys.map { _ in .failure(error) } }
        for key in keys { checks.hold(key) }
        defer { for key in keys { checks.release(key) } }
        let unchecked = outage.unchecked(among: keys)
        if !unchecked.isEmpty, checks.begin(for: unchecked) {
            outage.noteChecked(unchecked)
            for key in unchecked { keeper.drop(key, sparing: request.authors) }
            doubts.publishUncertainty(about: unchecked, request)
        }
        return await base.read(keys, request)
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await base.edit(key, request, editor)
    }

    /// A check lasts until the load further out, if the read leads to one, has ended too.
    func track(_ key: AnyKey, _ detector: ChangeDetector) {
        base.track(key, detector)
        guard !outage.isCalm else { return }
        checks.hold(key)
        detector.onEnd { [checks] in checks.release(key) }
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        base.observe(key, observer) + [doubts.add(observer, forKey: key)]
    }

    private func outageDidChange(_ change: Outage.Change) {
        switch change {
        case .windowBegan(let end): timer.schedule(for: end)
        case .callFailed: probeTimer.schedule(for: info.now.adding(Self.probeInterval))
        case .hearingRestored: doubts.publish(Event(key: nil, cause: .change(.invalidated)))
        }
    }

    /// A back can fail calls without losing its watch, and then does not say when it has returned. Hits would never find
    /// that out, so it is asked. Returns when to ask again.
    private func probe() async -> Date? {
        let isAwaited = doubts.observerCount > 0 && outage.hasUnanswered
        guard !outage.isCalm || isAwaited, !outage.isDeaf else { return nil }
        if let key = outage.failedKey { _ = await back.read(Batch(key), Request()) }
        guard !outage.isAway else { return info.now.adding(Self.probeInterval) }
        let keys = outage.takeUnanswered()
        if !outage.isCalm { outageDidChange(.hearingRestored) }
        doubts.publishUncertainty(about: Outside.ordered(keys), Request())
        return nil
    }

    /// The copies go before the window is closed, so that no other reader gets between the two.
    private func dropCopiesIfWindowHasEnded() async throws {
        guard outage.ending != nil else { return }
        try await endings.runBriefly(true) {
            guard let ending = outage.ending else { return }
            keeper.drop(nil)
            outage.closeWindow(ending)
            doubts.publishUncertainty(about: [nil], Request())
        }
    }
}
