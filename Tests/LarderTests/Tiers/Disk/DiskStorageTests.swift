import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskStorageTests {
    @Test("The laws hold, with and without a limit and a watch", arguments: diskLayouts, [false, true])
    func laws(layout: DiskLayout, hasExtras: Bool) async throws {
        let parent = try TemporaryFolder()
        let values = [Data(), Data([0]), Data(repeating: 9, count: 5_000)]
        try await checkStorageLaws(keys: ["", "a/b", String(repeating: "é", count: 200)], values: values) {
            DiskStorage(
                directory: parent[UUID().uuidString], sizeLimit: hasExtras ? 1_000_000 : nil, layout: layout,
                durability: hasExtras ? .powerLoss : .crash, watching: hasExtras)
        }
    }

    @Test("Any string is a key of its own, stays inside the folder and is listed as given", arguments: diskLayouts)
    func awkwardKeys(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let long = [149, 150, 151, 191, 192, 4_000, 16_384].map { String(repeating: "k", count: $0) }
        let keys =
            long + ["", long[5] + "a", long[5] + "b", "../x", "a/b", ".", "..", "aaa", "aaG", "?>?~"]
            + ["a", "a\0b", "1", "01", "%", "_", "x" + String(repeating: "🥫", count: 60)]
        let values = Dictionary(uniqueKeysWithValues: keys.enumerated().map { ($1, Data(repeating: 1, count: $0)) })
        try await folder.open().set(contentsOf: values)

        let disk = folder.open()
        #expect(try await disk.retrieve(forKeys: keys) == values)
        #expect(try await disk.diskKeys() == keys.sorted())
        #expect(try await disk.count() == keys.count)
        #expect(try FileManager.default.contentsOfDirectory(atPath: folder.parent.url.path) == ["store"])
        #expect(try Set(folder.names().map { $0.lowercased() }).count == folder.names().count)
        try await disk.remove(forKeys: keys)
        #expect(try folder.names() == [])
    }

    @Test("Spellings that Swift calls equal are one key, with or without memory in front", arguments: diskLayouts)
    func equalSpellings(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let stack = MemoryStorage<String, Data>().combined(with: folder.open())
        try await stack.set(Data("1".utf8), forKey: "caf\u{E9}")
        #expect(try await [stack.diskText("cafe\u{301}"), folder.open().diskText("cafe\u{301}")] == ["1", "1"])
        try await stack.set(Data("2".utf8), forKey: "cafe\u{301}")
        #expect(try await folder.open().diskText("caf\u{E9}") == "2")
        #expect(try folder.names().count == 1)
    }

    @Test("Clearing a namespace spares the one whose name starts the same", arguments: diskLayouts)
    func namespaces(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let (disk, long) = (folder.open(), String(repeating: "k", count: 300))
        for name in ["app", "app2"] { try await disk.namespaced(name).set(contentsOf: ["a": Data(), long: Data()]) }
        try await disk.namespaced("app").removeAll()
        #expect(try await disk.diskKeys() == ["app2:a", "app2:" + long])
    }

    @Test("Only a write creates the folder, also after it was deleted while in use", arguments: diskLayouts)
    func missingFolder(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let disk = folder.open(sizeLimit: 3_000, watching: true)
        for _ in 0..<2 {
            #expect(try await disk.diskText("a") == nil)
            #expect(try await disk.diskKeys() == [])
            #expect(try await disk.size() == 0)
            try await disk.remove(forKey: "a")
            try await disk.removeAll()
            #expect(!folder.exists)
            for key in [UUID().uuidString, "a"] { try await disk.set(Data(count: 1_000), forKey: key) }
            #expect(try await disk.count() == 2)
            try FileManager.default.removeItem(at: folder.url)
        }
    }

    @Test("Foreign files are not listed, counted, evicted or cleared", arguments: diskLayouts)
    func foreignFiles(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let files = [
            ".DS_Store", "note", "note.txt", "x.tmp", "backup_" + String(repeating: "0", count: 32), "docs/YQ==",
        ]
        try FileManager.default.createDirectory(at: folder["docs"], withIntermediateDirectories: true)
        for file in files { try Data(count: 5_000).write(to: folder[file]) }
        let disk = folder.open(sizeLimit: 1_000)
        try await disk.set(Data(), forKey: "a")
        #expect(try await disk.diskKeys() == ["a"])
        #expect(try await disk.count() == 1)
        try await disk.removeAll()
        #expect(try await disk.diskKeys() == [])
        #expect(files.allSatisfy { FileManager.default.fileExists(atPath: folder[$0].path) })
    }

    @Test("Two values for one folder are one tier, however the path is spelled", arguments: diskLayouts)
    func oneTier(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        try FileManager.default.createSymbolicLink(at: folder.parent["link"], withDestinationURL: folder.parent.url)
        let disks = [folder.open(), DiskStorage(directory: folder.parent["link/store/"], layout: layout)]
        let cached = MemoryStorage<String, Data>().combined(with: disks[0])
        try await cached.set(Data(), forKey: "key")
        try await concurrently(100) { try await disks[$0 % 2].update(forKey: "key") { $0 += [1] } }
        #expect(try await cached.retrieve(forKey: "key").count == 100)
        try await disks[1].remove(forKey: "key")
        #expect(try await cached.contains("key") == false)
    }

    @Test("Files and folders are private unless that is switched off")
    func permissions() async throws {
        let parent = try TemporaryFolder()
        func mode(_ url: URL) throws -> Int? {
            (try FileManager.default.attributesOfItem(atPath: url.path)[.posixPermissions] as? NSNumber)?.intValue
        }
        var modes: [Int?] = []
        for (name, isPrivate) in [("private/store", true), ("shared/store", false)] {
            let disk = DiskStorage(directory: parent[name], layout: .plain, isPrivate: isPrivate)
            try await disk.set(Data(), forKey: "a")
            let file = try #require(await disk.fileURL(forKey: "a"))
            modes += try [file, parent[name], parent[name].deletingLastPathComponent()].map(mode)
        }
        let usual = try #require(try mode(parent.url))
        #expect(modes == [0o600, 0o700, 0o700, usual & 0o666, usual, usual])
    }

    @Test("Keys and values past the limits are refused, and the old value stays", arguments: diskLayouts)
    func limits(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let disk = DiskStorage(directory: folder.url, layout: layout, limits: StorageLimits(keySize: 3, valueSize: 5))
        try await disk.set(Data("12345".utf8), forKey: "key")
        try await folder.open().set(Data(count: 6), forKey: "big")
        let errors = [
            try await storageError { try await disk.set(Data(), forKey: "keys") },
            try await storageError { try await disk.retrieve(forKey: "keys") },
            try await storageError { try await disk.set(Data(count: 6), forKey: "key") },
            try await storageError { try await disk.retrieve(forKey: "big") },
            try await storageError { try await folder.open(sizeLimit: 1_000).set(Data(count: 1_001), forKey: "key") },
        ]
        #expect(errors.map(\.?.code) == Array(repeating: .limitExceeded, count: 5))
        #expect(try await disk.diskText("key") == "12345")
    }

    @Test("A storage that can never work opens, and each operation says why")
    func mistakes() async throws {
        let folder = try DiskFolder()
        try Data().write(to: folder.url)
        let cases: [(DiskStorage, StorageError.Code)] = [
            (DiskStorage(directory: try #require(URL(string: "larder:cache"))), .invalidArgument),
            (DiskStorage(directory: folder.parent["other"], sizeLimit: -1), .invalidArgument),
            (.folder("../out", in: .cachesDirectory), .invalidArgument),
            (.folder("", in: .cachesDirectory), .invalidArgument),
            (folder.open(), .unavailable),
        ]
        for (disk, code) in cases {
            let errors = [
                try await storageError { try await disk.retrieveIfPresent(forKey: "a") },
                try await storageError { try await disk.set(Data(), forKey: "a") },
                try await storageError { try await disk.diskKeys() },
            ]
            #expect(errors.map(\.?.code) == [code, code, code])
        }
    }

    @Test("A named folder lies in the standard directory")
    func namedFolder() async throws {
        let name = "larder-\(UUID())"
        let disk = DiskStorage.folder(name, in: .cachesDirectory)
        let caches = try #require(FileManager.default.urls(for: .cachesDirectory, in: .userDomainMask).first)
        #expect(disk.directory.path == caches.appending(path: name).path)
        #expect(try await storageError { try await disk.retrieve(forKey: "a") }?.layer == "disk(\(name))")
    }
}
