import Synchronization

/// Makes the renames and deletions in a folder survive a loss of power.
final class FolderFlusher: Sendable {
    private let folder: Folder
    private let hasDurableUser = Atomic(false)
    /// The folder whose path has been flushed. Another may since have taken its place.
    private let flushedInode = Locked<UInt64?>(nil)

    init(of folder: Folder) { self.folder = folder }

    /// From now on ``keepOrder(after:)`` flushes, whoever asks: any storage's eviction may delete a durable entry.
    func noteDurableUser() { hasDurableUser.store(true, ordering: .relaxed) }

    /// A new folder can have the inode of the one that was deleted.
    func noteNewFolder() { flushedInode.withLock { $0 = nil } }

    /// Makes the changes so far as durable as asked.
    func flush(for durability: Durability) throws {
        guard durability == .powerLoss, let inode = try FileStatus(path: folder.path)?.inode else { return }
        if flushedInode.withLock({ $0 }) != inode {
            try folder.flushPath()
            flushedInode.withLock { $0 = inode }
        }
        try folder.flush()
    }

    /// Saves a change to this file before the next change is made. A device may save them in any order, and so tear an
    /// entry that has several files.
    func keepOrder(after name: String) throws {
        guard hasDurableUser.load(ordering: .relaxed) else { return }
        var level = folder
        try level.flush()
        for subfolder in name.split(separator: "/").dropLast() {
            level = Folder(path: level.path(of: String(subfolder)))
            try level.flush()
        }
    }
}
