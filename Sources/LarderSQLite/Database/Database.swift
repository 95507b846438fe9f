import CLarderSQLite
import Foundation
import Larder
import Synchronization

/// A database as one process uses it. All the storages in its file share it, and it closes with the last of them.
final class Database: Sendable {
    /// Nil for a database in memory.
    let file: DatabaseFile?
    let writes: WriteQueue
    /// Marks this process's rows in the ``ChangeLog``.
    let writerID = Int64.random(in: .min ... .max)

    /// Nil in memory, where the one connection also serves reads.
    private let readers: ReaderPool?
    private let anchor: FileAnchor?
    private let isKnownToHaveTables = Atomic(false)

    init(_ file: DatabaseFile?, layer: String) {
        self.file = file
        readers = file.map { ReaderPool($0, layer: layer) }
        anchor = file.map(FileAnchor.init)
        writes = WriteQueue(file, anchor: anchor) {
            let connection = try file?.connectForWriting() ?? Connection(":memory:", flags: SQLITE_OPEN_READWRITE)
            try Schema.prepare(connection, layer: layer)
            return connection
        }
    }

    /// The connection that closes last removes the log, which a read-only one cannot do.
    deinit { readers?.closeIdleConnections() }

    /// Takes over a connection that has passed ``Schema/prepare(_:layer:)``.
    func adopt(_ connection: Connection) {
        writes.offer(connection)
        isKnownToHaveTables.store(true, ordering: .releasing)
    }

    /// Runs `body`, which only reads. In the rare case that readers are locked out, the task sleeps and tries again.
    func read<Output: Sendable>(
        _ options: SQLiteOptions, mayWait: Bool = true, _ body: @escaping @Sendable (Connection) throws -> Output
    ) async throws -> Output {
        guard let readers else { return try await writes.write(CommitOptions(), timeout: options.lockTimeout, body) }
        try anchor?.requireHeld()
        var wait: LockWait?
        while true {
            do {
                if !options.isReadOnly, !isKnownToHaveTables.load(ordering: .acquiring) { try prepare(options) }
                return try readers.read(body)
            } catch let error as SQLiteError where error.isBusy {
                let current = wait ?? LockWait()
                guard wait == nil || current.elapsed < options.lockTimeout else { throw error }
                wait = current
                guard mayWait else { throw CancellationError() }
                try await SystemClock().sleep(until: Date().adding(current.nextPause))
            }
        }
    }

    /// Does what opening had to leave undone, because the file was locked.
    private func prepare(_ options: SQLiteOptions) throws {
        guard let connection = try file?.connectForWriting() else { return }
        try writes.suspension.unlessSuspended { try Schema.prepare(connection, layer: options.layer) }
        adopt(connection)
    }
}
