import CLarderSQLite

/// One SQLite connection, with its prepared statements. A statement never waits for a lock: it throws.
///
/// Unchecked: ``ReaderPool`` and ``WriteQueue`` lend a connection to one thread at a time.
final class Connection: @unchecked Sendable {
    /// Valid until `deinit`, as are the statements.
    private let handle: OpaquePointer
    /// By the address of their text, which is cheaper to hash than the text.
    private var statements: [UnsafePointer<UInt8>: OpaquePointer] = [:]
    /// The length of the write-ahead log after this connection's last commit.
    private(set) var logPages = 0

    init(_ filename: String, flags: Int32) throws {
        var opened: OpaquePointer?
        let status = sqlite3_open_v2(filename, &opened, flags | SQLITE_OPEN_NOMUTEX, nil)
        guard status == SQLITE_OK, let opened else {
            defer { sqlite3_close(opened) }
            throw SQLiteError(status, on: opened)
        }
        handle = opened
        #if canImport(Darwin)
        // Apple's SQLite would leave the log and its index beside a closed database.
        var keepsLog: Int32 = 0
        sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &keepsLog)
        #endif
        // This hook replaces the one that checkpoints, which is left to ``LogKeeper``. It only runs within a statement,
        // and so while the connection is alive.
        sqlite3_wal_hook(
            opened,
            { owner, _, _, pages in
                if let owner { Unmanaged<Connection>.fromOpaque(owner).takeUnretainedValue().logPages = Int(pages) }
                return SQLITE_OK
            }, Unmanaged.passUnretained(self).toOpaque())
        try check(SweepTime.defineDeadline(on: opened))
        try execute("PRAGMA trusted_schema = OFF")
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close(handle)
    }

    /// SQLite falls back to reading when it may not write a file.
    var isReadOnly: Bool { sqlite3_db_readonly(handle, "main") == 1 }

    var lastInsertedID: Int64 { sqlite3_last_insert_rowid(handle) }

    /// How many rows the last statement inserted, updated or deleted.
    var changedRowCount: Int { Int(sqlite3_changes(handle)) }

    /// Runs statements that are not worth keeping. Users' text must never be part of them.
    func execute(_ script: String) throws {
        try check(sqlite3_exec(handle, script, nil, nil, nil))
    }

    func run(_ sql: StaticString, _ arguments: SQLArgument...) throws { try run(sql, with: arguments) }

    func run(_ sql: StaticString, with arguments: [SQLArgument]) throws {
        try withStatement(sql, arguments) { _ = try step($0) }
    }

    func first<Output>(_ sql: StaticString, _ arguments: SQLArgument..., read: (Row) throws -> Output) throws -> Output?
    {
        try withStatement(sql, arguments) { try step($0) ? read(Row($0)) : nil }
    }

    func all<Output>(_ sql: StaticString, _ arguments: SQLArgument..., read: (Row) throws -> Output) throws -> [Output]
    {
        try all(sql, with: arguments, read: read)
    }

    func all<Output>(_ sql: StaticString, with arguments: [SQLArgument], read: (Row) throws -> Output) throws
        -> [Output]
    {
        try withStatement(sql, arguments) { statement in
            var outputs: [Output] = []
            while try step(statement) { outputs.append(try read(Row(statement))) }
            return outputs
        }
    }

    // MARK: Transactions

    /// Runs reads that all see the database as it was at one moment.
    func snapshot<Output>(_ body: () throws -> Output) throws -> Output {
        guard !isInTransaction else { return try body() }
        try run("BEGIN")
        return try commit(after: body)
    }

    /// Takes the write lock, or throws at once if another connection has it.
    func beginWriting() throws { try run("BEGIN IMMEDIATE") }

    /// Ends the open transaction: it commits if `body` returns, and rolls back if anything fails.
    func commit<Output>(after body: () throws -> Output) throws -> Output {
        do {
            let output = try body()
            try run("COMMIT")
            return output
        } catch {
            // After some failures SQLite has rolled back by itself.
            if isInTransaction { try run("ROLLBACK") }
            throw error
        }
    }

    private var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    // MARK: Statements

    private func withStatement<Output>(
        _ sql: StaticString, _ arguments: [SQLArgument], _ body: (OpaquePointer) throws -> Output
    ) throws -> Output {
        let statement = try statements[sql.utf8Start] ?? prepare(sql)
        defer { if !arguments.isEmpty { sqlite3_clear_bindings(statement) } }
        var output: Output?
        try bind(arguments, from: 0, to: statement) {
            defer { sqlite3_reset(statement) }
            output = try body(statement)
        }
        guard let output else { preconditionFailure("A statement was bound, and did not run.") }
        return output
    }

    /// Each argument lends its bytes for the length of a call, so `body` runs within one call for each.
    private func bind(
        _ arguments: [SQLArgument], from index: Int, to statement: OpaquePointer, _ body: () throws -> Void
    ) throws {
        guard index < arguments.count else { return try body() }
        try arguments[index].lend(to: statement, at: Int32(index + 1)) { status in
            try check(status)
            try bind(arguments, from: index + 1, to: statement, body)
        }
    }

    private func prepare(_ sql: StaticString) throws -> OpaquePointer {
        var statement: OpaquePointer?
        let status = sqlite3_prepare_v3(handle, sql.description, -1, UInt32(SQLITE_PREPARE_PERSISTENT), &statement, nil)
        guard status == SQLITE_OK, let statement else { throw SQLiteError(status, on: handle) }
        statements[sql.utf8Start] = statement
        return statement
    }

    /// Returns whether there is a row.
    private func step(_ statement: OpaquePointer) throws -> Bool {
        let status = sqlite3_step(statement)
        guard status == SQLITE_ROW || status == SQLITE_DONE else { throw SQLiteError(status, on: handle) }
        return status == SQLITE_ROW
    }

    private func check(_ status: Int32) throws {
        guard status == SQLITE_OK else { throw SQLiteError(status, on: handle) }
    }
}
