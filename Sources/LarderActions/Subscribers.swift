import Larder

/// Hands events to subscribers in one order. Each has a line of its own, so none runs while a write is held up.
final class Subscribers<Event: Sendable>: Sendable {
    private struct Subscriber {
        let line = SerialLine()
        /// Is told how to find out, just before it calls the user's handler, whether the subscription still stands.
        let deliver: @Sendable (Event, _ isActive: @Sendable () -> Bool) async -> Void
    }

    private let table = Locked(IDTable<Subscriber>())

    func add(_ handler: @escaping @Sendable (Event) -> Void) -> ActionSubscription {
        register(Subscriber { event, isActive in if isActive() { handler(event) } })
    }

    func add(onMainActor handler: @escaping @MainActor (Event) -> Void) -> ActionSubscription {
        register(Subscriber { event, isActive in await MainActor.run { if isActive() { handler(event) } } })
    }

    /// Gives the event its place in every line. Each promise is resolved once one subscriber is done with it.
    func enqueue(_ event: Event) -> [Promise<Void>] {
        table.withLock { table in
            table.elements.map { id, subscriber in
                let delivery = Promise<Void>()
                subscriber.line.run { [self] in
                    await subscriber.deliver(event) { self.table.withLock { $0.elements[id] != nil } }
                    delivery.resolve(.success(()))
                }
                return delivery
            }
        }
    }

    private func register(_ subscriber: Subscriber) -> ActionSubscription {
        let id = table.withLock { $0.add(subscriber) }
        return ActionSubscription { [table] in _ = table.withLock { $0.remove(id) } }
    }
}
