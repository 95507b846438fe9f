extension StorageProtocol where Key == String {
    /// A part of this storage with keys of its own, which can be listed and cleared by itself.
    ///
    ///     let drafts = disk.namespaced("drafts")
    ///
    /// A key is stored as `name:key`, with any `%` or `:` in the name escaped, so namespaces never overlap.
    public func namespaced(_ name: String) -> Storage<String, Value> { mapKeys(.namespace(name)) }
}

extension ReadOnlyStorageProtocol where Key == String {
    /// The part of this storage that has the keys `name:key`.
    public func namespaced(_ name: String) -> ReadOnlyStorage<String, Value> { mapReadKeys(.namespace(name)) }
}

extension WriteOnlyStorageProtocol where Key == String {
    /// The part of this storage that has the keys `name:key`.
    public func namespaced(_ name: String) -> WriteOnlyStorage<String, Value> { mapWrittenKeys(.namespace(name)) }
}

extension KeyMapping<String, String> {
    fileprivate static func namespace(_ name: String) -> Self {
        // By scalar, since a `:` with a combining mark after it is another character.
        let escaped = name.nfc.unicodeScalars.map { $0 == "%" ? "%25" : $0 == ":" ? "%3a" : String($0) }
        let prefix = escaped.joined() + ":"
        var mapping = KeyMapping(
            name: "namespaced(\(StorageError.quote(name)))", { prefix + $0 }, inverse: { $0.removingKeyPrefix(prefix) })
        mapping.prefix = prefix
        return mapping
    }
}
