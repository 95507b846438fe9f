import Foundation

/// A value with its metadata: what backends exchange.
public struct StorageEntry<Value: Sendable>: Sendable {
    /// The stored value.
    public var value: Value
    /// What is stored with the value, in the same atomic write.
    @inlinable
    public var metadata: EntryMetadata {
        get { notes.metadata }
        set { notes.metadata = newValue }
    }

    @usableFromInline var notes: EntryNotes

    /// Creates an entry.
    @inlinable
    public init(_ value: Value, metadata: EntryMetadata = EntryMetadata()) {
        self.init(value, notes: EntryNotes(metadata))
    }

    @inlinable
    init(_ value: Value, notes: EntryNotes) {
        self.value = value
        self.notes = notes
    }

    package var provenance: Provenance {
        get { notes.details?.provenance ?? .stored }
        set { notes.details = EntryDetails(metadata, newValue) }
    }

    /// Whether an origin gave or confirmed the entry during this read. It is then good once, even if it is not fresh.
    package var isFromOrigin: Bool {
        get { notes.isFromOrigin }
        set { notes.isFromOrigin = newValue }
    }

    /// The same entry around another value.
    @inlinable
    package func holding<Other>(_ value: Other) -> StorageEntry<Other> { StorageEntry<Other>(value, notes: notes) }

    @inlinable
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

/// All of an entry but its value.
///
/// Every layer copies entries. Up to four words travel in registers, and anything larger goes through the runtime at
/// ten times the cost. So this is kept to a reference and a few flags.
@usableFromInline
struct EntryNotes: Sendable {
    /// Nil for a stored value without metadata.
    var details: EntryDetails?
    var isFromOrigin = false
    /// Whether the entry came from behind a `backed` front during this read.
    var wasLoaded = false
    /// Whether the entry was alive when it was loaded, and expired while a front was being filled with it.
    var expiredDuringFill = false

    @usableFromInline
    init(details: EntryDetails? = nil) { self.details = details }

    @usableFromInline
    init(_ metadata: EntryMetadata) { details = metadata == EntryMetadata() ? nil : EntryDetails(metadata) }

    @usableFromInline var metadata: EntryMetadata {
        get { details?.metadata ?? EntryMetadata() }
        set { details = EntryDetails(newValue, details?.provenance ?? .stored) }
    }
}

@usableFromInline
final class EntryDetails: Sendable {
    let metadata: EntryMetadata
    let provenance: Provenance

    init(_ metadata: EntryMetadata, _ provenance: Provenance = .stored) {
        self.metadata = metadata
        self.provenance = provenance
    }
}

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
