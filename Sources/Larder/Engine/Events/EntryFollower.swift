import Foundation

/// Follows one key: gives its current entry, then each later one.
///
/// After it has thrown it can be asked again, and goes on with the next change.
package final class EntryFollower<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private enum Shown: Equatable {
        case absent
        case version(UInt64)
    }

    private struct State {
        /// An event that was taken from the buffer early, to see whether it outdates a read.
        var upcoming: Event<Key, Value>?
        var shown: Shown?
        var expiry: Task<Void, Never>?
    }

    private let layer: any Layer<Key, Value>
    private let key: Key
    private let buffer = EventBuffer<Key, Value>(capacity: 512)
    private let refills = RefillLimit()
    private let registrations: [Registration]
    private let state: Locked<State>

    package init(_ layer: any Layer<Key, Value>, key: Key) {
        self.layer = layer
        self.key = key
        state = Locked(State(upcoming: Event(key: key, cause: .change(.invalidated))))
        registrations = layer.observe(key, buffer.observer)
    }

    deinit { state.withLock { $0.expiry }?.cancel() }

    /// Whether an event is waiting.
    var hasNews: Bool { state.withLock { $0.upcoming != nil } || !buffer.isEmpty }

    /// Waits for an entry that differs from the last. The outer nil means that the task was cancelled.
    package func next() async throws -> Entry<Value>?? {
        while !Task.isCancelled {
            if let entry = try await catchUp() { return .some(entry) }
        }
        return nil
    }

    /// Waits for one event, and returns the entry if that is now another.
    @discardableResult
    func catchUp() async throws -> Entry<Value>?? {
        var event = state.withLock { $0.upcoming.take() }
        if event == nil { event = await buffer.next() }
        guard let event else { return nil }
        do {
            if let entry = try await entry(after: event), show(entry) { return .some(entry) }
        } catch is CancellationError where Task.isCancelled {
            state.withLock { $0.upcoming = event }
        } catch {
            state.withLock { $0.shown = nil }
            throw error
        }
        return nil
    }

    /// The outer nil means that there is nothing to show for this event.
    private func entry(after event: Event<Key, Value>) async throws -> Entry<Value>?? {
        guard event.cause != .watchLost else { return nil }
        switch event.outcome {
        case .absent:
            return .some(nil)
        case .entry(let make):
            let entry = try make()
            if event.isFleeting || !entry.metadata.isExpired(at: layer.info.now) { return entry }
        case .unknown:
            if event.isFleeting { return nil }
        }
        buffer.removeAll()
        var request = refills.limiting(Request(), after: event.cause)
        // If a read that follows a fill has to load, that fill was not kept, and neither may the next one be.
        request.isFleeting = event.cause == .fill
        let entry = try await layer.read(key, request)
        guard let overlapping = buffer.poll() else { return .some(entry) }
        state.withLock { $0.upcoming = overlapping }
        // The read may be newer than an event that has its own value. Showing both could go back in time.
        if case .unknown = overlapping.outcome { return .some(entry) }
        return nil
    }

    /// Returns false if the consumer already has this entry.
    private func show(_ entry: Entry<Value>?) -> Bool {
        let shown: Shown? = entry == nil ? .absent : entry?.metadata.version.map(Shown.version)
        let expiry = entry?.metadata.expiresAt.flatMap { buffer.invalidate(key, at: $0, on: layer.info.clock) }
        let (isNew, outdated) = state.withLock { state in
            defer { (state.shown, state.expiry) = (shown, expiry) }
            return (shown == nil || shown != state.shown, state.expiry)
        }
        outdated?.cancel()
        return isNew
    }
}
