import Foundation

/// Holds events until their one consumer is ready, up to a limit.
///
/// When the consumer falls further behind, all that it missed becomes one event that says to read everything again.
package final class EventBuffer<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private typealias LazyEvent = Observer<Key, Value>.LazyEvent

    private let capacity: Int
    private let events = Locked<[LazyEvent]>([])
    private let arrival = Signal()

    package init(capacity: Int) { self.capacity = capacity }

    var isEmpty: Bool { events.withLock { $0 }.allSatisfy { $0() == nil } }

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
        while let makeEvent = events.withLock({ $0.isEmpty ? nil : $0.removeFirst() }) {
            if let event = makeEvent() { return event }
        }
        return nil
    }

    /// Waits for the next event. Returns nil when the task is cancelled.
    package func next() async -> Event<Key, Value>? {
        while !Task.isCancelled {
            if let event = poll() { return event }
            _ = await arrival.next()
        }
        return nil
    }

    package func removeAll() {
        // Returned, so that the values are released outside the lock.
        _ = events.withLock { exchange(&$0, with: []) }
    }

    private func append(_ event: @escaping LazyEvent) -> (@Sendable () -> Void)? {
        let (wasEmpty, dropped) = events.withLock { events -> (Bool, [LazyEvent]) in
            defer { events.append(event) }
            guard events.count >= capacity else { return (events.isEmpty, []) }
            return (false, exchange(&events, with: [{ Event(key: nil, cause: .change(.invalidated)) }]))
        }
        guard wasEmpty || !dropped.isEmpty else { return nil }
        return { [arrival] in withExtendedLifetime(dropped) { arrival.raise() } }
    }
}
