extension ReadOnlyStorageProtocol where Key == SingleKey {
    /// Returns the value, or throws `.notFound`.
    @inlinable
    public nonisolated(nonsending) func retrieve() async throws -> Value {
        try await retrieve(forKey: SingleKey())
    }

    /// Returns the value, or nil if there is none.
    @inlinable
    public nonisolated(nonsending) func retrieveIfPresent() async throws -> Value? {
        try await retrieveIfPresent(forKey: SingleKey())
    }

    /// Returns the value if it is in memory. Nil means "not available at once".
    public func peek() -> Value? { peek(forKey: SingleKey()) }

    /// The current value, then each later one.
    public func values() -> StorageSequence<Value?, any Error> { values(forKey: SingleKey()) }
}

extension WriteOnlyStorageProtocol where Key == SingleKey {
    /// Stores the value.
    @inlinable
    public nonisolated(nonsending) func set(_ value: Value) async throws {
        try await set(value, forKey: SingleKey())
    }

    /// Stores the value with a lifetime of its own.
    public func set(
        _ value: Value, expiresIn lifetime: Duration?, sliding: Bool = false, tags: Set<String> = []
    ) async throws {
        try await set(value, forKey: SingleKey(), expiresIn: lifetime, sliding: sliding, tags: tags)
    }

    /// Stores the value with tags.
    public func set(_ value: Value, tags: Set<String>) async throws {
        try await set(value, forKey: SingleKey(), tags: tags)
    }

    /// Removes the value, if there is one.
    public func remove() async throws { try await remove(forKey: SingleKey()) }
}

extension StorageProtocol where Key == SingleKey {
    /// Returns the value, loading and keeping it if there is none.
    @inlinable
    public nonisolated(nonsending) func retrieve(
        orLoad load: @escaping @Sendable () async throws -> Value
    ) async throws -> Value {
        try await retrieve(forKey: SingleKey(), orLoad: load)
    }

    /// Changes the value atomically and returns the new one, or throws `.notFound`.
    @discardableResult
    public func update(_ change: @escaping @Sendable (inout Value) throws -> Void) async throws -> Value {
        try await update(forKey: SingleKey(), change)
    }

    /// Changes the value atomically, starting from `initial` if there is none, and returns the new one.
    @discardableResult
    public func update(
        default initial: Value, _ change: @escaping @Sendable (inout Value) throws -> Void
    ) async throws -> Value {
        try await update(forKey: SingleKey(), default: initial, change)
    }
}
