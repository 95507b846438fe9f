import Foundation

/// Holds events until their consumer is ready, up to a limit.
///
/// When the consumer falls further behind, all that it missed becomes one event that says to read everything again.
package final class EventBuffer<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private typealias LazyEvent = Observer<Key, Value>.LazyEvent

    private struct State {
        var events: [LazyEvent] = []
        var waiters: [Promise<Void>] = []
    }

    private let capacity: Int
    private let state = Locked(State())

    package init(capacity: Int) { self.capacity = capacity }

    var isEmpty: Bool { state.withLock { $0.events }.allSatisfy { $0() == nil } }

    package var observer: Observer<Key, Value> {
        Observer { [self] in append($0) }
    }

    package func push(_ event: Event<Key, Value>) {
        append { event }?()
    }

    /// Says to read `key` again when `deadline` comes, unless the task is cancelled. Nil if it has already come.
    package func invalidate(_ key: Key, at deadline: Date, on clock: any StorageClock) -> Task<Void, Never>? {
        guard deadline > clock.now else { return nil }
        return Worker.detach { [self] in
            guard (try? await clock.sleep(until: deadline)) != nil else { return }
            push(Event(key: key, cause: .change(.invalidated)))
        }
    }

    /// The next event, if one is waiting.
    package func poll() -> Event<Key, Value>? {
        while let makeEvent = state.withLock({ $0.events.isEmpty ? nil : $0.events.removeFirst() }) {
            if let event = makeEvent() { return event }
        }
        return nil
    }

    /// Waits for the next event. Returns nil when the task is cancelled.
    package func next() async -> Event<Key, Value>? {
        while !Task.isCancelled {
            if let event = poll() { return event }
            let arrival = Promise<Void>()
            let isEmpty = state.withLock { state in
                if state.events.isEmpty { state.waiters.append(arrival) }
                return state.events.isEmpty
            }
            if isEmpty, (try? await arrival.value()) == nil {
                state.withLock { $0.waiters.removeAll { $0 === arrival } }
            }
        }
        return nil
    }

    package func removeAll() {
        // Returned, so that the values are released outside the lock.
        _ = state.withLock { state in
            defer { state.events = [] }
            return state.events
        }
    }

    private func append(_ event: @escaping LazyEvent) -> (@Sendable () -> Void)? {
        let (waiters, dropped) = state.withLock { state in
            var dropped: [LazyEvent] = []
            if state.events.count >= capacity {
                dropped = state.events
                state.events = [{ Event(key: nil, cause: .change(.invalidated)) }]
            }
            state.events.append(event)
            defer { state.waiters = [] }
            return (state.waiters, dropped)
        }
        guard !waiters.isEmpty || !dropped.isEmpty else { return nil }
        return {
            for waiter in waiters { waiter.resolve(.success(())) }
            withExtendedLifetime(dropped) {}
        }
    }
}
