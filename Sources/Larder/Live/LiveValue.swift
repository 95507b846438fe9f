import Foundation

/// What a ``Focus`` needs of its ``LiveValue``, whatever type that holds.
package protocol LiveRoot: AnyObject, Sendable {
    var info: LayerInfo { get }
    var observerCount: Int { get }

    /// Reads the storage again, past the copies in front of it.
    func reload() async throws
}

/// The value of a single-key storage, kept where it can be read synchronously.
///
/// It is up to date when one of its own writes returns, and follows the changes that the storage reports. One gate
/// orders its writes and reads, each with the publishing of its result, so it never goes back in time.
package final class LiveValue<Value: Sendable>: LiveRoot {
    package struct Snapshot: Sendable {
        package var entry: Entry<Value>?
        /// Whether a nil entry means that there is none, and not that it has yet to be read.
        package var isKnown: Bool
        /// Why the last read failed. The entry is then the one from before.
        package var failure: (any Error)?
        /// How many writes have succeeded through this object.
        package var writeCount = 0
    }

    package typealias Handler = @Sendable (Commit<Snapshot>) -> Void

    private struct State {
        var snapshot: Snapshot
        var handlers = IDTable<Handler>()
        var follower: Task<Void, Never>?
        var expiry: Task<Void, Never>?
    }

    private let layer: any Layer<SingleKey, Value>
    private let gate = Gate()
    private let news = EventBuffer<SingleKey, Value>(capacity: 64)
    private let refills = RefillLimit()
    private let registrations: [Registration]
    private let state: Locked<State>

    /// Starts from `peek`. Call ``load()`` to be sure of the value.
    package init(_ layer: any Layer<SingleKey, Value>) {
        self.layer = layer
        registrations = layer.observe(SingleKey(), news.observer)
        let entry = layer.peek(SingleKey())
        state = Locked(State(snapshot: Snapshot(entry: entry, isKnown: entry != nil)))
        let follower = Worker.detach { [weak self, news] in
            while let event = await news.next() { await self?.catchUp(from: event) }
        }
        state.withLock { $0.follower = follower }
    }

    deinit {
        for task in state.withLock({ [$0.follower, $0.expiry] }) { task?.cancel() }
    }

    package var info: LayerInfo { layer.info }
    package var observerCount: Int { state.withLock { $0.handlers.elements.count } }
    package var snapshot: Snapshot { state.withLock { $0.snapshot } }

    /// Calls `handler` with each commit after the returned snapshot, one at a time, before the write returns.
    package func observe(_ handler: @escaping Handler) -> (start: Snapshot, registration: Registration) {
        let (id, start) = state.withLock { ($0.handlers.add(handler), $0.snapshot) }
        return (start, Registration { [self] in _ = state.withLock { $0.handlers.remove(id) } })
    }

    // MARK: Writing

    /// Stores or removes the value without reading it, so this also replaces one that cannot be read.
    @discardableResult
    package func set(_ value: Value?, _ options: WriteOptions = WriteOptions()) async throws -> Entry<Value>? {
        let mutation = Mutation(key: SingleKey(), entry: value.map { Entry($0) })
        return try await gate.run { await show(try await layer.apply([mutation], ownRequest)?.first?.entry, options) }
    }

    /// Replaces the entry atomically, starting from what the storage has and not from the snapshot.
    @discardableResult
    package func update(
        _ options: WriteOptions = WriteOptions(), _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        try await edit(options) { Steps(try transform($0)) }[0]
    }

    /// Works as ``update(_:_:)`` does. If the editor keeps the value, nothing is written or published.
    package func edit(_ options: WriteOptions, _ editor: @escaping Editor<Value>) async throws -> Steps<Value> {
        try await gate.run {
            guard let stored = try await layer.edit(SingleKey(), ownRequest, editor).last else { return Steps() }
            return Steps(await show(stored, options))
        }
    }

    /// Publishes a write that has landed, and returns what now shows.
    private func show(_ stored: Entry<Value>?, _ options: WriteOptions) async -> Entry<Value>? {
        var entry = stored
        var readFailure: (any Error)?
        if entry == nil, info.masksRemovals {
            // The removal has landed, so a failure to see what now shows in its place is not the caller's.
            do { entry = try await layer.read(SingleKey(), ownRequest) } catch { readFailure = error }
        }
        if let readFailure { info.reportAtFront(readFailure) }
        publish(entry, after: options, unknownBecauseOf: readFailure)
        options.didCommit?()
        return entry
    }

    // MARK: Reading

    package func load() async throws {
        try await gate.run { try await read(ownRequest) }
    }

    package func reload() async throws {
        var request = ownRequest
        request.depth = .pastCopies
        try await gate.run { try await read(request) }
    }

    private var ownRequest: Request { Request().signed(by: self) }

    private func read(_ request: Request) async throws {
        do {
            publish(try await layer.read(SingleKey(), request))
        } catch {
            if !Self.isOwnCancellation(error) { commit { $0.failure = error } }
            throw error
        }
    }

    /// A loader may throw `CancellationError` though nobody called this task off. That is a failed read like any other.
    private static func isOwnCancellation(_ error: any Error) -> Bool { error is CancellationError && Task.isCancelled }

    private func catchUp(from first: Event<SingleKey, Value>) async {
        do {
            try await gate.run {
                var events = [first]
                while let event = news.poll() { events.append(event) }
                let causes = events.filter(callsForRead).map(\.cause)
                var request = ownRequest
                request.isFleeting = causes.allSatisfy { $0 == .fill }
                if let cause = causes.last { return try await read(refills.limiting(request, after: cause)) }
                // Reading again after a fill that was never to be kept would cause the next one, without end.
                guard let last = events.last(where: { $0.cause != .watchLost }), last.cause == .fill else { return }
                if case .entry(let make) = last.outcome { publish(try make()) }
            }
        } catch {
            info.reportAtFront(error)
        }
    }

    private func callsForRead(_ event: Event<SingleKey, Value>) -> Bool {
        switch (event.cause, event.outcome) {
        case (.watchLost, _), (.fill, .entry): false
        case (.fill, .unknown) where event.isFleeting: false
        case (.fill, _), (.change(.set), _), (.change(.removed), _): !event.isAuthored(by: self)
        default: true
        }
    }

    // MARK: Publishing, under the gate

    private func publish(
        _ entry: Entry<Value>?, after write: WriteOptions? = nil, unknownBecauseOf error: (any Error)? = nil
    ) {
        let deadline = entry?.metadata.expiresAt
        let expiry = deadline.flatMap { news.invalidate(SingleKey(), at: $0, on: info.clock) }
        // Only a write is followed up. A read that called for another could go on without end.
        if write != nil, error != nil || (deadline != nil && expiry == nil) {
            news.push(Event(key: SingleKey(), cause: .change(.invalidated)))
        }
        let (shown, outdated) = state.withLock { ($0.snapshot, exchange(&$0.expiry, with: expiry)) }
        outdated?.cancel()
        let isShown = entry.map { $0.metadata.version.map { $0 == shown.entry?.metadata.version } ?? false }
        if write == nil, shown.isKnown, shown.failure == nil, isShown ?? (shown.entry == nil) { return }
        let failure = error.flatMap { Self.isOwnCancellation($0) ? nil : $0 }
        commit(memo: write?.memo) {
            let writeCount = $0.writeCount + (write == nil ? 0 : 1)
            $0 = Snapshot(entry: entry, isKnown: error == nil, failure: failure, writeCount: writeCount)
        }
    }

    private func commit(memo: (any Sendable)? = nil, _ change: (inout Snapshot) -> Void) {
        let (commit, handlers) = state.withLock { state in
            let old = state.snapshot
            change(&state.snapshot)
            return (Commit(old: old, new: state.snapshot, memo: memo), state.handlers.elements)
        }
        for handler in handlers.values { handler(commit) }
    }
}
