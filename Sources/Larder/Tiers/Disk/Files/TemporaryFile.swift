import Foundation
import Synchronization

/// A whole file that waits to be renamed. Its name is `.larder-PROCESS-NUMBER.tmp`.
final class TemporaryFile: Sendable {
    private static let prefix = ".larder-"
    private static let suffix = ".tmp"
    private static let ownPrefix = "\(prefix)\(getpid())-"
    /// After this many nanoseconds a file is abandoned even if its process number is in use, since those are reused.
    private static let longestWrite: Int64 = 3_600 * 1_000_000_000

    /// Names that nobody holds and no file has. The system finds a name that it has just seen sooner than a new one.
    private static let spareNames = Locked<[String]>([])
    private static let mostSpareNames = 16

    let name: String
    private let folder: Folder
    private let isRenamed = Atomic(false)

    /// Writes the file. If that fails, none is left.
    ///
    /// With `isDatedExactly`, the file gets a finer date than the system gives it, which tells one write from the next.
    init(
        in folder: Folder, header: [UInt8] = [], body: Data, isDatedExactly: Bool = false, options: DiskOptions
    ) throws {
        let spare = Self.spareNames.withLock { $0.popLast() }
        name = spare ?? Self.ownPrefix + String(EntryMetadata.makeVersion(), radix: 16) + Self.suffix
        self.folder = folder
        let file = try systemCall("open") {
            path.withCString { open($0, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, options.isPrivate ? 0o600 : 0o666) }
        }
        var isOpen = true
        do {
            // Neither pointer outlives its closure.
            try header.withUnsafeBytes { header in try body.withUnsafeBytes { try Self.write(header, $0, to: file) } }
            if isDatedExactly { try systemCall("futimens") { futimens(file, [.now, .now]) } }
            if options.durability == .powerLoss { try flushToDevice(file) }
            isOpen = false
            // Some file systems only report a full disk here. An interrupted `close` has closed the file all the same.
            if close(file) != 0, errno != EINTR { throw SystemCallError("close") }
        } catch {
            if isOpen { close(file) }
            discard()
            throw error
        }
    }

    deinit {
        guard isRenamed.load(ordering: .relaxed) else { return }
        Self.spareNames.withLock { [name] in if $0.count < Self.mostSpareNames { $0.append(name) } }
    }

    private var path: String { folder.path(of: name) }

    /// Renames the file within the folder that `descriptor` has open.
    func rename(to newName: String, in descriptor: Int32) throws {
        // Passing the strings themselves would copy them. Neither pointer outlives its closure.
        try systemCall("rename") {
            name.withCString { old in newName.withCString { renameat(descriptor, old, descriptor, $0) } }
        }
        isRenamed.store(true, ordering: .relaxed)
    }

    /// Renames a file that needs no lock, because it holds no entry. If that fails, none is left.
    func rename(toPath destination: String) throws {
        do {
            try systemCall("rename") { renameat(AT_FDCWD, path, AT_FDCWD, destination) }
        } catch {
            discard()
            throw error
        }
    }

    /// Deletes the file if it can. One that stays is reclaimed by a later process.
    func discard() { unlink(path) }

    /// Whether this is the name of a temporary file whose writer has died.
    ///
    /// A writer in another container can look dead. That is harmless: a write whose file has gone starts again.
    static func isAbandoned(_ name: String, in folder: Folder) throws -> Bool {
        guard name.hasPrefix(prefix), name.hasSuffix(suffix),
            let process = pid_t(name.dropFirst(prefix.count).prefix { $0 != "-" }), process > 0,
            let status = try folder.status(of: name)
        else { return false }
        // Signal 0 is never delivered. It only asks whether the process exists.
        if kill(process, 0) != 0, errno == ESRCH { return true }
        return status.modified < timespec.now.nanoseconds - longestWrite
    }

    private static func write(_ header: UnsafeRawBufferPointer, _ body: UnsafeRawBufferPointer, to file: Int32) throws {
        func part(_ bytes: UnsafeRawBufferPointer, after written: Int) -> iovec {
            let rest = UnsafeRawBufferPointer(rebasing: bytes.dropFirst(written).prefix(OpenFile.largestTransfer))
            // `writev` only reads through the pointer.
            return iovec(iov_base: UnsafeMutableRawPointer(mutating: rest.baseAddress), iov_len: rest.count)
        }
        var written = 0
        while written < header.count + body.count {
            let parts = [part(header, after: written), part(body, after: max(written - header.count, 0))]
            written += try systemCall("write") { writev(file, parts, 2) }
        }
    }
}
