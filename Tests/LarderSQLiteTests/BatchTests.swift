import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: batches", .throttled)
struct BatchTests {
    @Test("A batch of new and old keys replaces each, with its tags", arguments: [1, 3, 40])
    func mixed(oldEvery step: Int) async throws {
        let storage = try SQLiteStorage.inMemory()
        let (keys, late) = ((0..<100).map { "\($0)" }, (0..<20).map { "late-\($0)" })
        let old = stride(from: 0, to: keys.count, by: step).map { keys[$0] }
        try await storage.tagging { _, _ in ["old"] }.set(contentsOf: entries(old, "old"))
        try await storage.set(contentsOf: entries(keys, "new"))
        try await storage.tagging { _, _ in ["late"] }.set(contentsOf: entries(late, "late"))

        try await storage.removeAll(tagged: "old")
        try await storage.removeAll(tagged: "late")
        #expect(try await storage.retrieve(forKeys: keys + late + ["0"]) == entries(keys, "new"))
    }

    private func entries(_ keys: [String], _ value: String) -> [String: Data] {
        Dictionary(uniqueKeysWithValues: keys.map { ($0, bytes(value + $0)) })
    }
}
