import Foundation

/// Keeps files of any size in a folder. Each is a plain file that a player, a decoder or `mmap` can open by its URL.
///
///     let files = FileStorage.folder("episodes", in: .cachesDirectory, sizeLimit: 2_000_000_000)
///     try await files.set(StoredFile(moving: recording), forKey: "memo.m4a")
///     let memo = try await files.retrieve(forKey: "memo.m4a")  // memo.url, memo.size
///
/// It is a layout of ``DiskStorage``, with the same keys, eviction, deadlines, tags, watching and sharing between
/// processes. No operation reads a file's bytes, so a hit costs the same whatever its size.
///
/// A stored file has the extension of the file that it came from or, if that says nothing, of its key.
public struct FileStorage: StorageWrapper {
    /// Any string of up to 16 KiB.
    public typealias Key = String
    /// A file, which stays readable for as long as it is held.
    public typealias Value = StoredFile

    /// The same folder, with the records that name the files as its values.
    package let records: DiskStorage

    private let backend: FileBackend
    @usableFromInline let storage: Storage<String, StoredFile>

    /// Opens a folder, which need not exist, without waiting to look through it.
    ///
    /// If the folder cannot be used, or an argument can never work, each operation throws and says why.
    ///
    /// - Parameters:
    ///   - directory: A file URL on a local volume.
    ///   - sizeLimit: The most bytes that the files and the partial downloads may hold together. A write that goes past
    ///     it evicts the entries that are least worth keeping, and a file that is larger by itself is refused.
    ///   - durability: What a write survives once it has returned. With either, no file is ever served incomplete.
    ///   - watching: Whether changes by other processes reach observers, and drop the copies in front of this storage.
    ///   - isPrivate: Whether new files and folders are for this user alone. Otherwise the process's umask decides.
    ///   - lockTimeout: How long a write waits for another process's before it throws `.unavailable`. A download
    ///     waits this long for another process's download of the same key that has stalled, and then goes ahead.
    public init(
        directory: URL, sizeLimit: Int? = nil, durability: Durability = .crash, watching: Bool = false,
        isPrivate: Bool = true, lockTimeout: Duration = .seconds(10)
    ) {
        let records = DiskStorage(
            directory: directory, sizeLimit: sizeLimit, layout: .files, durability: durability, isPrivate: isPrivate,
            lockTimeout: lockTimeout)
        self.init(records, watching: watching)
    }

    /// Opens a folder without ever creating, changing or reclaiming anything. Its files are not held.
    package init(inspecting directory: URL) {
        self.init(DiskStorage(inspecting: directory, layout: .files), watching: false)
    }

    private init(_ records: DiskStorage, watching: Bool) {
        self.records = records
        backend = FileBackend(records.backend)
        storage = records.backend.storage(over: backend, watching: watching)
    }

    /// Opens the folder `name` in one of the user's standard directories, such as `.cachesDirectory`.
    ///
    /// The name may have several parts, as in `"audio/episodes"`, but cannot lead out of the directory. The other
    /// parameters are those of ``init(directory:sizeLimit:durability:watching:isPrivate:lockTimeout:)``.
    public static func folder(
        _ name: String, in directory: FileManager.SearchPathDirectory, sizeLimit: Int? = nil,
        durability: Durability = .crash, watching: Bool = false, isPrivate: Bool = true,
        lockTimeout: Duration = .seconds(10)
    ) -> FileStorage {
        let records = DiskStorage.folder(
            name, in: directory, sizeLimit: sizeLimit, layout: .files, durability: durability, isPrivate: isPrivate,
            lockTimeout: lockTimeout)
        return FileStorage(records, watching: watching)
    }

    /// The folder that holds the files.
    public var directory: URL { records.directory }

    /// This storage with its type erased.
    @inlinable
    public func asStorage() -> Storage<String, StoredFile> { storage }

    /// Keeps the key's file from being evicted, by any process, until ``unpin(_:)``.
    ///
    /// The pin belongs to the key. It can be set before the file arrives, and outlasts restarts, replacements and
    /// removals.
    ///
    /// Pinned files count towards the size limit. If they pass it by themselves, the folder holds them all, and beside
    /// them only the file that was written last.
    ///
    /// - Important: A pin only guards against the size limit. The file can still expire, and the system can still purge
    ///   it from `.cachesDirectory`.
    public func pin(_ key: String) async throws { try await backend.setPin(true, forKey: key) }

    /// Lets the key's file be evicted again, which happens at once if the folder is past its limit.
    public func unpin(_ key: String) async throws { try await backend.setPin(false, forKey: key) }

    /// Whether the key is pinned, with a file or without.
    public func isPinned(_ key: String) async throws -> Bool { try backend.isPinned(key) }

    /// The keys that are pinned, with a file or without.
    ///
    /// - Complexity: O(*n*).
    public func pinnedKeys() async throws -> Set<String> { try await backend.pinnedKeys() }

    /// How many entries there are, whichever process wrote them. One that has expired counts until it is reclaimed.
    ///
    /// - Complexity: O(*n*).
    public func count() async throws -> Int { try await records.count() }

    /// The bytes in the entries' files and records, and in partial downloads. This is what `sizeLimit` bounds.
    ///
    /// - Complexity: O(*n*), since it looks at every file.
    public func size() async throws -> Int { try await records.size() }

    /// Marks the folder as one that backups leave out, as ``DiskStorage/excludeFromBackups()`` does.
    public func excludeFromBackups() throws { try records.excludeFromBackups() }
}
