import Foundation

/// An entry as memory keeps it: what a hit needs in line, and the rare metadata behind a reference.
@usableFromInline
struct Resident<Key: Hashable & Sendable, Value: Sendable> {
    @usableFromInline let key: Key
    @usableFromInline let value: Value
    @usableFromInline let version: UInt64
    /// When the entry expires, goes stale or is due for renewal, whichever is first. Since the reference date.
    @usableFromInline let plainUntil: TimeInterval
    /// Nil if the version and the deadline say it all.
    @usableFromInline let details: MetadataBox?

    /// A new entry without metadata.
    @inlinable
    init(key: Key, value: Value) {
        self.key = key
        self.value = value
        version = EntryMetadata.makeVersion()
        plainUntil = .infinity
        details = nil
    }

    init(key: Key, value: Value, metadata: EntryMetadata) {
        self.key = key
        self.value = value
        version = metadata.version ?? EntryMetadata.makeVersion()
        plainUntil = min(metadata.expiresAt.seconds, metadata.freshUntil.seconds, metadata.renewalDate.seconds)
        details = metadata.isPlain ? nil : MetadataBox(metadata)
    }

    var metadata: EntryMetadata {
        if let details { return details.metadata }
        var metadata = EntryMetadata()
        metadata.version = version
        if plainUntil < .infinity { metadata.expiresAt = Date(timeIntervalSinceReferenceDate: plainUntil) }
        return metadata
    }

    var boxed: AnyEntry { Entry(AnyValue(value), metadata: metadata) }

    /// When the entry expires, in seconds since the reference date.
    @inlinable var deadline: TimeInterval { details?.deadline ?? plainUntil }

    /// Differs after any write or renewal.
    var revision: SIMD2<UInt64> { SIMD2(version, plainUntil.bitPattern) }

    func has(tag: String?) -> Bool { tag.map { details?.metadata.tags.contains($0) ?? false } ?? true }
}

@usableFromInline
final class MetadataBox: Sendable {
    let metadata: EntryMetadata

    init(_ metadata: EntryMetadata) { self.metadata = metadata }

    @usableFromInline var deadline: TimeInterval { metadata.expiresAt.seconds }
}

extension Date? {
    /// No date is one that never comes.
    fileprivate var seconds: TimeInterval { self?.timeIntervalSinceReferenceDate ?? .infinity }
}
