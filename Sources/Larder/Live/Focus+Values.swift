extension Focus where Value: Equatable {
    /// The value when the iterator is made, then each different one. A consumer that falls far behind skips ahead.
    package var values: StorageSequence<Value, Never> {
        StorageSequence { follow(includingStart: true) { _, new in new } }
    }

    /// Each change after the iterator is made. The old value is always the one that the consumer saw last.
    package var transitions: StorageSequence<(old: Value, new: Value), Never> {
        StorageSequence { follow(includingStart: false) { (old: $0, new: $1) } }
    }

    private func follow<Element: Sendable>(
        includingStart: Bool, _ element: @escaping @Sendable (_ old: Value, _ new: Value) -> Element
    ) -> StorageSequence<Element, Never>.Advance {
        let buffer = EventBuffer<SingleKey, Value>(capacity: 512)
        let (start, registration) = observe { commit in
            let value = commit.new.value
            guard value != commit.old.value else { return }
            buffer.push(Event(key: SingleKey(), cause: .change(.set), outcome: .entry { Entry(value) }))
        }
        let (last, owesStart) = (Locked(start.value), Locked(includingStart))
        return {
            defer { withExtendedLifetime(registration) {} }
            if owesStart.withLock({ exchange(&$0, with: false) }) {
                let value = last.withLock { $0 }
                return element(value, value)
            }
            while let event = await buffer.next() {
                // The event that stands for an overflow has no value, and the newest one follows it.
                guard case .entry(let make) = event.outcome, let new = try? make() else { continue }
                let old = last.withLock { exchange(&$0, with: new.value) }
                if old != new.value { return element(old, new.value) }
            }
            return nil
        }
    }
}
