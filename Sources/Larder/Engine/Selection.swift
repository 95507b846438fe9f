/// The keys that a listing or a clearing is about.
package struct Selection<Key: Hashable & Sendable>: Sendable {
    /// The part that a backend can answer by itself.
    package var query: KeyQuery
    /// It runs users' key transforms, so never call it under a lock.
    package var filter: (@Sendable (Key) -> Bool)?

    package init(_ query: KeyQuery = KeyQuery(), filter: (@Sendable (Key) -> Bool)? = nil) {
        self.query = query
        self.filter = filter
    }

    /// Whether the key is selected, leaving the tag aside.
    package func includes(_ key: Key) -> Bool {
        query.matchesPrefix(of: key) && filter?(key) ?? true
    }

    /// What a layer needs in order to clear this selection.
    package var clearingCapability: StorageCapabilities { query.tag == nil ? .clearing : .tags }

    /// The same keys under another type.
    func recast<Other>(_ convert: @escaping @Sendable (Other) -> Key) -> Selection<Other> {
        Selection<Other>(query, filter: filter.map { filter in { @Sendable in filter(convert($0)) } })
    }
}
