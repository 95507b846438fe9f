import Foundation
import Synchronization

/// What all ``DiskStorage`` values for one folder share. Every change to an entry's file goes through it, which keeps
/// the books on sizes and deadlines, and keeps the watch from reporting this process's own changes.
final class DiskTier: Sendable {
    /// How many files are deleted before other writers get a turn at the lock.
    static let deletionsPerLock = 32

    let context: BackendContext<String, Data>
    let format: any DiskFormat
    /// The format again, if it keeps bodies apart.
    let bodies: FilesFormat?
    let lock: FolderLock
    let flusher: FolderFlusher
    /// By file name. They are opened with the first storage that has a size limit.
    let books = Books<String>()
    let isRecordPrivate = Atomic(true)
    let deadlines: Deadlines<String>
    let awaitsUpkeep: Atomic<Bool>
    let awaitsLayoutCheck = Atomic(true)
    /// Whether a folder that has to be made again is to be marked again.
    let isExcludedFromBackups = Atomic(false)
    /// Whether the last storage has gone, so that background work should stop.
    let isClosed = Atomic(false)

    /// The storages that asked for the watch own it.
    private let watchReference = Locked<WeakReference<DiskWatch>?>(nil)

    init(directory: URL, layout: DiskLayout, needsUpkeep: Bool) {
        format = layout.format(in: Folder(path: directory.absoluteURL.path))
        bodies = format as? FilesFormat
        lock = FolderLock(on: format.folder)
        flusher = FolderFlusher(of: format.folder)
        var capabilities: StorageCapabilities = [.listing, .clearing, .sharedUpdates, .persistence]
        if format.holdsMetadata { capabilities.formUnion([.metadata, .tags]) }
        let name = directory.isFileURL ? directory.lastPathComponent : ""
        let kind = bodies == nil ? "disk" : "files"
        context = BackendContext(name: "\(kind)(\(name))", capabilities: capabilities, pace: .local)
        deadlines = Deadlines(info: context.info)
        awaitsUpkeep = Atomic(needsUpkeep)
        books.showSize(in: context.info)
        if needsUpkeep { scheduleUpkeep() }
    }

    private var currentWatch: DiskWatch? { watchReference.withLock { $0?.object } }

    /// The folder's watch, which is started if there is none.
    func watch() -> DiskWatch {
        if let currentWatch { return currentWatch }
        let new = DiskWatch(format: format, context: context)
        return watchReference.withLock { reference in
            let watch = reference?.object ?? new
            reference = WeakReference(watch)
            return watch
        }
    }

    func createFolderIfMissing(_ options: DiskOptions) throws {
        guard try noteIfFolderIsMissing() else { return }
        let create = { try self.format.folder.create(isPrivate: options.isPrivate) }
        if let currentWatch { try currentWatch.watcher.ignoringCreation(create) } else { try create() }
        flusher.noteNewFolder()
        guard isExcludedFromBackups.load(ordering: .relaxed) else { return }
        do { try Backups.exclude(format.folder, options: options) } catch { report(error, "excluding from backups") }
    }

    /// Returns whether the folder is missing, and if so forgets its files, but not those of a folder made meanwhile.
    @discardableResult
    func noteIfFolderIsMissing() throws -> Bool {
        try books.forgetAll { try FileStatus(path: format.folder.path) == nil }
    }

    func noteRead(of name: String, key: DiskKey, expiresAt: Date?) {
        noteUse(of: name)
        // Another process may have written the entry, and may be gone before it expires.
        if let expiresAt { deadlines.suggest(expiresAt, for: name) }
        guard let watch = currentWatch else { return }
        watch.remember(key)
        watch.watcher.noteRead(of: name)
    }

    /// Makes a temporary file the key's.
    func install(
        _ temporary: TemporaryFile, for key: DiskKey, size: Int, expiresAt: Date?, in folder: borrowing LockedFolder
    ) throws {
        currentWatch?.remember(key)
        books.willWrite(key.fileName)
        _ = try change(key.fileName) {
            try folder.rename(temporary, to: key.fileName)
            return true
        }
        let withBody = bodies == nil ? nil : try? ledgerEntry(for: key.fileName)
        books.noteWrite(of: withBody ?? LedgerEntry(file: key.fileName, size: size))
        deadlines.set(expiresAt, for: key.fileName)
    }

    /// Returns false if there was no such file.
    @discardableResult
    func delete(_ name: String, in folder: borrowing LockedFolder) throws -> Bool {
        let existed = try change(name) { try folder.delete(name) }
        books.noteRemoval(of: name)
        deadlines.set(nil, for: name)
        let keyFile = format.keyFile(for: name)
        if existed, keyFile != nil || !name.hasSuffix(format.suffix) { try flusher.keepOrder(after: name) }
        if let keyFile { _ = try folder.delete(keyFile) }
        return existed
    }

    /// Deletes the files that pass `test`, which runs under the folder's lock. Returns how many there were.
    @discardableResult
    func delete(
        _ names: [String], options: DiskOptions = DiskOptions(), where test: @escaping @Sendable (String) throws -> Bool
    ) async throws -> Int {
        var count = 0
        for start in stride(from: 0, to: names.count, by: Self.deletionsPerLock) {
            let deleted = try await lock.hold(timeout: options.lockTimeout) { [self] folder in
                try names[start...].prefix(Self.deletionsPerLock).count { try test($0) && delete($0, in: folder) }
            }
            count += deleted ?? 0
            await Task.yield()
        }
        try flusher.flush(for: options.durability)
        return count
    }

    /// Replaces or deletes a file, and then the body that only it needed.
    private func change(_ name: String, _ change: () throws -> Bool) throws -> Bool {
        guard let bodies else { return try unwatched(name, change) }
        let named = Result { try bodies.body(namedBy: name) }
        guard try unwatched(name, change) else { return false }
        do {
            guard let body = try named.get() else { return true }
            try flusher.keepOrder(after: name)
            try bodies.deleteIfUnused(body, of: EntryFiles(of: name), isUnnamingSaved: true)
        } catch {
            // The change itself has landed. Only a look through the whole folder finds the body of a damaged record.
            Worker.detach { await self.inUpkeep("tidying") { try await self.deleteLeftovers() } }
        }
        return true
    }

    private func unwatched(_ name: String, _ change: () throws -> Bool) rethrows -> Bool {
        // A change in a subfolder makes no event to ignore.
        guard let currentWatch, !name.utf8.contains(UInt8(ascii: "/")) else { return try change() }
        return try currentWatch.watcher.ignoringChange(of: name, change)
    }
}
