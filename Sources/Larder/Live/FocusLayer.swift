/// Shows a ``Focus`` as a storage. Reads come from memory, and each write is one atomic edit of the root.
final class FocusLayer<Whole: Sendable, Key: Hashable & Sendable, Value: Sendable>: Layer {
    /// Marks the commits that this layer causes.
    private struct Memo: Sendable {
        let layer: LayerInfo
        let request: Request
        var keys: [Key] = []
        var cleared: Selection<Key>?
    }

    let info: LayerInfo
    var shortcuts: Shortcuts { Shortcuts() }

    private let focus: Focus<Whole>
    private let slots: FocusSlots<Whole, Key, Value>
    private let detectors = ChangeDetectors()

    init(_ focus: Focus<Whole>, _ slots: FocusSlots<Whole, Key, Value>, name: String) {
        let inherited = focus.root.info.capabilities.intersection([.sharedUpdates, .watching, .persistence])
        let own: StorageCapabilities = slots.isWhole ? [.atomicBatches] : [.atomicBatches, .listing, .clearing]
        info = LayerInfo(
            name, over: [focus.root.info], capabilities: inherited.union(own), masksRemovals: slots.isWhole)
        self.focus = focus
        self.slots = slots
    }

    // MARK: Reading

    func peek(_ key: Key) -> Entry<Value>? { slots.entry(focus.current(), key) }

    func read(_ keys: Batch<Key>, _ request: Request) async -> Batch<Reading<Value>> {
        let whole = await Result.of {
            if request.bypassesCopies { try await focus.root.reload() }
            return focus.current()
        }
        return keys.map { key in whole.map { slots.entry($0, key) } }
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try info.require(.listing)
        return KeyPage(slots.keys(focus.current().value).filter(selection.includes))
    }

    // MARK: Writing

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        let keys = mutations.map(\.key)
        let kept = mutations.map { mutation in
            // There is no room for a deadline, and a copy must not outlive its own.
            let hasDeadline = (mutation.entry?.metadata.expiresAt ?? mutation.entry?.metadata.freshUntil) != nil
            guard request.carriesCopies, hasDeadline else { return mutation }
            if mutation.entry?.metadata.isUsable(at: info.now) == true { info.reportLostCopy() }
            return Mutation<Key, Value>(key: mutation.key, entry: nil)
        }
        let options = WriteOptions(
            memo: Memo(layer: info, request: request, keys: keys), isBlind: slots.isWhole && request.detector == nil)
        do {
            _ = try await focus.edit(options) { [self] whole in
                // A change by another process may not have been heard yet, and a fill must not replace it.
                let isLate = request.purpose == .fill && keys.contains { isSame($0, focus.current(), whole) == false }
                guard request.detector?.isSuperseded != true, !isLate else { throw Lapsed() }
                return slots.edit(whole.value, kept)
            }
        } catch is Lapsed {
            return nil
        }
        return mutations
    }

    func edit(_ key: Key, _ request: Request, _ editor: @escaping Editor<Value>) async throws -> Steps<Value> {
        let planned = Locked(Steps<Value>())
        let options = WriteOptions(memo: Memo(layer: info, request: request, keys: [key]))
        let result = try await focus.edit(options) { [slots] whole in
            let steps = try editor(slots.entry(whole, key))
            _ = planned.withLock { exchange(&$0, with: steps) }
            return steps.first.map { slots.edit(whole.value, [Mutation(key: key, entry: $0)]) } ?? .keep
        }
        guard let step = planned.withLock({ $0.first }) else { return Steps() }
        return Steps(step == nil ? nil : slots.entry(result, key))
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        if request.purpose != .eviction { try info.require(selection.clearingCapability) }
        let options = WriteOptions(memo: Memo(layer: info, request: request, cleared: selection))
        _ = try await focus.edit(options) { [slots] whole in
            let keys = slots.keys(whole.value).filter(selection.includes)
            return keys.isEmpty ? .keep : slots.edit(whole.value, keys.map { Mutation(key: $0, entry: nil) })
        }
    }

    func tend(_ key: Key, _ upkeep: Upkeep) {}

    // MARK: ChangeDetectors

    func track(_ key: Key, _ detector: ChangeDetector) {
        detectors.add(detector, forKey: AnyKey(key))
        let (_, watch) = focus.observe { [self] commit in
            let memo = ownMemo(of: commit)
            guard memo?.keys.contains(key) == true || isSame(key, commit.old, commit.new) != true else { return }
            detectors.noteWrite(of: AnyKey(key), memo?.request ?? Request())
        }
        detector.onEnd { withExtendedLifetime(watch) {} }
    }

    func claim(_ key: Key, _ detector: ChangeDetector, through guards: Guards) { track(key, detector) }

    func dropAtOnce(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        detectors.supersede(target.key.map(AnyKey.init), sparing: authors)
        return false
    }

    // MARK: Observing

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        let relay = Broadcaster<Key, Value>()
        let listener = relay.add(observer, forKey: key)
        let (_, watch) = focus.observe { [self] commit in
            for event in events(in: commit, about: key) { relay.publish(event) }
        }
        return [listener, watch]
    }

    private func events(in commit: Commit<Shown<Whole>>, about key: Key?) -> [Event<Key, Value>] {
        if let memo = ownMemo(of: commit) {
            guard memo.request.purpose != .eviction else { return [] }
            if let selection = memo.cleared { return [Event(cleared: selection, memo.request)] }
            return memo.keys.map { event(for: $0, in: commit.new, memo.request) }
        }
        if key == nil, !slots.isWhole, areEqual(commit.old.value, commit.new.value) == true { return [] }
        let keys = key.map { Set([$0]) } ?? Set(slots.keys(commit.old.value)).union(slots.keys(commit.new.value))
        return keys.compactMap { key in
            guard let isSame = isSame(key, commit.old, commit.new) else {
                return Event(key: key, cause: .change(.invalidated))
            }
            return isSame ? nil : event(for: key, in: commit.new, Request())
        }
    }

    private func event(for key: Key, in whole: Shown<Whole>, _ request: Request) -> Event<Key, Value> {
        let entry = slots.entry(whole, key)
        var event = Event(Mutation(key: key, entry: entry), request)
        if entry?.isMadeUp == true, event.cause != .fill { event.cause = .change(.removed) }
        return event
    }

    private func ownMemo(of commit: Commit<Shown<Whole>>) -> Memo? {
        (commit.memo as? Memo).flatMap { $0.layer === info ? $0 : nil }
    }

    /// Whether the key has the same value in both, or nil if values cannot be compared.
    private func isSame(_ key: Key, _ first: Shown<Whole>, _ second: Shown<Whole>) -> Bool? {
        let (first, second) = (slots.entry(first, key), slots.entry(second, key))
        guard let first, let second else { return first == nil && second == nil }
        return areEqual(first.value, second.value)
    }
}

/// Ends a write whose detector no longer holds.
private struct Lapsed: Error {}
