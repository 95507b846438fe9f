/// A backend that can find an entry without reading its value, which may be large.
package protocol ProbingBackend<Key, Value>: StorageBackend {
    /// The metadata of the key's entry, expired or not. It counts as a use of the entry, as a read would.
    func probe(_ key: Key) async throws -> EntryMetadata?
}
