import Foundation

/// A folder whose `flock` is held, which every process needs in order to rename or delete an entry's file.
///
/// Changes go through the locked descriptor, so they cannot land in a folder that has since taken this one's place.
struct LockedFolder: ~Copyable {
    /// The folder does not exist.
    struct Missing: Error {}

    private let descriptor: Int32

    /// Nil if another holds the lock. It is released with this value.
    init?(_ folder: Folder) throws {
        guard let descriptor = try folder.openDescriptor() else { throw Missing() }
        do {
            try systemCall("flock") { flock(descriptor, LOCK_EX | LOCK_NB) }
        } catch {
            close(descriptor)
            guard error.code == EWOULDBLOCK else { throw error }
            return nil
        }
        self.descriptor = descriptor
    }

    deinit {
        // Closing is not enough while a child process that is being started has a copy of the descriptor.
        flock(descriptor, LOCK_UN)
        close(descriptor)
    }

    /// Nil if there is no such file.
    func open(_ name: String, flags: Int32) throws -> OpenFile? {
        let file = try systemCallIfPresent("open") { name.withCString { openat(descriptor, $0, flags) } }
        guard let file else { return nil }
        return OpenFile(owning: file)
    }

    func rename(_ file: TemporaryFile, to name: String) throws { try file.rename(to: name, in: descriptor) }

    /// Deletes a file, and the subfolders that this leaves empty. Returns false if there was no such file.
    func delete(_ name: String) throws -> Bool {
        guard try systemCallIfPresent("unlink", { unlinkat(descriptor, name, 0) }) != nil else { return false }
        var rest = name.utf8[...]
        while let slash = rest.lastIndex(of: UInt8(ascii: "/")) {
            rest = rest[..<slash]
            guard unlinkat(descriptor, String(Substring(rest)), AT_REMOVEDIR) == 0 else { break }
        }
        return true
    }
}
