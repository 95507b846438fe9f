/// A set or a removal.
public struct StorageMutation<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    /// The key to change.
    public var key: Key
    /// The entry to store, or nil to remove the key.
    public var entry: StorageEntry<Value>?

    /// Creates a mutation.
    @inlinable
    public init(key: Key, entry: StorageEntry<Value>?) {
        self.key = key
        self.entry = entry
    }

    @inlinable
    package func map<OtherKey, Other>(
        _ newKey: (Key) -> OtherKey, _ newValue: (Value) -> Other
    ) -> StorageMutation<OtherKey, Other> {
        StorageMutation<OtherKey, Other>(key: newKey(key), entry: entry?.map(newValue))
    }

    @inlinable
    package func unboxed<OwnKey, Own>() -> StorageMutation<OwnKey, Own> where Key == AnyKey, Value == AnyValue {
        map({ $0.as() }, { $0.as() })
    }
}

/// The short name that Larder's own code uses.
@usableFromInline package typealias Mutation = StorageMutation

/// What must be true of a key for a write to land.
public struct WriteCondition: Sendable {
    /// Whether the write lands whatever the key holds.
    public let isUnconditional: Bool
    /// For a conditional write: the metadata that the entry had when it was read, or nil if there was no entry.
    public let expected: EntryMetadata?
    /// Set by a ``ClaimingBackend`` for its own use.
    package var token: String?
    /// Set by the claim on a ``LoggingBackend``.
    package var mark: LogMark?
    /// For an update: how often it has lost to other processes, so that a backend can give it a turn.
    package var lostRaces: Int?
    /// Set by the claim on a ``FileStorage``.
    var site: DownloadSite?

    /// The write lands whatever the key holds.
    public static let always: WriteCondition = WriteCondition(isUnconditional: true, expected: nil)

    /// The write lands only if the key still has the entry with this metadata or, for nil, still has none.
    public static func unchanged(from metadata: EntryMetadata?) -> WriteCondition {
        WriteCondition(isUnconditional: false, expected: metadata)
    }

    /// Whether the write may land, going by versions. Pass nil if the key has no unexpired entry.
    public func isMet(by current: EntryMetadata?) -> Bool {
        isUnconditional || ((current == nil) == (expected == nil) && current?.version == expected?.version)
    }
}

/// What a reader tells a backend. A backend may ignore all of it.
public struct ReadOptions: Sendable {
    /// The origin metadata of a copy that the reader has. If it is not empty and that copy is still good, the backend
    /// may throw ``NotModified``.
    public var knownOrigin: [String: String]
    /// The load limits that each key of a batch must pass, if it is read by itself.
    var limits = Guards()
    /// The read-throughs in front, outermost first.
    package var authors: [Author] = []
    /// Whether the reader must not be given the outcome of a load that began earlier.
    package var isRefresh = false
    /// See ``Request/mayWait``.
    package var mayWait = true

    /// Creates options.
    public init(knownOrigin: [String: String] = [:]) { self.knownOrigin = knownOrigin }

    init(for request: Request) {
        (knownOrigin, authors, isRefresh) = (request.knownOrigin, request.authors, request.bypassesCopies)
        mayWait = request.mayWait
    }
}

/// Thrown by a backend's read to say that the reader's copy is still good.
public struct NotModified: Error {
    /// The deadlines and origin metadata that the copy has from now on.
    public var metadata: EntryMetadata

    package var isFromOrigin = false

    /// Creates the answer.
    public init(metadata: EntryMetadata) { self.metadata = metadata }
}

/// Narrows a listing or a clearing. An empty query matches every key.
public struct KeyQuery: Hashable, Sendable {
    /// Only keys whose normalized UTF-8 starts with this one's. Only set for `String` keys.
    public var prefix: String?
    /// Only entries with this tag.
    public var tag: String?
    /// Only keys in this range, in its order and up to its limit. Only set for a listing by a backend with
    /// `.orderedListing`, and never together with a prefix or a tag.
    public var range: KeyRange?

    /// Creates a query.
    public init(prefix: String? = nil, tag: String? = nil) {
        self.prefix = prefix
        self.tag = tag
    }

    /// Whether an entry with this key and these tags matches.
    public func matches(_ key: some Hashable, tags: Set<String>) -> Bool {
        guard matchesPrefix(of: key), tag.map(tags.contains) ?? true else { return false }
        return range.map { (key as? String).map($0.contains) ?? false } ?? true
    }

    package func matchesPrefix(of key: some Hashable) -> Bool {
        prefix.map { ((key as? AnyKey)?.base as? String ?? key as? String)?.removingKeyPrefix($0) != nil } ?? true
    }
}

/// Some keys of a listing, and the way to the rest.
public struct KeyPage<Key: Hashable & Sendable>: Sendable {
    /// The keys of this page, which may be none.
    public var keys: [Key]
    /// Fetches the next page. Nil on the last. A listing can be dropped at any page, so hold no lock between pages.
    public var next: (@Sendable () async throws -> KeyPage<Key>)?

    /// Creates a page.
    public init(_ keys: [Key], next: (@Sendable () async throws -> KeyPage<Key>)? = nil) {
        self.keys = keys
        self.next = next
    }

    /// Passes this page, and in time each later one, through `transform`.
    package func mapPages<NewKey>(
        _ transform: @escaping @Sendable ([Key]) async throws -> [NewKey]
    ) async throws -> KeyPage<NewKey> {
        var page = KeyPage<NewKey>(try await transform(keys))
        if let next { page.next = { try await next().mapPages(transform) } }
        return page
    }
}
