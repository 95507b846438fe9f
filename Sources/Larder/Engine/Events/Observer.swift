/// Receives a layer's events.
///
/// An event is handed over under the publisher's lock, which is what gives all observers one order. So it comes as a
/// closure, with the key and value transforms of the layers in between still to be run, after the lock is gone.
package struct Observer<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// Gives nil if the event turns out not to concern this observer.
    package typealias LazyEvent = @Sendable () -> Event<Key, Value>?

    /// False for an observer that only wants keys, so that events which wait for it keep no value alive.
    var wantsValues = true
    /// The layer whose own events this observer has no use for, so that they need not be built.
    var ignoredAuthor: ObjectIdentifier?
    /// Runs under a lock, so it only keeps the event. It returns what the writer must do once it holds no lock.
    let receive: @Sendable (@escaping LazyEvent) -> (@Sendable () -> Void)?

    /// An observer that the writer calls before its write returns. Concurrent writes call it in any order.
    package static func immediate(
        ignoring author: AnyObject? = nil, _ handle: @escaping @Sendable (Event<Key, Value>) -> Void
    ) -> Self {
        Observer(ignoredAuthor: author.map(ObjectIdentifier.init)) { makeEvent in { makeEvent().map(handle) } }
    }

    func hears(_ authors: [Author]) -> Bool { !authors.contains { $0.layer == ignoredAuthor && !$0.isRefreshing } }

    /// An observer for a layer beneath, whose events reach this one through `transform`.
    package func adapted<BaseKey, BaseValue>(
        _ transform: @escaping @Sendable (Event<BaseKey, BaseValue>) -> Event<Key, Value>?
    ) -> Observer<BaseKey, BaseValue> {
        Observer<BaseKey, BaseValue>(wantsValues: wantsValues, ignoredAuthor: ignoredAuthor) { makeEvent in
            receive { makeEvent().flatMap(transform) }
        }
    }
}

/// Keeps something registered for as long as it is alive.
package final class Registration: Sendable {
    private let unregister: @Sendable () -> Void

    package init(unregister: @escaping @Sendable () -> Void) { self.unregister = unregister }

    deinit { unregister() }
}
