extension StorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    ///
    ///     let clock = TestStorageClock()
    ///     let cache = memory.combined(with: disk).expiring(after: .seconds(10)).withClock(clock)
    ///
    /// A tier has one clock, so this also holds for other stacks that use the same tiers.
    public func withClock(_ clock: some StorageClock) -> Storage<Key, Value> {
        let storage = asStorage()
        storage.layer.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, such as a fill that could not be written.
    ///
    /// The handler is called on any thread, for as long as the returned storage lives. It must not wait for the stack.
    public func onBackgroundFailure(_ handler: @escaping @Sendable (any Error) -> Void) -> Storage<Key, Value> {
        Storage(FailureHandlingLayer(layer, handler))
    }
}

extension ReadOnlyStorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    public func withClock(_ clock: some StorageClock) -> ReadOnlyStorage<Key, Value> {
        let storage = asReadOnlyStorage()
        storage.readingLayer.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, for as long as the returned storage lives.
    public func onBackgroundFailure(_ handler: @escaping @Sendable (any Error) -> Void) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(FailureHandlingLayer(readingLayer, handler))
    }
}

extension WriteOnlyStorageProtocol {
    /// Makes every tier of this stack tell the time by `clock`.
    public func withClock(_ clock: some StorageClock) -> WriteOnlyStorage<Key, Value> {
        let storage = asWriteOnlyStorage()
        storage.writingLayer.info.use(clock)
        return storage
    }

    /// Calls `handler` with the failures in this stack that fail no call, for as long as the returned storage lives.
    public func onBackgroundFailure(
        _ handler: @escaping @Sendable (any Error) -> Void
    ) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(FailureHandlingLayer(writingLayer, handler))
    }
}

private final class FailureHandlingLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let registrations: [Registration]

    init(_ base: any Layer<Key, Value>, _ handler: @escaping @Sendable (any Error) -> Void) {
        info = LayerInfo("onBackgroundFailure", over: [base.info])
        self.base = base
        registrations = info.subtree.map { $0.addFailureHandler(handler) }
    }
}
