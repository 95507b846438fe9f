import Foundation
import Larder
import LarderTesting
import TestSupport

/// Every kind of write, straight to the tier.
struct CacheWorkload: Workload {
    /// The plain layout keeps a long key in a second file, and Shallows keeps those with `?` in a subfolder.
    private static let keys = ["a", "b", "c", "ab?d", "ab?e", String(repeating: "long", count: 60)]

    private let storage: Storage<String, String>

    init(_ bytes: Storage<String, Data>) {
        storage = bytes.mapValues(transformIn: { String(decoding: $0, as: UTF8.self) }, transformOut: { Data($0.utf8) })
    }

    func write(round: Int, using random: inout SeededGenerator) async throws {
        let keys = Self.keys.shuffled(using: &random)
        let value = random.value(round: round)
        // Writers that overlap race to make the folder, and share commits.
        guard round % 6 != 1 else {
            try await concurrently(4) { [storage] writer in
                try await Step.run(round * 10 + writer) {
                    try await storage.set(value, forKey: keys[writer])
                    return [keys[writer]: value]
                }
            }
            return
        }
        try await Step.run(round * 10) {
            switch round % 12 {
            case 2, 8:
                let batch = Dictionary(uniqueKeysWithValues: keys.prefix(3).map { ($0, value) })
                try await storage.set(contentsOf: batch)
                return batch
            case 3, 9:
                try await storage.update(forKey: keys[0], default: "") { $0 = value }
                return [keys[0]: value]
            case 4, 10:
                try await storage.remove(forKey: keys[0])
                return removal(of: keys.prefix(1))
            case 6:
                try await storage.remove(forKeys: keys.prefix(3))
                return removal(of: keys.prefix(3))
            case 0:
                try await storage.removeAll()
                return removal(of: keys[...])
            default:
                try await storage.set(value, forKey: keys[0])
                return [keys[0]: value]
            }
        }
    }

    /// Leaves files as Shallows names them, empty and flushed, and then replaces one and removes another.
    func takeOverFromShallows(in folder: URL, root: URL) async throws {
        let old = Dictionary(uniqueKeysWithValues: Self.keys.dropLast().map { ($0, "") })
        try await Step.run(0) {
            for key in old.keys.sorted() {
                let file = folder.appending(path: Data(key.utf8).base64EncodedString())
                try FileManager.default.createDirectory(
                    at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
                try Data().write(to: file)
            }
            for path in try ["."] + FileManager.default.subpathsOfDirectory(atPath: root.path) {
                let descriptor = open(root.appending(path: path).standardized.path, O_RDONLY)
                try FileHandle(fileDescriptor: descriptor, closeOnDealloc: true).synchronize()
            }
            return old
        }
        try await Step.run(1) {
            try await storage.set("new", forKey: "a")
            return ["a": "new"]
        }
        try await Step.run(2) {
            try await storage.remove(forKey: "ab?d")
            return ["ab?d": nil]
        }
    }

    func recover() async throws -> Contents {
        let listed = Set(try await storage.keys().collect())
        var contents = Contents()
        for key in listed.union(Self.keys) {
            do {
                contents[key] = try await storage.retrieveIfPresent(forKey: key)
            } catch StorageError.Code.corrupt {
                contents[key] = Scenario.corrupt
            }
        }
        for key in listed.symmetricDifference(contents.keys) where contents[key] != Scenario.corrupt {
            contents[key] = listed.contains(key) ? "(only listed)" : "(not listed)"
        }

        let key = contents.first { $0.value == Scenario.corrupt }?.key ?? Self.keys[0]
        try await storage.set("new", forKey: key)
        guard try await storage.retrieve(forKey: key) == "new" else { throw TestFailure("a new write was lost") }
        return contents
    }

    private func removal(of keys: ArraySlice<String>) -> [String: String?] {
        Dictionary(uniqueKeysWithValues: keys.map { ($0, nil) })
    }
}
