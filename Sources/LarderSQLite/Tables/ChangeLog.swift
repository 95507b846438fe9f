/// The keys that were last written in a file, from which a process learns what the others did.
struct ChangeLog {
    /// Who a storage's changes are logged for, as its `is_watched` column says.
    enum Audience: Int64 {
        case nobody = 0
        /// Watchers hear of every write, so their log serves loads too.
        case watchers = 1
        /// Loads need not hear of each other's fills.
        case loads = 2
    }

    /// What has happened to a storage since a position in the log.
    struct News: Sendable {
        /// Nil stands for any key, as when the log no longer reaches back that far.
        var keys: [String?]
        var position: Int64
    }

    private static let length: Int64 = 4_096
    /// Dropping old rows costs a commit another page, so it is done for this many at once.
    private static let trimmingInterval: Int64 = 64

    private let connection: Connection
    private let storage: SQLArgument

    init(_ reader: EntryReader) { (connection, storage) = (reader.connection, reader.storage) }

    /// The end of the log, or nil if the storage's changes are not logged as that audience needs.
    func position(for audience: Audience) throws -> Int64? {
        try connection.first(
            "SELECT (SELECT max(id) FROM changes) FROM storages WHERE name = ? AND is_watched IN (1, ?)", storage,
            .integer(audience.rawValue)
        ) { $0.integer(0) }
    }

    /// Has every process log the storage's changes from now on, and returns the end of the log.
    func start(for audience: Audience) throws -> Int64 {
        try connection.run(
            """
            INSERT INTO storages (name, is_watched) VALUES (?1, ?2)
            ON CONFLICT (name) DO UPDATE SET is_watched = ?2 WHERE is_watched != 1
            """, storage, .integer(audience.rawValue))
        return try position(for: audience) ?? 0
    }

    func append(_ key: [UInt8]?, writerID: Int64) throws {
        try append(key.map(SQLArgument.bytes) ?? .null, under: storage, writerID: writerID)
    }

    /// Tells loads that a clearing begins. Watchers hear of the keys that it removes, so this row is not under the
    /// storage's name but under the empty one, which no storage can have.
    func appendClearing(writerID: Int64) throws { try append(storage, under: .text(""), writerID: writerID) }

    /// Makes room, by replacing the storage's rows with one that tells every process that any key may have changed.
    func collapse() throws {
        try append(nil, writerID: 0)
        try connection.run(
            "DELETE FROM changes WHERE id < ?2 AND (storage = ?1 OR storage = '' AND key = ?1)", storage,
            .integer(connection.lastInsertedID))
    }

    func news(since start: Int64, ignoring writerID: Int64) throws -> News {
        try connection.snapshot {
            let end = try position(for: .watchers) ?? start
            guard Self.reaches(start, from: end) else { return News(keys: [nil], position: end) }
            let keys = try connection.all(
                "SELECT key FROM changes WHERE id > ? AND storage = ? AND writer != ? GROUP BY key ORDER BY max(id)",
                .integer(start), storage, .integer(writerID)
            ) { $0.isNull(0) ? nil : try $0.string(0) }
            return News(keys: keys, position: end)
        }
    }

    /// Whether the log shows that no other process has written the key since `start`.
    func isUnwritten(_ key: [UInt8], since start: Int64, ignoring writerID: Int64) throws -> Bool {
        guard let end = try position(for: .loads), Self.reaches(start, from: end) else { return false }
        guard end != start else { return true }
        let write = try connection.first(
            """
            SELECT id FROM changes WHERE id > ?3 AND writer != ?4
            AND (storage = ?1 AND (key = ?2 OR key IS NULL) OR storage = '' AND key = ?1)
            """, storage, .bytes(key), .integer(start), .integer(writerID)
        ) { $0.integer(0) }
        return write == nil
    }

    private static func reaches(_ start: Int64, from end: Int64) -> Bool { (0...length).contains(end &- start) }

    private func append(_ key: SQLArgument, under name: SQLArgument, writerID: Int64) throws {
        try connection.run("INSERT INTO changes (storage, writer, key) VALUES (?, ?, ?)", name, .integer(writerID), key)
        guard case let id = connection.lastInsertedID, id.isMultiple(of: Self.trimmingInterval) else { return }
        try connection.run("DELETE FROM changes WHERE id <= ?", .integer(id - Self.length))
    }
}
