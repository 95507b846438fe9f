import Foundation
import Larder
import TestSupport

let diskLayouts: [DiskLayout] = [.standard, .plain]

/// A place for a disk storage, which does not exist until something is written there.
struct DiskFolder {
    let layout: DiskLayout
    let parent: TemporaryFolder
    let url: URL

    init(_ layout: DiskLayout = .standard) throws {
        self.layout = layout
        parent = try TemporaryFolder()
        url = parent["store"]
    }

    /// A copy of a folder in `Fixtures/Disk`.
    init(copying fixture: String, _ layout: DiskLayout) throws {
        try self.init(layout)
        let source = Programs.packageRoot.appending(path: "Tests/LarderTests/Fixtures/Disk/\(fixture)")
        try FileManager.default.copyItem(at: source, to: url)
    }

    var exists: Bool { FileManager.default.fileExists(atPath: url.path) }

    subscript(name: String) -> URL { url.appending(path: name) }

    func open(sizeLimit: Int? = nil, watching: Bool = false) -> DiskStorage {
        DiskStorage(directory: url, sizeLimit: sizeLimit, layout: layout, watching: watching)
    }

    /// Everything in the folder, hidden files too, but for the records that Larder keeps beside the entries.
    func names() throws -> [String] {
        try FileManager.default.contentsOfDirectory(atPath: url.path).filter {
            !$0.hasPrefix(".larder-writes-") && !$0.hasPrefix(".larder-uses-")
        }.sorted()
    }

    func onlyFile() throws -> URL {
        let names = try names()
        guard names.count == 1 else { throw TestFailure("the folder holds \(names)") }
        return self[names[0]]
    }

    /// The bytes in the folder, counted without Larder.
    func recount() throws -> Int {
        try names().reduce(0) { $0 + ((try? Data(contentsOf: self[$1]))?.count ?? 0) }
    }

    func launch(_ arguments: [String]) throws -> ChildProcess {
        try ChildProcess(Programs.built("DiskChild"), [url.path, "\(layout)"] + arguments)
    }

    @discardableResult
    func inAnotherProcess(_ arguments: String...) async throws -> String {
        try await launch(arguments).waitForSuccess()
    }
}

extension ReadOnlyStorageProtocol<String, Data> {
    func diskText(_ key: String) async throws -> String? {
        try await retrieveIfPresent(forKey: key).map { String(decoding: $0, as: UTF8.self) }
    }

    func diskKeys() async throws -> [String] { try await keys().collect().sorted() }
}
