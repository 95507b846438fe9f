extension SyncView where Base: ReadOnlyStorageProtocol, Base.Key == SingleKey {
    /// Returns the value, or throws `.notFound`.
    public func retrieve() throws -> Base.Value { try retrieve(forKey: SingleKey()) }

    /// Returns the value, or nil if there is none.
    public func retrieveIfPresent() throws -> Base.Value? { try retrieveIfPresent(forKey: SingleKey()) }

    /// Returns the value if it is in memory. Nil means "not available at once".
    public func peek() -> Base.Value? { peek(forKey: SingleKey()) }
}

extension SyncView where Base: WriteOnlyStorageProtocol, Base.Key == SingleKey {
    /// Stores the value.
    public func set(_ value: Base.Value) throws { try set(value, forKey: SingleKey()) }

    /// Stores the value with a lifetime of its own.
    public func set(
        _ value: Base.Value, expiresIn lifetime: Duration?, sliding: Bool = false, tags: Set<String> = []
    ) throws {
        try set(value, forKey: SingleKey(), expiresIn: lifetime, sliding: sliding, tags: tags)
    }

    /// Stores the value with tags.
    public func set(_ value: Base.Value, tags: Set<String>) throws {
        try set(value, forKey: SingleKey(), tags: tags)
    }

    /// Removes the value, if there is one.
    public func remove() throws { try remove(forKey: SingleKey()) }
}

extension SyncView where Base: StorageProtocol, Base.Key == SingleKey {
    /// Returns the value, loading and keeping it if there is none.
    public func retrieve(orLoad load: @escaping @Sendable () throws -> Base.Value) throws -> Base.Value {
        try retrieve(forKey: SingleKey(), orLoad: load)
    }

    /// Changes the value atomically and returns the new one, or throws `.notFound`.
    @discardableResult
    public func update(_ change: @escaping @Sendable (inout Base.Value) throws -> Void) throws -> Base.Value {
        try update(forKey: SingleKey(), change)
    }

    /// Changes the value atomically, starting from `initial` if there is none, and returns the new one.
    @discardableResult
    public func update(
        default initial: Base.Value, _ change: @escaping @Sendable (inout Base.Value) throws -> Void
    ) throws -> Base.Value {
        try update(forKey: SingleKey(), default: initial, change)
    }
}
