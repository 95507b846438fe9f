/// What an outbox remembers of its queue. Each entry is in a key's line, a stray, or unreadable.
struct QueueIndex<Key: Hashable & Sendable, Value: Sendable> {
    /// One key's writes.
    struct Line {
        var numbers: ArraySlice<Int> = []
        /// The result of the last of them, which is what reads give.
        var latest: Entry<Value>?
        /// Whether the last is a removal, and a loader has since put a value in the cache. Reads then give that.
        var showsLoadedCopy = false
        /// Whether a removal of the first threw, which explains it if the entry is gone.
        var mayHaveLostFirst = false
    }

    /// An entry that cannot be delivered, since it is damaged or its value no longer decodes.
    struct Unreadable {
        let number: Int
        let error: StorageError

        init(_ number: Int, of key: Key?, because cause: StorageError) {
            let subject = key.map { " of \(StorageError.quote($0))" } ?? ""
            let reason = cause.code == .undecodable ? cause.underlyingError.map(StorageError.summary) : nil
            self.number = number
            error = StorageError(
                cause.code, layer: "outbox", key: number,
                message: """
                    a waiting write\(subject) cannot be decoded, and has not been delivered: \(reason ?? "it is damaged"). \
                    Have the model read its old form, or give the write up by removing "\(number)" from the queue.
                    """,
                underlyingError: cause)
        }
    }

    var lines: [Key: Line] = [:]
    /// Entries that may be in the queue though they must not be delivered, since their write or their wipe threw.
    var strays: [Key: [Int]] = [:]
    /// Those whose key cannot be read either are under nil.
    var unreadable: [Key?: [Unreadable]] = [:]
    var lastNumber = 0

    /// The writes in the lines, and those on their way into the queue.
    private var count = 0

    var oldestUnreadable: (key: Key?, entry: Unreadable)? {
        unreadable.flatMap { key, entries in entries.map { (key, $0) } }.min { $0.1.number < $1.1.number }
    }

    /// Holds a place for a write, and returns its number. Nil if the queue is full.
    mutating func admit(upTo limit: Int) -> Int? {
        guard count < limit, lastNumber < .max else { return nil }
        (count, lastNumber) = (count + 1, lastNumber + 1)
        return lastNumber
    }

    /// Puts an admitted write in its line.
    mutating func accept(_ number: Int, of key: Key, giving entry: Entry<Value>?) {
        lines[key, default: Line()].numbers.append(number)
        lines[key]?.latest = entry
        lines[key]?.showsLoadedCopy = false
    }

    /// Gives up the place of an admitted write that threw.
    mutating func reject(_ number: Int, of key: Key) {
        count -= 1
        strays[key, default: []].append(number)
    }

    /// Adds a write that an earlier run left.
    mutating func restore(_ number: Int, of key: Key, giving entry: Entry<Value>?) {
        count += 1
        accept(number, of: key, giving: entry)
    }

    /// Returns the line as it was, so that its value is released outside the lock.
    mutating func removeFirst(of key: Key) -> Line? {
        guard let line = lines.removeValue(forKey: key) else { return nil }
        count -= 1
        var rest = line
        rest.numbers.removeFirst()
        rest.mayHaveLostFirst = false
        if !rest.numbers.isEmpty { lines[key] = rest }
        return line
    }

    /// Makes strays of all the writes that wait, and returns their lines.
    mutating func disownAll() -> [Key: Line] {
        for (key, line) in lines { strays[key, default: []] += line.numbers }
        count = 0
        return exchange(&lines, with: [:])
    }

    mutating func forgetStrays(_ numbers: [Int], of key: Key) {
        let rest = Set(strays[key] ?? []).subtracting(numbers)
        strays[key] = rest.isEmpty ? nil : rest.sorted()
    }

    mutating func forgetUnreadable(_ number: Int, of key: Key?) {
        unreadable[key]?.removeAll { $0.number == number }
        if unreadable[key]?.isEmpty == true { unreadable[key] = nil }
    }
}
