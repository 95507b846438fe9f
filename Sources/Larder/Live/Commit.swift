/// One step in the history of a ``LiveValue``, or of a part of it, which need not have changed.
package struct Commit<Value: Sendable>: Sendable {
    package var old: Value
    package var new: Value
    /// What the writer attached. Nil for a change that came from the storage.
    package var memo: (any Sendable)?

    package func map<Other>(_ transform: (Value) -> Other) -> Commit<Other> {
        Commit<Other>(old: transform(old), new: transform(new), memo: memo)
    }
}

/// What travels with a write to a ``LiveValue``.
package struct WriteOptions: Sendable {
    /// Comes back with the write's ``Commit``.
    package var memo: (any Sendable)?
    /// Whether the result does not depend on what is stored, which then need not be read.
    package var isBlind: Bool
    /// Called once if the write succeeds, after it is published and before the next one starts.
    package var didCommit: (@Sendable () -> Void)?

    package init(memo: (any Sendable)? = nil, isBlind: Bool = false, didCommit: (@Sendable () -> Void)? = nil) {
        self.memo = memo
        self.isBlind = isBlind
        self.didCommit = didCommit
    }
}

/// What a ``Focus`` shows.
package struct Shown<Value: Sendable>: Sendable {
    package var value: Value
    /// False if the value comes from a default.
    package var isStored: Bool

    package func map<Other>(_ transform: (Value) -> Other) -> Shown<Other> {
        Shown<Other>(value: transform(value), isStored: isStored)
    }
}

/// What to do with the value of a ``Focus``.
package enum Edit<Value: Sendable>: Sendable {
    case keep
    case set(Value)
    case remove
}
