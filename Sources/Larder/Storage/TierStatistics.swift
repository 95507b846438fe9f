/// What one tier has done since it was created, for every stack that uses it.
public struct TierStatistics: Hashable, Sendable {
    /// The tier's name, such as `disk(cities)`.
    public package(set) var name: String
    /// Reads that found an entry.
    public package(set) var hits: Int = 0
    /// Reads that found none.
    public package(set) var misses: Int = 0
    /// Loads that were started on behalf of this tier, from any layer behind it. Misses that shared one count once.
    public package(set) var loads: Int = 0
    /// Entries that the tier dropped by itself: to stay within its limit, under memory pressure, or after expiry.
    public package(set) var evictions: Int = 0
    /// Operations that failed.
    public package(set) var errors: Int = 0
}
