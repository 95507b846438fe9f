/// What a storage can do beyond retrieve, set and remove. Asking for more throws `.unsupported`.
public struct StorageCapabilities: OptionSet, Hashable, Sendable {
    /// The bits of the set.
    public let rawValue: UInt32

    /// Creates a set from its bits.
    public init(rawValue: UInt32) { self.rawValue = rawValue }

    /// `keys()` works.
    public static let listing: Self = Self(rawValue: 1 << 0)
    /// `removeAll()` works.
    public static let clearing: Self = Self(rawValue: 1 << 1)
    /// Entries keep their ``EntryMetadata``, so deadlines work.
    public static let metadata: Self = Self(rawValue: 1 << 2)
    /// Entries can be tagged, and `removeAll(tagged:)` works.
    public static let tags: Self = Self(rawValue: 1 << 3)
    /// A batch lands whole or not at all.
    public static let atomicBatches: Self = Self(rawValue: 1 << 4)
    /// Writes honour a ``WriteCondition``, so `update` is atomic across processes and machines.
    public static let sharedUpdates: Self = Self(rawValue: 1 << 5)
    /// Changes by other processes reach observers, and drop the copies in front.
    public static let watching: Self = Self(rawValue: 1 << 6)
    /// Entries outlive the process.
    public static let persistence: Self = Self(rawValue: 1 << 7)
    /// A range of `String` keys can be listed in order, at the cost of the keys that are returned.
    public static let orderedListing: Self = Self(rawValue: 1 << 8)
    /// An atomic batch honours a ``WriteCondition`` on its first key, also across processes. That lets several
    /// processes share an entity store.
    public static let conditionalBatches: Self = Self(rawValue: 1 << 9)
}

extension StorageCapabilities: CustomStringConvertible {
    private static let names: [(Self, String)] = [
        (.listing, "listing"), (.clearing, "clearing"), (.metadata, "metadata"), (.tags, "tags"),
        (.atomicBatches, "atomic batches"), (.sharedUpdates, "shared updates"), (.watching, "watching"),
        (.persistence, "persistence"), (.orderedListing, "ordered listing"),
        (.conditionalBatches, "conditional batches"),
    ]

    /// The names of the capabilities, separated by commas.
    public var description: String {
        Self.names.filter { contains($0.0) }.map(\.1).joined(separator: ", ")
    }
}
