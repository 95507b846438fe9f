import Foundation
import Larder
import LarderSQLite
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: a file that goes while it is open", .throttled)
struct LostFileTests {
    enum Mishap: CaseIterable {
        case folderDeleted, fileMoved, logDeleted, rebuiltByAnotherProcess
    }

    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test(
        "No write is acknowledged, and opening the storage again mends it",
        arguments: Mishap.allCases, [Durability.crash, .powerLoss])
    func lost(through mishap: Mishap, durability: Durability) async throws {
        try await scratch.run("set", "large", String(repeating: "x", count: 100_000))
        let storage = try SQLiteStorage(url: scratch.url, durability: durability)
        try await storage.set(Data(), forKey: "before")
        try await cause(mishap)

        let errors = [
            try await storageError { try await storage.set(Data(), forKey: "after") },
            try await storageError { try await storage.retrieve(forKey: "after") },
            try await storageError { try await storage.remove(forKeys: ["before", "large"]) },
            try await storageError { try await storage.removeAll() },
        ]
        #expect(errors.allSatisfy { $0?.code == .unavailable && $0?.message.contains("open it again") == true })

        await storage.close()
        let reopened = try SQLiteStorage(url: scratch.url)
        try await reopened.set(bytes("kept"), forKey: "after")
        #expect(try await reopened.retrieve(forKey: "after") == bytes("kept"))
    }

    @Test("Closing a file that was set aside leaves its successor's log alone")
    func successor() async throws {
        try await scratch.run("set", "large", String(repeating: "x", count: 100_000))
        let old = try SQLiteStorage(url: scratch.url)
        try await old.set(Data(), forKey: "before")
        try await cause(.rebuiltByAnotherProcess)
        let new = try SQLiteStorage(url: scratch.url)
        try await new.set(Data(), forKey: "first")
        await old.close()
        try await new.set(Data(), forKey: "second")
        #expect(try await new.sortedKeys() == ["first", "second"])
    }

    private func cause(_ mishap: Mishap) async throws {
        switch mishap {
        case .folderDeleted: try FileManager.default.removeItem(at: scratch.folder.url)
        case .fileMoved: try FileManager.default.moveItem(at: scratch.url, to: scratch.folder["elsewhere"])
        case .logDeleted: try FileManager.default.removeItem(atPath: scratch.url.path + "-wal")
        case .rebuiltByAnotherProcess: try await scratch.run("damage-and-rebuild")
        }
    }
}
