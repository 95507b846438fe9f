/// What a layer tells its observers.
package struct Event<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// Nil if any key may be affected.
    package var key: Key?
    package var cause: EventCause
    package var outcome: EventOutcome<Value>
    package var authors: [Author]
    /// For an event without a key: only keys that start with this are affected.
    package var prefix: String?
    /// Set for a fill that may not have been kept. Observers who read because of it would never stop.
    package var isFleeting = false

    package init(key: Key?, cause: EventCause, outcome: EventOutcome<Value> = .unknown, authors: [Author] = []) {
        self.key = key
        self.cause = cause
        self.outcome = outcome
        self.authors = authors
    }

    /// The event for a mutation that has landed.
    package init(_ mutation: Mutation<Key, Value>, _ request: Request) {
        self.init(
            key: mutation.key,
            cause: request.purpose == .fill ? .fill : .change(mutation.entry == nil ? .removed : .set),
            outcome: mutation.entry.map { entry in .entry { entry } } ?? .absent,
            authors: request.authors)
        isFleeting = request.isFleeting
    }

    /// The event for a `removeAll` that has run.
    package init(cleared selection: Selection<Key>, _ request: Request) {
        self.init(key: nil, cause: .change(.cleared), authors: request.authors)
        prefix = selection.query.prefix
    }

    package func isAuthored(by layer: AnyObject) -> Bool {
        authors.contains { $0.layer == ObjectIdentifier(layer) }
    }

    /// The same event for a layer with other types. Its outcome is unknown unless one is given.
    package func recast<NewKey, NewValue>(
        key: NewKey?, outcome: EventOutcome<NewValue> = .unknown
    ) -> Event<NewKey, NewValue> {
        var event = Event<NewKey, NewValue>(key: key, cause: cause, outcome: outcome, authors: authors)
        (event.prefix, event.isFleeting) = (prefix, isFleeting)
        return event
    }

    /// The event as heard through a layer that did not cause it, and so cannot say what a read now gives.
    package func secondHand<NewValue>() -> Event<Key, NewValue> {
        var event: Event<Key, NewValue> = recast(key: key)
        if case .change = cause { event.cause = .change(.invalidated) }
        return event
    }

    /// The event for a layer that may show another value where its base has none.
    package var withoutAbsence: Self {
        if case .absent = outcome { recast(key: key) } else { self }
    }
}

package enum EventCause: Sendable, Equatable {
    /// The only cause that `changes()` shows.
    case change(StorageChangeKind)
    case fill
    /// A read may now give something else, though no change is known: a write threw, or a copy was dropped.
    case uncertain
    /// Changes by other processes can no longer be heard.
    case watchLost
    case watchRestored
}

/// What a read gives right after an event.
package enum EventOutcome<Value: Sendable>: Sendable {
    /// The closure may decode, so it is left for whoever needs the value.
    case entry(@Sendable () throws -> Entry<Value>)
    case absent
    case unknown

    func map<Other>(_ transform: @escaping @Sendable (Value) -> Other) -> EventOutcome<Other> {
        switch self {
        case .entry(let make): .entry { try make().map(transform) }
        case .absent: .absent
        case .unknown: .unknown
        }
    }
}
