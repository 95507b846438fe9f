/// Finds a key's slot by its hash, with linear probing.
///
/// Unlike a `Dictionary` it holds no second copy of the keys, and never hashes one again to grow or to remove it.
@usableFromInline
struct SlotIndex: ~Copyable {
    @usableFromInline
    struct Bucket {
        @usableFromInline var hash: UInt32 = 0
        /// Negative in an empty bucket.
        @usableFromInline var slot: Int32 = -1
    }

    /// Their number is a power of two, and at least a quarter are empty.
    @usableFromInline var buckets = FlatArray(repeating: Bucket(), count: 8)
    @usableFromInline var count = 0

    @inlinable var mask: Int { buckets.count &- 1 }

    /// The slot with this hash for which `isMatch` holds.
    @inlinable @inline(__always)
    func slot(withHash hash: UInt32, where isMatch: (Int) -> Bool) -> Int? {
        var position = home(of: hash)
        while case let bucket = buckets[position], bucket.slot >= 0 {
            if bucket.hash == hash, isMatch(Int(bucket.slot)) { return Int(bucket.slot) }
            position = (position &+ 1) & mask
        }
        return nil
    }

    @usableFromInline
    mutating func insert(_ slot: Int, hash: UInt32) {
        count += 1
        if count > buckets.count / 4 * 3 { grow() }
        place(Bucket(hash: hash, slot: Int32(slot)))
    }

    @usableFromInline
    mutating func remove(_ slot: Int, hash: UInt32) {
        count -= 1
        var gap = home(of: hash)
        while buckets[gap].slot != slot { gap = (gap + 1) & mask }
        // A later bucket moves into the gap if its search would otherwise stop there.
        var position = (gap + 1) & mask
        while case let bucket = buckets[position], bucket.slot >= 0 {
            if (position - home(of: bucket.hash)) & mask >= (position - gap) & mask {
                buckets[gap] = bucket
                gap = position
            }
            position = (position + 1) & mask
        }
        buckets[gap] = Bucket()
    }

    @inlinable
    func home(of hash: UInt32) -> Int { Int(truncatingIfNeeded: hash) & mask }

    private mutating func place(_ bucket: Bucket) {
        var position = home(of: bucket.hash)
        while buckets[position].slot >= 0 { position = (position + 1) & mask }
        buckets[position] = bucket
    }

    private mutating func grow() {
        let larger = FlatArray(repeating: Bucket(), count: buckets.count * 2)
        let old = exchange(&buckets, with: larger)
        for position in 0..<old.count where old[position].slot >= 0 { place(old[position]) }
    }
}
