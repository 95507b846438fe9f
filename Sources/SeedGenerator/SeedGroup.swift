import Foundation

/// One subfolder of `Seeds`, which becomes one storage.
struct SeedGroup {
    /// The seeds are compiled into the program, and larger ones would make builds crawl.
    private static let sizeLimit = 64 << 20

    let name: String
    /// Sorted by key.
    let seeds: [(key: String, contents: Data)]

    static func all(in folder: URL) throws -> [SeedGroup] {
        var files: [String: [String]] = [:]
        var totalSize = 0
        for path in try FileManager.default.subpathsOfDirectory(atPath: folder.path).sorted() {
            let parts = path.unicodeScalars.split(separator: "/").map(String.init)
            guard !parts.contains(where: { $0.unicodeScalars.first == "." }) else { continue }
            let url = folder.appending(path: path)
            let attributes = try FileManager.default.attributesOfItem(atPath: url.resolvingSymlinksInPath().path)
            guard attributes[.type] as? FileAttributeType != .typeDirectory else { continue }
            guard parts.count > 1 else {
                throw SeedError(path: url.path, "move this file into a subfolder, which gives its storage a name.")
            }
            totalSize += (attributes[.size] as? NSNumber)?.intValue ?? 0
            guard totalSize <= sizeLimit else {
                throw SeedError(
                    path: url.path, "the seeds are over the limit of 64 MiB. Ship large files as resources.")
            }
            files[parts[0], default: []].append(parts.dropFirst().joined(separator: "/"))
        }
        return try files.sorted { $0.key < $1.key }.map { try SeedGroup($0.key, files: $0.value, in: folder) }
    }

    /// A file's key is its path without the extension, unless that would not tell it from another.
    private init(_ name: String, files: [String], in folder: URL) throws {
        func stem(_ file: String) -> String { (file as NSString).deletingPathExtension }
        let names = Dictionary(grouping: files.map(stem) + files.filter { stem($0) != $0 }, by: \.self)
        var seeds: [String: Data] = [:]
        for file in files {
            let url = folder.appending(path: name).appending(path: file)
            let contents = try Data(contentsOf: url)
            if url.pathExtension.lowercased() == "json" { try JSONChecker.check(contents, path: url.path) }
            guard seeds.updateValue(contents, forKey: names[stem(file)]?.count == 1 ? stem(file) : file) == nil else {
                throw SeedError(path: url.path, "another file's name differs only in its Unicode form. Rename one.")
            }
        }
        self.name = name
        self.seeds = seeds.sorted { $0.key < $1.key }.map { ($0.key, $0.value) }
    }
}
