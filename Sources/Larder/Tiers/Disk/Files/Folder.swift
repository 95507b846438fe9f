import Foundation

/// A folder, which may not exist. Only ``create(isPrivate:durability:)`` makes it.
package struct Folder: Sendable {
    let path: String
    private let prefix: String

    package init(path: String) {
        self.path = path
        prefix = path + "/"
    }

    func path(of name: String) -> String { prefix + name }

    func status(of name: String) throws(SystemCallError) -> FileStatus? { try FileStatus(path: path(of: name)) }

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
    package func create(isPrivate: Bool, durability: Durability) throws {
        guard try FileStatus(path: path) == nil else { return }
        let parent = Folder(path: (path as NSString).deletingLastPathComponent)
        if parent.path != path { try parent.create(isPrivate: isPrivate, durability: durability) }
        do {
            try systemCall("mkdir") { mkdir(path, isPrivate ? 0o700 : 0o777) }
        } catch {
            guard error.code == EEXIST else { throw error }
        }
        try parent.flush(for: durability)
    }

    /// Makes the renames and deletions so far as durable as asked.
    func flush(for durability: Durability) throws {
        guard durability == .powerLoss, let descriptor = try openDescriptor() else { return }
        defer { close(descriptor) }
        try flushToDevice(descriptor)
    }

    /// Nil if the folder does not exist. The caller closes it.
    func openDescriptor() throws(SystemCallError) -> Int32? {
        try systemCallIfPresent("open") { open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) }
    }
}
