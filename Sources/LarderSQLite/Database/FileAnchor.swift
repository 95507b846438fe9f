import Larder
import Synchronization

/// Notices that an open database is no longer the one at its path.
///
/// SQLite goes on using files that were renamed or deleted, and would commit writes that no process will ever find.
final class FileAnchor: Sendable {
    private let file: DatabaseFile
    /// The write-ahead log that the first commit went to. It stays for as long as the writing connection is open.
    private let log = Locked<DatabaseFile.Identity?>(nil)
    private let isLost = Atomic(false)

    init(_ file: DatabaseFile) { self.file = file }

    /// Throws if the files have been found to be gone. It makes no system call.
    func requireHeld() throws {
        guard isLost.load(ordering: .relaxed) else { return }
        throw SQLiteError.fileIsGone
    }

    /// Throws unless the database and its log are still in place. Call it after a commit, before anyone is told.
    func confirm() throws {
        let found = try FileStatus(path: file.logPath).map(DatabaseFile.Identity.init)
        let known = log.withLock { known in
            known = known ?? found
            return known
        }
        if try found == nil || found != known || !file.isInPlace() { isLost.store(true, ordering: .relaxed) }
        try requireHeld()
    }
}
