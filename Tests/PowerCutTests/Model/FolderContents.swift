import Foundation

/// A tree as it is found by path, without the nodes that have no name.
struct FolderContents: Equatable {
    /// The bytes of each file by its path, and nil for each folder.
    let entries: [String: Data?]

    init(_ tree: FileTree) { entries = tree.entries }

    init(reading root: URL) throws {
        var entries: [String: Data?] = [:]
        for path in try FileManager.default.subpathsOfDirectory(atPath: root.path) {
            let url = root.appending(path: path)
            let isFolder = try url.resourceValues(forKeys: [.isDirectoryKey]).isDirectory == true
            entries.updateValue(isFolder ? nil : try Data(contentsOf: url), forKey: path)
        }
        self.entries = entries
    }

    /// A hash of every byte. That of `Data` stops after the first 80.
    var fingerprint: Int {
        var hasher = Hasher()
        for (path, bytes) in sortedEntries {
            hasher.combine(path)
            hasher.combine(bytes?.count)
            bytes?.withUnsafeBytes { hasher.combine(bytes: $0) }
        }
        return hasher.finalize()
    }

    var summary: String {
        sortedEntries.compactMap { path, bytes in bytes.map { "\(path) (\($0.count) bytes)" } }.joined(separator: ", ")
    }

    func write(to root: URL) throws {
        for (path, bytes) in sortedEntries {
            let url = URL(filePath: root.path + "/" + path, directoryHint: .notDirectory)
            try bytes?.write(to: url)
                ?? FileManager.default.createDirectory(at: url, withIntermediateDirectories: false)
        }
    }

    /// A folder comes before what it holds.
    private var sortedEntries: [(key: String, value: Data?)] { entries.sorted { $0.key < $1.key } }
}
