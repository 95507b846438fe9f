import Foundation
import Larder

/// What a removal needs to know of an entry.
struct EntryRow: Sendable {
    let id: Int64
    let key: [UInt8]
    let expiresAt: Date?
    let size: Int

    /// Reads the columns `id, key, expires_at, size`.
    init(_ row: Row) {
        (id, key, expiresAt, size) = (row.integer(0), row.bytes(1), row.date(2), row.count(3))
    }

    func isExpired(at now: Date) -> Bool { expiresAt.map { $0 <= now } ?? false }
}

/// The queries on one storage's entries. They find expired entries too.
struct EntryReader {
    static let pageLength = 500

    let connection: Connection
    let storage: SQLArgument

    init(_ connection: Connection, storage name: String) {
        self.connection = connection
        storage = .text(name)
    }

    func entry(forKey key: [UInt8]) throws -> (id: Int64, entry: Entry<Data>)? {
        try connection.first(
            "SELECT id, metadata, value FROM entries WHERE storage = ? AND key = ?", storage, .bytes(key)
        ) {
            ($0.integer(0), Entry($0.data(2), metadata: try $0.metadata(1)))
        }
    }

    /// One result for each key, in their order. Starting a statement costs as much as a key, so one serves eight.
    func entries(forKeys keys: [[UInt8]]) throws -> [(id: Int64, entry: Entry<Data>)?] {
        var found = [(id: Int64, entry: Entry<Data>)?](repeating: nil, count: keys.count)
        var start = 0
        while start + 8 <= keys.count {
            _ = try connection.all(
                """
                SELECT id, metadata, value, column1
                FROM (VALUES (0, ?2), (1, ?3), (2, ?4), (3, ?5), (4, ?6), (5, ?7), (6, ?8), (7, ?9))
                CROSS JOIN entries ON storage = ?1 AND key = column2
                """, with: [storage] + keys[start..<start + 8].map(SQLArgument.bytes)
            ) { found[start + $0.count(3)] = ($0.integer(0), Entry($0.data(2), metadata: try $0.metadata(1))) }
            start += 8
        }
        for position in start..<keys.count { found[position] = try entry(forKey: keys[position]) }
        return found
    }

    /// An entry without its value.
    func head(forKey key: [UInt8]) throws -> (id: Int64, metadata: EntryMetadata)? {
        try connection.first("SELECT id, metadata FROM entries WHERE storage = ? AND key = ?", storage, .bytes(key)) {
            ($0.integer(0), try $0.metadata(1))
        }
    }

    func metadata(forKey key: [UInt8]) throws -> EntryMetadata? { try head(forKey: key)?.metadata }

    func row(forKey key: [UInt8]) throws -> (row: EntryRow, hasTags: Bool)? {
        try connection.first(
            """
            SELECT id, key, expires_at, size, EXISTS (SELECT 1 FROM tags WHERE entry = id) FROM entries
            WHERE storage = ? AND key = ?
            """, storage, .bytes(key)
        ) { (EntryRow($0), $0.integer(4) != 0) }
    }

    /// Returns the rows of one page, and the row to go on after if there may be more.
    func page(matching query: KeyQuery, after last: EntryRow?) throws -> (rows: [EntryRow], last: EntryRow?) {
        let prefix = query.prefix?.nfcBytes ?? []
        let rows: [EntryRow]
        if let tag = query.tag {
            rows = try connection.all(
                """
                SELECT id, key, deadline(expires_at, metadata), size FROM tags CROSS JOIN entries ON id = entry
                WHERE tags.storage = ? AND tag = ? AND entry > ? ORDER BY entry LIMIT ?
                """, storage, .bytes(tag.nfcBytes), .integer(last?.id ?? 0), .count(Self.pageLength),
                read: EntryRow.init)
        } else {
            // The next key after `k` is at least `k` and a zero byte, and no UTF-8 has the byte 0xFF.
            rows = try connection.all(
                """
                SELECT id, key, deadline(expires_at, metadata), size FROM entries
                WHERE storage = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?
                """, storage, .bytes(last.map { $0.key + [0] } ?? prefix), .bytes(prefix + [0xFF]),
                .count(Self.pageLength), read: EntryRow.init)
        }
        return (rows.filter { $0.key.starts(with: prefix) }, rows.count == Self.pageLength ? rows.last : nil)
    }

    /// The first keys of a range, in its order.
    ///
    /// A deadline is in its entry's row, which is another page to read for each key. So the statements first ask, once,
    /// whether any entry may have expired.
    func keys(in range: KeyRange, limit: Int, unexpiredAt now: Date) throws -> [String] {
        let ascending: StaticString = """
            SELECT key FROM entries WHERE storage = ?1 AND key >= ?2 AND key < ?3 AND CASE
                WHEN EXISTS (SELECT 1 FROM entries WHERE storage = ?1 AND expires_at <= ?4 + ?6)
                THEN expires_at IS NULL OR deadline(expires_at, metadata) > ?4 ELSE 1 END
            ORDER BY key LIMIT ?5
            """
        let descending: StaticString = """
            SELECT key FROM entries WHERE storage = ?1 AND key >= ?2 AND key < ?3 AND CASE
                WHEN EXISTS (SELECT 1 FROM entries WHERE storage = ?1 AND expires_at <= ?4 + ?6)
                THEN expires_at IS NULL OR deadline(expires_at, metadata) > ?4 ELSE 1 END
            ORDER BY key DESC LIMIT ?5
            """
        return try connection.all(
            range.order == .forward ? ascending : descending, storage, .bytes(range.lowerBound.nfcBytes),
            .bytes(range.upperBound?.nfcBytes ?? [0xFF]), .date(now), .count(limit), .real(SweepTime.mostSlack)
        ) { try $0.string(0) }
    }

    /// - Parameter slack: How far past `now` to look among the sweep times. Only the most finds every expired entry.
    func expiredRows(at now: Date, slack: TimeInterval = 0, limit: Int) throws -> [EntryRow] {
        try connection.all(
            """
            SELECT id, key, expires_at, size FROM entries
            WHERE storage = ?1 AND expires_at <= ?2 + ?3 AND min(expires_at, deadline(expires_at, metadata)) <= ?2 LIMIT ?4
            """, storage, .date(now), .real(slack), .count(limit), read: EntryRow.init)
    }

    func earliestSweepTime() throws -> Date? {
        try connection.first(
            "SELECT expires_at FROM entries WHERE storage = ? AND expires_at IS NOT NULL ORDER BY expires_at LIMIT 1",
            storage
        ) { $0.date(0) } ?? nil
    }

    func row(withID id: Int64) throws -> EntryRow? {
        try connection.first(
            "SELECT id, key, expires_at, size FROM entries WHERE id = ? AND storage = ?", .integer(id), storage,
            read: EntryRow.init)
    }

    func rowWrittenLongestAgo() throws -> EntryRow? {
        try connection.first(
            """
            SELECT id, key, expires_at, size FROM uses CROSS JOIN entries ON id = entry
            WHERE uses.storage = ? ORDER BY position LIMIT 1
            """, storage, read: EntryRow.init)
    }
}
