/// A stored record that a draft writes, deletes or files anew.
final class StoredChange {
    /// The stored key.
    let name: String
    /// Nil for a record that is purged, or whose type this process has not met.
    let key: EntityKey?
    /// What the entity has become, or nil if it is gone or could not be loaded.
    let record: Record?
    /// Its new index entries, or nil if they stay as they are.
    var indexEntries: [String]?

    init(name: String, key: EntityKey?, record: Record?) { (self.name, self.key, self.record) = (name, key, record) }
}
