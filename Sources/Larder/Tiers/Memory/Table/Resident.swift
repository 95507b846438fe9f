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

    init(key: Key, entry: Entry<Value>) {
        let metadata = entry.metadata
        let isPlain =
            metadata.freshUntil == nil && metadata.slidingLifetime == nil && metadata.tags.isEmpty
            && metadata.origin.isEmpty
        self.key = key
        value = entry.value
        version = metadata.version ?? EntryMetadata.makeVersion()
        plainUntil = min(metadata.expiresAt.seconds, metadata.freshUntil.seconds, metadata.renewalDate.seconds)
        details = isPlain ? nil : MetadataBox(metadata)
    }

    var entry: Entry<Value> {
        if let details { return Entry(value, metadata: details.metadata) }
        var entry = Entry(value)
        entry.metadata.version = version
        if plainUntil < .infinity { entry.metadata.expiresAt = Date(timeIntervalSinceReferenceDate: plainUntil) }
        return entry
    }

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
