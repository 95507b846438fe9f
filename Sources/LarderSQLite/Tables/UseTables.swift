import Larder

/// The queries that eviction needs: the order in which a storage's entries were written, and its record of uses.
struct UseTables {
    private let connection: Connection
    private let storage: SQLArgument

    init(_ reader: EntryReader) { (connection, storage) = (reader.connection, reader.storage) }

    func entryCount(upTo limit: Int) throws -> Int {
        try connection.first(
            "SELECT count(*) FROM (SELECT 1 FROM entries WHERE storage = ? LIMIT ?)", storage, .count(limit)
        ) { $0.count(0) } ?? 0
    }

    /// A page of entries with their places in the order of writes, and the key at which the next page starts.
    func entries(
        fromKey start: [UInt8]
    ) throws -> (entries: [(position: Int64, entry: LedgerEntry<Int64>)], next: [UInt8]?) {
        // Before a storage is first written under a limit it has no positions, and the rows' own order stands in.
        let rows = try connection.all(
            """
            SELECT id, key, expires_at, size, coalesce(position, id) FROM entries LEFT JOIN uses ON entry = id
            WHERE entries.storage = ? AND key >= ? ORDER BY key LIMIT ?
            """, storage, .bytes(start), .count(EntryReader.pageLength)
        ) { (position: $0.integer(4), row: EntryRow($0)) }
        let next = rows.count == EntryReader.pageLength ? rows.last.map { $0.row.key + [0] } : nil
        return (rows.map { ($0.position, $0.row.ledgerEntry) }, next)
    }

    func entries(writtenAfter position: Int64) throws -> [LedgerEntry<Int64>] {
        try connection.all(
            """
            SELECT id, key, expires_at, size FROM uses CROSS JOIN entries ON id = entry
            WHERE uses.storage = ? AND position > ? ORDER BY position
            """, storage, .integer(position)
        ) { EntryRow($0).ledgerEntry }
    }

    func lastPosition() throws -> Int64 {
        try connection.first("SELECT max(position) FROM uses") { $0.integer(0) } ?? 0
    }

    func record() throws -> [UInt8]? {
        guard try connection.first("SELECT 1 FROM sqlite_master WHERE name = 'use_records'", read: { _ in }) != nil
        else {
            return nil
        }
        return try connection.first(
            "SELECT record FROM use_records WHERE storage = ? AND version = ?", storage, .count(UseRecord.version)
        ) { $0.bytes(0) }
    }

    /// The table is made only now, so that a file which has no use for it stays as earlier releases made it.
    func save(record: [UInt8]) throws {
        try connection.execute(Schema.useRecords)
        try connection.run(
            "REPLACE INTO use_records VALUES (?, ?, ?)", storage, .count(UseRecord.version), .bytes(record))
    }
}

extension EntryRow {
    fileprivate var ledgerEntry: LedgerEntry<Int64> { LedgerEntry(id: id, name: key, size: size) }
}
