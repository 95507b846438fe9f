import Foundation

/// A backend that can find an entry without reading its value, which may be large.
package protocol ProbingBackend: StorageBackend where Key == String, Value == Data {
    /// The metadata of the key's entry, expired or not. It counts as a use of the entry, as a read would.
    func probe(_ key: String) async throws -> EntryMetadata?
}
