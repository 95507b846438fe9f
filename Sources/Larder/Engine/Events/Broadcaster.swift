import Synchronization

/// Hands a layer's events to its observers, in one order.
package final class Broadcaster<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// What is left to do for an event once the writer holds no lock.
    package struct Delivery {
        fileprivate var steps: [@Sendable () -> Void] = []

        package func finish() {
            for step in steps { step() }
        }
    }

    private struct State {
        /// Those who observe every key are under nil.
        var observers: [Key?: [UInt64: Observer<Key, Value>]] = [:]
        var lastID: UInt64 = 0
        var lostWatches = 0
    }

    private let state = Locked(State())
    private let count = Atomic(0)

    package init() {}

    /// Cheap enough to ask before building an event.
    package var observerCount: Int { count.load(ordering: .sequentiallyConsistent) }

    /// Adds an observer of one key, or of all. It is told at once if the watch is lost.
    package func add(_ observer: Observer<Key, Value>, forKey key: Key?) -> Registration {
        let (id, delivery) = state.withLock { state in
            state.lastID += 1
            state.observers[key, default: [:]][state.lastID] = observer
            count.add(1, ordering: .sequentiallyConsistent)
            let steps = (0..<state.lostWatches).compactMap { _ in
                observer.receive { Event(key: nil, cause: .watchLost) }
            }
            return (state.lastID, Delivery(steps: steps))
        }
        delivery.finish()
        return Registration { [self] in
            // Returned, so that what it captured is released outside the lock.
            _ = state.withLock { state in
                let removed = state.observers[key]?.removeValue(forKey: id)
                if state.observers[key]?.isEmpty == true { state.observers[key] = nil }
                count.subtract(1, ordering: .sequentiallyConsistent)
                return removed
            }
        }
    }

    package func publish(_ event: Event<Key, Value>) {
        enqueue(event).finish()
    }

    /// Publishes mutations that have landed. Evictions are nobody's business.
    package func publish(_ mutations: [Mutation<Key, Value>], _ request: Request) {
        guard observerCount > 0, request.purpose != .eviction else { return }
        let heard = state.withLock { state -> [Mutation<Key, Value>] in
            let ofAllKeys = state.observers[nil]
            if ofAllKeys?.values.contains(where: { $0.hears(request.authors) }) == true { return mutations }
            // Often the only observer is the stack in front, which made the write.
            guard ofAllKeys == nil || state.observers.count > 1 else { return [] }
            if mutations.count > observerCount,
                !state.observers.values.joined().contains(where: { $0.value.hears(request.authors) })
            {
                return []
            }
            return mutations.filter { state.observers[$0.key] != nil }
        }
        for mutation in heard { publish(Event(mutation, request)) }
    }

    /// Tells observers to read `keys` again, though no change is known to have happened.
    package func publishUncertainty(about keys: [Key?], _ request: Request) {
        guard observerCount > 0, request.purpose != .eviction else { return }
        for key in keys {
            var event = Event<Key, Value>(
                key: key, cause: request.purpose == .fill && key != nil ? .fill : .uncertain, authors: request.authors
            )
            event.isFleeting = request.isFleeting
            publish(event)
        }
    }

    /// Gives the event its place in the order. Safe under a lock; finish the delivery after releasing it.
    package func enqueue(_ event: Event<Key, Value>) -> Delivery {
        state.withLock { state in
            if event.cause == .watchLost { state.lostWatches += 1 }
            if event.cause == .watchRestored { state.lostWatches = max(state.lostWatches - 1, 0) }
            let groups =
                event.key == nil
                ? Outside.ordered(state.observers.keys).compactMap { state.observers[$0] }
                : [state.observers[event.key], state.observers[nil]].compactMap(\.self)
            let steps = groups.flatMap(Outside.ordered(valuesOf:)).compactMap { observer -> (@Sendable () -> Void)? in
                guard observer.hears(event.authors) else { return nil }
                let event = observer.wantsValues ? event : event.recast(key: event.key)
                return observer.receive { event }
            }
            return Delivery(steps: steps)
        }
    }
}
