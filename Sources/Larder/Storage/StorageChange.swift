/// One element of `changes()`.
public struct StorageChange<Key: Hashable & Sendable>: Hashable, Sendable {
    /// The key that changed, or nil if any number of keys may have.
    public let key: Key?
    /// What happened.
    public let kind: StorageChangeKind
}

/// What happened in a ``StorageChange``. Later versions may add more kinds.
public struct StorageChangeKind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name.
    public let description: String

    /// A value was written.
    public static let set: Self = Self(description: "set")
    /// The value was removed.
    public static let removed: Self = Self(description: "removed")
    /// `removeAll()` or `removeAll(tagged:)` ran.
    public static let cleared: Self = Self(description: "cleared")
    /// Something changed elsewhere, or the observer fell too far behind. Read again to learn the result.
    public static let invalidated: Self = Self(description: "invalidated")
}
