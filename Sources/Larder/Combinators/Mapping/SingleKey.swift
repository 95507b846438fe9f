/// The key of a storage that holds one value. Such a storage has keyless forms of every operation.
public struct SingleKey: Hashable, Sendable, CustomStringConvertible {
    /// Creates the one key there is.
    @inlinable
    public init() {}

    /// How the key appears in errors.
    public var description: String { "the single key" }
}

extension StorageProtocol {
    /// The storage of the one value under `key`.
    ///
    ///     let settings = disk.mapJSONObject(Settings.self).singleKey("settings")
    ///     try await settings.set(Settings())
    public func singleKey(_ key: Key) -> Storage<SingleKey, Value> { mapKeys(.only(key)) }
}

extension ReadOnlyStorageProtocol {
    /// The storage of the one value under `key`.
    public func singleKey(_ key: Key) -> ReadOnlyStorage<SingleKey, Value> { mapReadKeys(.only(key)) }
}

extension WriteOnlyStorageProtocol {
    /// The storage of the one value under `key`.
    public func singleKey(_ key: Key) -> WriteOnlyStorage<SingleKey, Value> { mapWrittenKeys(.only(key)) }
}

extension KeyMapping where Key == SingleKey {
    fileprivate static func only(_ key: BaseKey) -> Self {
        KeyMapping(name: "singleKey(\(StorageError.quote(key)))", { _ in key }, inverse: { _ in SingleKey() })
    }
}
