import Foundation

/// A value with its metadata: what backends exchange.
public struct StorageEntry<Value: Sendable>: Sendable {
    /// The stored value.
    public var value: Value
    /// What is stored with the value, in the same atomic write.
    public var metadata: EntryMetadata

    package var provenance: Provenance = .stored
    /// Whether an origin gave or confirmed the entry during this read. It is then good once, even if it is not fresh.
    package var isFromOrigin = false
    /// Whether it came from behind a `backed` front during this read.
    var wasLoaded = false
    /// Whether the entry was alive when it was loaded, and expired while a front was being filled with it.
    var expiredDuringFill = false

    /// Creates an entry.
    public init(_ value: Value, metadata: EntryMetadata = EntryMetadata()) {
        self.value = value
        self.metadata = metadata
    }

    /// The same entry around another value.
    package func holding<Other>(_ value: Other) -> StorageEntry<Other> {
        var entry = StorageEntry<Other>(value, metadata: metadata)
        entry.provenance = provenance
        (entry.isFromOrigin, entry.wasLoaded) = (isFromOrigin, wasLoaded)
        return entry
    }

    package func map<Other>(_ transform: (Value) -> Other) -> StorageEntry<Other> { holding(transform(value)) }

    /// Whether no storage holds this value.
    package var isMadeUp: Bool {
        switch provenance {
        case .stored, .revised: false
        case .defaulted, .recovered: true
        }
    }

    /// Throws the failure that a made-up value stands in for, if there is one.
    package func requireReadable() throws {
        if case .recovered(let error) = provenance { throw error }
    }
}

/// The short name that Larder's own code uses. In public it would collide with the models of apps.
@usableFromInline package typealias Entry = StorageEntry

/// Where an entry's value came from.
package enum Provenance: Sendable {
    case stored
    /// A backend answered a write with a value of its own, as a server may.
    case revised
    /// Made up for a true miss.
    case defaulted
    /// Made up because the read failed.
    case recovered(any Error)
}
