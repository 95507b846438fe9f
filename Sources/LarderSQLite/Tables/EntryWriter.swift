import Foundation
import Larder

/// A set or a removal, in its stored form.
struct RowChange: Sendable {
    let key: [UInt8]
    let entry: Entry<Data>?
    let metadata: [UInt8]
    /// Whether it only keeps what was loaded.
    let isFill: Bool

    init(key: [UInt8], entry: Entry<Data>?, isFill: Bool) {
        var writer = ByteWriter(capacity: entry == nil ? 0 : 17)
        entry?.metadata.write(to: &writer)
        (self.key, self.entry, metadata, self.isFill) = (key, entry, writer.bytes, isFill)
    }

    /// What the entry counts for under a size limit.
    var size: Int { entry.map { key.count + metadata.count + $0.value.count } ?? 0 }
}

/// Changes one storage's entries within a write transaction, and keeps the other tables in step with them.
///
/// The total size, the order of writes and the change log each cost a page a commit. So they are kept only for a storage
/// whose row asks for them, and then by every process.
struct EntryWriter {
    let reader: EntryReader

    private let writerID: Int64
    private let books: Books<Int64>
    private let audience: ChangeLog.Audience
    /// The total size of the entries, if it is kept.
    private var size: Int64?

    private var connection: Connection { reader.connection }
    private var storage: SQLArgument { reader.storage }

    /// Runs `body` with a writer, then saves the total size.
    static func run<Output>(
        _ reader: EntryReader, writerID: Int64, books: Books<Int64>, _ body: (inout EntryWriter) throws -> Output
    ) throws -> Output {
        let (connection, storage) = (reader.connection, reader.storage)
        let found = try connection.first("SELECT size, is_watched FROM storages WHERE name = ?", storage) {
            (
                size: $0.isNull(0) ? nil : $0.integer(0),
                audience: ChangeLog.Audience(rawValue: $0.integer(1)) ?? .watchers
            )
        }
        if found == nil { try connection.run("INSERT INTO storages (name) VALUES (?)", storage) }
        var writer = EntryWriter(
            reader: reader, writerID: writerID, books: books, audience: found?.audience ?? .nobody, size: found?.size)
        let output = try body(&writer)
        if let size = writer.size, size != found?.size {
            try connection.run("UPDATE storages SET size = ? WHERE name = ?", .integer(size), storage)
        }
        return output
    }

    /// Whether a write of the key may land.
    func isMet(_ condition: WriteCondition, forKey key: [UInt8], at now: Date) throws -> Bool {
        if let mark = condition.mark, try !ChangeLog(reader).isUnwritten(key, since: mark.position, ignoring: writerID)
        {
            return false
        }
        guard !condition.isUnconditional else { return true }
        return condition.isMet(by: try reader.metadata(forKey: key).flatMap { $0.isExpired(at: now) ? nil : $0 })
    }

    private mutating func apply(_ change: RowChange, at now: Date) throws {
        // Even the removal of an absent key is logged, since others may have a copy of it, or be loading one.
        if audience == .watchers || !change.isFill { try log(change.key) }
        let found = try reader.row(forKey: change.key)
        let old = found?.row
        guard let entry = change.entry else {
            if let old { try drop(old) }
            return
        }
        if let old {
            // SQLite rewrites the index of every column that is set, even to the value that it has.
            let time = SweepTime.afterRewrite(old.expiresAt, deadline: entry.metadata.expiresAt, at: now)
            try connection.run(
                time == old.expiresAt
                    ? "UPDATE entries SET size = ?2, metadata = ?3, value = ?4 WHERE id = ?5"
                    : "UPDATE entries SET expires_at = ?1, size = ?2, metadata = ?3, value = ?4 WHERE id = ?5",
                .date(time), .count(change.size), .bytes(change.metadata), .data(entry.value), .integer(old.id))
            if found?.hasTags == true { try removeTags(of: old) }
        } else {
            try connection.run(
                "INSERT INTO entries (storage, key, expires_at, size, metadata, value) VALUES (?, ?, ?, ?, ?, ?)",
                storage, .bytes(change.key), .date(entry.metadata.expiresAt), .count(change.size),
                .bytes(change.metadata), .data(entry.value))
        }
        let id = old?.id ?? connection.lastInsertedID
        for tag in entry.metadata.tags {
            try connection.run("INSERT INTO tags VALUES (?, ?, ?)", storage, .bytes(tag.nfcBytes), .integer(id))
        }
        size = size.map { $0 &+ Int64(change.size) &- Int64(old?.size ?? 0) }
        if size != nil { try connection.run("REPLACE INTO uses (storage, entry) VALUES (?, ?)", storage, .integer(id)) }
        books.noteWrite(of: LedgerEntry(id: id, name: change.key, size: change.size))
    }

    /// New keys come in runs, as in an import, and one statement then does for each where ``apply(_:at:)`` takes two.
    mutating func apply(batch changes: [RowChange], at now: Date) throws {
        var nextTry = 1
        var endOfRun = 0
        for number in changes.indices where number >= endOfRun {
            if number >= nextTry {
                if try insertIfNew(changes[number...].prefix(Self.runLength)) {
                    endOfRun = number + Self.runLength
                    continue
                }
                // This bounds what the tries cost a batch of keys that are all there.
                nextTry = number + 8 * Self.runLength
            }
            try apply(changes[number], at: now)
        }
    }

    /// How many rows the statement of ``insertIfNew(_:)`` has.
    private static let runLength = 8

    /// Returns whether the keys were all new, and their entries need no rows in other tables.
    ///
    /// If not, it may have inserted some of them. Applying each change in turn then makes up for the rest.
    private func insertIfNew(_ run: ArraySlice<RowChange>) throws -> Bool {
        guard size == nil, run.count == Self.runLength else { return false }
        var arguments = [storage]
        arguments.reserveCapacity(1 + 5 * Self.runLength)
        for change in run {
            guard let entry = change.entry, entry.metadata.tags.isEmpty else { return false }
            arguments.append(.bytes(change.key))
            arguments.append(.date(entry.metadata.expiresAt))
            arguments.append(.count(change.size))
            arguments.append(.bytes(change.metadata))
            arguments.append(.data(entry.value))
        }
        // A statement that could fail half-way would have SQLite keep a copy of each page that it changes.
        try connection.run(
            """
            INSERT OR IGNORE INTO entries (storage, key, expires_at, size, metadata, value) VALUES
            (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?),
            (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?), (?1, ?, ?, ?, ?, ?)
            """, with: arguments)
        guard connection.changedRowCount == Self.runLength else { return false }
        let lastID = connection.lastInsertedID
        for number in run.indices {
            let id = lastID - Int64(run.endIndex - 1 - number)
            books.noteWrite(of: LedgerEntry(id: id, name: run[number].key, size: run[number].size))
            if audience == .watchers || !run[number].isFill { try log(run[number].key) }
        }
        return true
    }

    /// Tells the loads under way that a clearing begins.
    func logClearing() throws {
        if audience != .nobody { try ChangeLog(reader).appendClearing(writerID: writerID) }
    }

    /// Frees the room that the storage takes in the change log.
    func collapseLog() throws {
        if audience != .nobody { try ChangeLog(reader).collapse() }
    }

    /// Removes one page of a clearing.
    mutating func clear(_ rows: [EntryRow]) throws {
        for row in rows { try drop(row) }
        // Where entries are evicted, watchers may have copies of keys that are no longer here to be named.
        for key in size == nil && audience == .watchers ? rows.map(\.key) : [nil] { try log(key) }
    }

    /// Returns what it dropped.
    mutating func dropExpired(at now: Date, slack: TimeInterval = 0, limit: Int) throws -> [EntryRow] {
        let rows = try reader.expiredRows(at: now, slack: slack, limit: limit)
        for row in rows { try drop(row) }
        return rows
    }

    // MARK: The size limit

    /// Has the size and the order of writes kept from now on.
    mutating func startMeasuring() throws {
        guard size == nil else { return }
        size = try connection.first("SELECT sum(size) FROM entries WHERE storage = ?", storage) { $0.integer(0) }
        try connection.run(
            "INSERT INTO uses (storage, entry) SELECT storage, id FROM entries WHERE storage = ? ORDER BY id", storage)
    }

    /// Drops expired entries, then those least worth keeping, until the rest fit. Returns how many went.
    mutating func evict(toFit limit: Int, at now: Date) throws -> Int {
        var count = 0
        while let size, size > limit,
            let row = try reader.expiredRows(at: now, limit: 1).first ?? nextVictim(limit: limit)
        {
            try drop(row)
            count += 1
        }
        return count
    }

    /// The limit holds even where the books fall short, as they do until a large storage has been surveyed.
    private func nextVictim(limit: Int) throws -> EntryRow? {
        while books.isComplete, let id = books.nextVictim(limit: limit) {
            // Another process may have removed it.
            if let row = try reader.row(withID: id) { return row }
        }
        return try reader.rowWrittenLongestAgo()
    }

    // MARK: Bookkeeping

    /// Removes an entry without telling watchers, to whom expiry and eviction are not changes.
    private mutating func drop(_ row: EntryRow) throws {
        try connection.run("DELETE FROM entries WHERE id = ?", .integer(row.id))
        try removeTags(of: row)
        books.noteRemoval(of: row.id)
        guard let total = size else { return }
        try connection.run("DELETE FROM uses WHERE entry = ?", .integer(row.id))
        size = total &- Int64(row.size)
    }

    private func removeTags(of row: EntryRow) throws {
        try connection.run("DELETE FROM tags WHERE entry = ?", .integer(row.id))
    }

    private func log(_ key: [UInt8]?) throws {
        if audience != .nobody { try ChangeLog(reader).append(key, writerID: writerID) }
    }
}
