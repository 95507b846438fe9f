extension StorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    ///
    ///     let clock = TestStorageClock()
    ///     let cache = memory.combined(with: disk).expiring(after: .seconds(10)).withClock(clock)
    ///
    /// - Important: A tier has one clock, so this also holds for other stacks that use the same tiers.
    public func withClock(_ clock: some StorageClock) -> Storage<Key, Value> {
        let storage = asStorage()
        storage.erased.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, such as a fill that could not be written.
    ///
    /// The handler is called on any thread, and must not wait for the stack.
    ///
    /// - Important: Keep the returned storage, since the handler is called only for as long as that lives.
    public func onBackgroundFailure(_ handler: @escaping @Sendable (any Error) -> Void) -> Storage<Key, Value> {
        Storage(AnnotatingLayer(erased, reportingTo: handler))
    }
}

extension ReadOnlyStorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    public func withClock(_ clock: some StorageClock) -> ReadOnlyStorage<Key, Value> {
        let storage = asReadOnlyStorage()
        storage.erasedReads.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, for as long as the returned storage lives.
    public func onBackgroundFailure(_ handler: @escaping @Sendable (any Error) -> Void) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(AnnotatingLayer(erasedReads, reportingTo: handler))
    }
}

extension WriteOnlyStorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    public func withClock(_ clock: some StorageClock) -> WriteOnlyStorage<Key, Value> {
        let storage = asWriteOnlyStorage()
        storage.erasedWrites.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, for as long as the returned storage lives.
    public func onBackgroundFailure(
        _ handler: @escaping @Sendable (any Error) -> Void
    ) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(AnnotatingLayer(erasedWrites, reportingTo: handler))
    }
}

extension AnnotatingLayer {
    fileprivate convenience init(_ base: AnyLayer, reportingTo handler: @escaping @Sendable (any Error) -> Void) {
        let info = LayerInfo("onBackgroundFailure", over: [base.info], pace: base.info.pace)
        self.init(base, info, keeping: info.subtree.map { $0.addFailureHandler(handler) })
    }
}
