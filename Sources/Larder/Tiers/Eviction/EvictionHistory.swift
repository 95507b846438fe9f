/// Remembers the hashes of the keys that were evicted last.
///
/// The records form a ring, and each links to the previous one of its bucket. A chain ends where it leaves the ring,
/// so the oldest record is forgotten just by being overwritten.
struct EvictionHistory: ~Copyable {
    /// Swift 6.3 crashes on destroying a history from another file if this is private.
    struct Record {
        /// Zero once the key has come back.
        var hash: UInt32
        var usage: Usage
        var previous: UInt32
    }

    private var records: FlatArray<Record>
    /// For each bucket, the number of its latest record.
    private var buckets: FlatArray<UInt32>
    private var nextPosition = 0
    /// Records are numbered in order, wrapping around.
    private var nextNumber: UInt32 = 0

    init(capacity: Int = 1) {
        records = FlatArray(capacity: capacity)
        buckets = FlatArray(repeating: .max, count: 1 << (Int.bitWidth - (capacity / 2).leadingZeroBitCount))
    }

    init(_ lines: [UseRecord.Line]) {
        self.init(capacity: lines.count)
        for line in lines { append(line.hash, line.usage) }
    }

    /// The keys that have not come back, starting with the oldest.
    var lines: [UseRecord.Line] {
        (0..<records.count).reversed().compactMap { age in
            let record = records[position(atAge: age)]
            return record.hash == 0 ? nil : UseRecord.Line(hash: record.hash, usage: record.usage)
        }
    }

    /// Adds a key, keeping about `capacity` of them.
    mutating func remember(_ hash: UInt32, usage: Usage, capacity: Int) {
        // Under a cost limit the number of entries drifts, and only a large change is worth a copy.
        if capacity > records.capacity + records.capacity / 4 || capacity < records.capacity / 2 {
            resize(to: capacity)
        }
        append(hash, usage)
    }

    /// Forgets the key. Returns its last use, and how many keys were evicted after it.
    mutating func recall(_ hash: UInt32) -> (usage: Usage, age: Int)? {
        var number = buckets[bucket(of: hash)]
        var lastAge = -1
        while let age = Int(exactly: nextNumber &- number &- 1), age > lastAge, age < records.count {
            let position = position(atAge: age)
            let record = records[position]
            if record.hash == hash, hash != 0 {
                records[position].hash = 0
                return (record.usage, age)
            }
            (number, lastAge) = (record.previous, age)
        }
        return nil
    }

    private func bucket(of hash: UInt32) -> Int { Int(truncatingIfNeeded: hash) & (buckets.count - 1) }

    private func position(atAge age: Int) -> Int {
        age < nextPosition ? nextPosition - 1 - age : nextPosition - 1 - age + records.count
    }

    private mutating func append(_ hash: UInt32, _ usage: Usage) {
        let bucket = bucket(of: hash)
        let record = Record(hash: hash, usage: usage, previous: buckets[bucket])
        if records.count < records.capacity { records.append(record) } else { records[nextPosition] = record }
        buckets[bucket] = nextNumber
        nextNumber &+= 1
        nextPosition = nextPosition + 1 == records.capacity ? 0 : nextPosition + 1
    }

    private mutating func resize(to capacity: Int) {
        var resized = EvictionHistory(capacity: capacity)
        for age in (0..<min(records.count, capacity)).reversed() {
            let record = records[position(atAge: age)]
            if record.hash != 0 { resized.append(record.hash, record.usage) }
        }
        self = resized
    }
}
