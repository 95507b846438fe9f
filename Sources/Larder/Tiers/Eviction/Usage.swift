/// How often and how lately an entry was used, in one word so that a hit can record it without a lock of its own.
@usableFromInline
struct Usage: Equatable {
    @inlinable static var mostHits: UInt32 { 3 }

    /// The time in the upper 30 bits, and the count in the lower two.
    @usableFromInline let bits: UInt32

    @inlinable
    init(bits: UInt32) { self.bits = bits }

    @inlinable
    init(hits: UInt32, at time: UInt32) { bits = time &<< 2 | min(hits, Self.mostHits) }

    /// Stops at ``mostHits``.
    @inlinable var hits: UInt32 { bits & 3 }

    var time: UInt32 { bits >> 2 }

    /// Time wraps around, so the nearer way round decides.
    func isMoreRecent(than other: Usage) -> Bool { Int32(bitPattern: (time &- other.time) &<< 2) > 0 }
}
