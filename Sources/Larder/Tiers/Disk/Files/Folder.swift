import Foundation

/// A folder, which may not exist. Only ``create(isPrivate:)`` makes it.
package struct Folder: Sendable {
    let path: String
    private let prefix: String

    package init(path: String) {
        self.path = path
        prefix = path + "/"
    }

    private var parent: Folder? {
        let above = (path as NSString).deletingLastPathComponent
        return above == path ? nil : Folder(path: above)
    }

    func path(of name: String) -> String { prefix + name }

    func status(of name: String) throws(SystemCallError) -> FileStatus? { try FileStatus(path: path(of: name)) }

    /// Deletes a file that holds no entry, and so needs no lock. Returns false if there was none.
    @discardableResult
    func unlink(_ name: String) throws(SystemCallError) -> Bool {
        try systemCallIfPresent("unlink") { Foundation.unlink(path(of: name)) } != nil
    }

    /// Up to `limit` of the names directly in the folder, or none if it does not exist.
    func names(limit: Int = .max) throws(SystemCallError) -> Set<String> {
        guard let stream = opendir(path) else {
            guard errno == ENOENT else { throw SystemCallError("opendir") }
            return []
        }
        defer { closedir(stream) }
        // A set, since a file that is replaced during the listing can come up twice.
        var names: Set<String> = []
        while names.count < limit {
            errno = 0
            guard let entry = readdir(stream) else {
                guard errno == 0 else { throw SystemCallError("readdir") }
                break
            }
            // The record can be shorter than its type, so the name is read in place, up to its terminating zero.
            guard let start = entry.pointer(to: \.d_name) else { continue }
            let name = String(cString: UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self))
            if name != ".", name != ".." { names.insert(name) }
        }
        return names
    }

    /// Makes the folder, and those above it, unless they exist.
    package func create(isPrivate: Bool) throws {
        guard try FileStatus(path: path) == nil else { return }
        try parent?.create(isPrivate: isPrivate)
        do {
            try systemCall("mkdir") { mkdir(path, isPrivate ? 0o700 : 0o777) }
        } catch {
            guard error.code == EEXIST else { throw error }
        }
    }

    /// Saves the names that lead to the folder. Whoever made them may not have needed that, or may not have got so far.
    ///
    /// On Apple's systems they reach the device with the next full flush, so that a path does not cost one for each part.
    package func flushPath() throws {
        for ancestor in sequence(first: self, next: \.parent).dropFirst() {
            do throws(SystemCallError) {
                guard let descriptor = try ancestor.openDescriptor() else { continue }
                defer { close(descriptor) }
                try systemCall("fsync") { fsync(descriptor) }
            } catch {
                // A folder that may not be read, or whose volume takes no flush, is the system's, and was there before.
                guard [EACCES, EPERM, EINVAL, ENOTSUP, EROFS].contains(error.code) else { throw error }
            }
        }
    }

    /// Makes the renames and deletions so far survive a loss of power.
    func flush() throws {
        guard let descriptor = try openDescriptor() else { return }
        defer { close(descriptor) }
        try flushToDevice(descriptor)
    }

    /// Nil if the folder does not exist. The caller closes it.
    func openDescriptor() throws(SystemCallError) -> Int32? {
        try systemCallIfPresent("open") { path.withCString { open($0, O_RDONLY | O_DIRECTORY | O_CLOEXEC) } }
    }
}
