import Foundation
import Larder

/// Keeps bytes in a SQLite database, which several storages and processes can share.
///
///     let cities = try SQLiteStorage(url: folder.appending(path: "app.sqlite"), name: "cities")
///         .mapJSONObject(City.self)
///
/// It has every capability. Reads do not wait for writes, writes that arrive together share a commit, batches are
/// atomic, and no update is lost between processes.
///
/// Storages that a process opens on one file with one name are one tier: they share observers, statistics and a clock.
public struct SQLiteStorage: StorageWrapper {
    /// The name of a storage that is given none.
    package static let defaultName: String = "default"

    @usableFromInline let storage: Storage<String, Data>
    let backend: SQLiteBackend

    /// Opens a storage in the database at `url`. A missing file is created, with its folders.
    ///
    /// It never waits for another process. A file that is locked just now is checked by the first operation instead.
    ///
    /// - Parameters:
    ///   - url: The database file, on a local disk.
    ///   - name: Which of the file's storages to open. Each has keys of its own.
    ///   - sizeLimit: How many bytes of keys, values and metadata to keep. A write that goes past it evicts the entries
    ///     that are least worth keeping, going by how often and how lately they were used.
    ///   - fileSizeLimit: How large the file may grow, in bytes. A write that needs more throws `.outOfSpace`.
    ///   - durability: What a write survives once it has returned.
    ///   - watching: Whether changes by other processes reach observers, and drop the copies in front.
    ///   - isReadOnly: Whether to create and change nothing. Writes then throw `.accessDenied`.
    ///   - rebuildingIfCorrupt: Whether to check the whole file, and to rename a damaged one and start empty.
    ///   - limits: The largest key and value.
    ///   - isPrivate: Whether new files and folders are for this user alone. Otherwise the process's umask decides.
    ///   - lockTimeout: How long an operation waits for another process before it throws `.unavailable`.
    /// - Throws: `.corrupt` for a damaged file, `.undecodable` for a newer format or another program's database, and
    ///   `.accessDenied` for a file that may not be used. The file is left as it is.
    public init(
        url: URL, name: String = "default", sizeLimit: Int? = nil, fileSizeLimit: Int? = nil,
        durability: Durability = .crash, watching: Bool = false, isReadOnly: Bool = false,
        rebuildingIfCorrupt: Bool = false, limits: StorageLimits = StorageLimits(), isPrivate: Bool = true,
        lockTimeout: Duration = .seconds(10)
    ) throws {
        try self.init(
            SQLiteOptions(
                url: url.absoluteURL, name: name.nfc, sizeLimit: sizeLimit,
                commit: CommitOptions(durability: durability, fileSizeLimit: fileSizeLimit), isWatching: watching,
                isReadOnly: isReadOnly, rebuildsIfCorrupt: rebuildingIfCorrupt, isPrivate: isPrivate,
                lockTimeout: lockTimeout, limits: limits))
    }

    private init(_ options: SQLiteOptions) throws {
        backend = try SQLiteBackend(options)
        let tier = Storage(backend: backend)
        let startsWatchingLate = options.isWatching && !tier.capabilities.contains(.watching)
        storage = startsWatchingLate ? Storage(AnnotatingLayer(watching: tier.erased)) : tier
    }

    /// Creates an empty storage in a database of its own, which lives in memory and ends with the storage.
    ///
    /// - Parameters:
    ///   - sizeLimit: How many bytes of keys, values and metadata to keep.
    ///   - limits: The largest key and value.
    public static func inMemory(sizeLimit: Int? = nil, limits: StorageLimits = StorageLimits()) throws -> SQLiteStorage
    {
        try SQLiteStorage(SQLiteOptions(sizeLimit: sizeLimit, limits: limits))
    }

    /// This storage with its type erased.
    @inlinable
    public func asStorage() -> Storage<String, Data> { storage }

    /// Ends the use of this storage, its copies, and the stacks over it. Later operations throw `.unavailable`.
    ///
    /// If it is the last storage that the process has open on the file, this returns once the operations under way
    /// have ended and the file is closed. A storage that is released closes by itself.
    public func close() async { await backend.close() }
}
