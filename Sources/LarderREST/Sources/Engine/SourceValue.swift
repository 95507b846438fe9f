import Foundation
import Larder

/// A source's value: a copy in memory of what its storage keeps, with the pending edits laid over it.
///
/// Whatever changes it must run inside ``exclusively(_:)``.
final class SourceValue<Value: Sendable>: Sendable {
    private struct Edit {
        let ticket: Int
        let change: @Sendable (inout Value) -> Void
        /// Resolved once all earlier edits are settled.
        let turn = Promise<Void>()
    }

    private struct State {
        var confirmed: Entry<Value>?
        var edits: [Edit] = []
        /// Its version changes exactly when its value does.
        var shown: Entry<Value>?
        /// The reply that `confirmed` came from, if values can only be compared by that.
        var body: Data?
        var changesHeard = 0
        var changesRead = 0
        var editsByOthers = 0
        var isCatchUpScheduled = false
        var watch: [Registration] = []
    }

    let kept: (any Layer<SingleKey, Value>)?
    let audience = Audience()
    let events = Broadcaster<SingleKey, Value>()

    private let gate = Gate()
    private let state = Locked(State())
    private let detectors = ChangeDetectors<SingleKey>()

    init(keptIn kept: (any Layer<SingleKey, Value>)?) {
        self.kept = kept
        guard let watch = kept?.observe(SingleKey(), .immediate { [weak self] in self?.keptDidChange($0) }) else {
            return
        }
        state.withLock { ($0.watch, $0.changesHeard) = (watch, $0.changesHeard + 1) }
    }

    /// The value without the pending edits.
    var confirmed: Entry<Value>? { state.withLock { $0.confirmed } }
    var shown: Entry<Value>? { state.withLock { $0.shown } }
    /// What is shown, unless the storage may have something newer.
    var upToDate: Entry<Value>? { state.withLock { $0.changesHeard == $0.changesRead ? $0.shown : nil } }
    /// Counts the edits that other sources have kept in the storage.
    var editsByOthers: Int { state.withLock { $0.editsByOthers } }

    /// Runs `body` alone, on a value that is up to date, and then tells the audience.
    func exclusively<Success>(_ body: () async throws -> Success) async throws -> Success {
        let result = await Result.of {
            try await gate.run {
                try await catchUp()
                return try await body()
            }
        }
        await audience.signal()
        return try result.get()
    }

    /// Notices writes to the storage by others. Whoever asks for it must end it.
    func track() -> ChangeDetector {
        // A shared tier's claim would refuse the reply after any other source's fill.
        let detector = ChangeDetector(for: .load, claimsSharedTiers: false)
        kept?.track(SingleKey(), detector)
        return detector
    }

    /// For a reply that replaces the value: has another source's edit supersede it, and has an entity store stamp it
    /// with this moment, so that it cannot undo later edits of what it nests.
    func claim(_ detector: ChangeDetector) async {
        detectors.add(detector, forKey: SingleKey())
        await kept?.claim(SingleKey(), detector, through: Guards())
    }

    /// Takes a value from the server, unless the detector has lapsed. A storage that fails is only reported.
    @discardableResult
    func fill(
        _ entry: Entry<Value>?, from reply: RESTResponse? = nil, under detector: ChangeDetector? = nil,
        as request: Request = Request(.fill)
    ) async -> Bool {
        var request = request.signed(by: self, detector: detector)
        request.detector = detector
        var (copy, entry) = (entry, entry)
        copy?.metadata.version = nil
        if entry?.metadata.isNoStore == true { copy = nil }
        do {
            if let kept {
                guard let stored = try await kept.apply([Mutation(key: SingleKey(), entry: copy)], request) else {
                    return false
                }
                if let stored = stored.first?.entry {
                    entry?.value = stored.value
                    entry?.metadata.expiresAt = stored.metadata.expiresAt
                }
            }
        } catch {
            kept?.info.report(error)
        }
        show(entry, from: reply?.status == 304 ? state.withLock { $0.body } : reply?.body, as: .fill)
        return true
    }

    /// Takes a value from the app. A storage that fails changes nothing.
    func write(_ entry: Entry<Value>?, _ request: Request, isClearing: Bool = false) async throws {
        var signed = request.signed(by: self)
        signed.detector = nil
        if entry?.metadata.isNoStore != true {
            _ = try await kept?.apply([Mutation(key: SingleKey(), entry: entry)], signed)
        }
        _ = replace(with: entry, from: nil)
        guard request.purpose != .eviction else { return }
        let event: Event<SingleKey, Value> =
            isClearing ? Event(cleared: Selection(), request) : Event(Mutation(key: SingleKey(), entry: shown), request)
        // After the app's own removal, a read gives the server's value again.
        events.publish(request.purpose == .direct ? event.withoutAbsence : event)
    }

    /// Shows an edit, and returns what to wait for before sending it.
    func addEdit(_ ticket: Int, _ change: @escaping @Sendable (inout Value) -> Void) -> Promise<Void> {
        let edit = Edit(ticket: ticket, change: change)
        state.withLock { $0.edits.append(edit) }
        show(confirmed)
        state.withLock { $0.edits.first }?.turn.resolve(.success(()))
        return edit.turn
    }

    /// Ends an edit: with the value that has it for good, or with nil to take it back.
    func settleEdit(_ ticket: Int, with accepted: Entry<Value>?) async {
        _ = state.withLock { state in exchange(&state.edits, with: state.edits.filter { $0.ticket != ticket }) }
        if let accepted { await fill(accepted, as: .acceptedEdit) } else { show(confirmed) }
        state.withLock { $0.edits.first }?.turn.resolve(.success(()))
    }

    /// What is shown, having read what others have written to the storage by now.
    func latest() async throws -> Entry<Value>? {
        try await catchUp()
        return shown
    }

    /// Lets go of the value at once, whatever becomes of its storage.
    func clear() {
        for edit in state.withLock({ exchange(&$0.edits, with: []) }) { edit.turn.resolve(.success(())) }
        show(nil)
    }

    private func show(_ confirmed: Entry<Value>?, from body: Data? = nil, as purpose: Request.Purpose = .direct) {
        guard replace(with: confirmed, from: body) else { return }
        events.publish([Mutation(key: SingleKey(), entry: shown)], Request(purpose))
    }

    /// Returns whether what is shown has really changed.
    private func replace(with confirmed: Entry<Value>?, from body: Data?) -> Bool {
        let before = state.withLock { $0 }
        var shown = confirmed
        if var entry = confirmed {
            for edit in before.edits { edit.change(&entry.value) }
            shown = entry
        }
        let isSame: Bool =
            switch (before.shown?.value, shown?.value) {
            case (let old?, let new?): (old as? any Equatable)?.isEqual(to: new) ?? (body != nil && body == before.body)
            case (let old, let new): old == nil && new == nil
            }
        shown?.metadata.version = isSame ? before.shown?.metadata.version : EntryMetadata.makeVersion()
        let body = Value.self is any Equatable.Type ? nil : body
        state.withLock { ($0.confirmed, $0.shown, $0.body) = (confirmed, shown, body) }
        return !isSame
    }

    /// The storage only has a copy, so when it cannot be read the server can still answer.
    private func catchUp() async throws {
        guard let kept, let heard = state.withLock({ $0.changesHeard == $0.changesRead ? nil : $0.changesHeard }) else {
            return
        }
        do {
            let entry = try await kept.read(SingleKey(), Request().signed(by: self))
            try entry?.requireReadable()
            var found = entry?.isMadeUp == true ? nil : entry
            // Only a reply can tell that the server no longer has what was skipped.
            if found?.metadata.loadedAt == nil, confirmed?.metadata.isPartial == true {
                found?.metadata.isPartial = true
            }
            // A no-store value was never put there, so its absence is no news.
            if found != nil || confirmed?.metadata.isNoStore != true { show(found) }
        } catch  where !(error is CancellationError) {
            kept.info.report(error)
        }
        state.withLock { $0.changesRead = heard }
    }

    private func keptDidChange(_ event: Event<SingleKey, Value>) {
        guard !event.isAuthored(by: self), event.cause != .watchLost else { return }
        if event.isAcceptedEdit { detectors.supersede(SingleKey()) }
        let needsTask = state.withLock { state in
            if event.isAcceptedEdit { state.editsByOthers += 1 }
            state.changesHeard += 1
            return !exchange(&state.isCatchUpScheduled, with: true)
        }
        guard needsTask else { return }
        Worker.detach { [self] in
            state.withLock { $0.isCatchUpScheduled = false }
            // Only cancellation is thrown, and nobody can cancel this task.
            try? await exclusively {}
        }
    }
}

extension Equatable {
    fileprivate func isEqual(to other: Any) -> Bool { other as? Self == self }
}
