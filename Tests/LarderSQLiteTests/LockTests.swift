import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: locks and shared commits", .throttled)
struct LockTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("Eight processes can open a new database at once")
    func crowdedOpening() async throws {
        try await concurrently(8) { try await scratch.run("set", "\($0)", "value") }
        #expect(try await SQLiteStorage(url: scratch.url).sortedKeys() == (0..<8).map(String.init))
    }

    @Test("A write gives up on a lock that is held too long, while opening and reading go on")
    func timeout() async throws {
        try await scratch.run("set", "a", "old")
        let holder = try await scratch.lock()
        let storage = try SQLiteStorage(url: scratch.url, lockTimeout: .milliseconds(20))

        let error = try await storageError { try await storage.set(bytes("new"), forKey: "a") }
        #expect(error?.code == .unavailable && error?.message.contains("lockTimeout") == true)
        #expect(try await storage.retrieve(forKey: "a") == bytes("old"))
        holder.send(SIGKILL)
        try await holder.waitForExit()
        try await storage.set(bytes("new"), forKey: "a")
    }

    @Test("A file that is locked against readers is not taken for a damaged one", arguments: [true, false])
    func exclusiveLock(isNew: Bool) async throws {
        if !isNew { try await scratch.run("set", "a", "old") }
        let holder = try await scratch.lock(with: "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        let storage = try SQLiteStorage(url: scratch.url, rebuildingIfCorrupt: true, lockTimeout: .milliseconds(20))

        #expect(try await storageError { try await storage.contains("a") }?.code == .unavailable)
        holder.send(SIGKILL)
        try await holder.waitForExit()
        #expect(try await storage.contains("a") == !isNew)
    }

    @Test("A promotion from a file that is locked against readers waits for the lock, or gives up in time")
    func lockedPromotion() async throws {
        try await scratch.run("set", "a", "old")
        let holder = try await scratch.lock(with: "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        let impatient = MemoryStorage().combined(with: try SQLiteStorage(url: scratch.url, lockTimeout: .zero))
        let patient = MemoryStorage().combined(with: try SQLiteStorage(url: scratch.url, lockTimeout: .seconds(600)))

        #expect(try await storageError { try await impatient.retrieve(forKey: "a") }?.code == .unavailable)
        async let value = patient.retrieve(forKey: "a")
        // The second load is the one with a task of its own.
        try await eventually { patient.statistics[0].loads == 2 }
        holder.send(SIGKILL)
        #expect(try await value == bytes("old"))
    }

    @Test("Waiting writers block no task thread, can be cancelled, and do not share one's failure")
    func waitingWriters() async throws {
        let storage = try SQLiteStorage(url: scratch.url, fileSizeLimit: 500_000, lockTimeout: .seconds(600))
        let holder = try await scratch.lock()
        let writers = try await startWriters(200, to: storage) { Data(count: $0 == 50 ? 1_000_000 : 10) }

        writers[7].cancel()
        await #expect(throws: CancellationError.self) { try await writers[7].value }
        #expect(try await storage.sortedKeys() == [])
        holder.send(SIGKILL)
        for (index, writer) in writers.enumerated() where index != 7 {
            #expect(try await storageError { try await writer.value }?.code == (index == 50 ? .outOfSpace : nil))
        }
        #expect(try await storage.count() == 198)
    }

    @Test("Writes that wait together are committed together")
    func groupCommit() async throws {
        let storage = try SQLiteStorage(url: scratch.url, durability: .powerLoss, lockTimeout: .seconds(600))
        let holder = try await scratch.lock()
        let before = try scratch.size(ofFileEndingIn: "-wal")
        let writers = try await startWriters(64, to: storage) { _ in Data() }
        holder.send(SIGKILL)
        for writer in writers { try await writer.value }

        // A commit of its own would add two pages or more to the log for each write.
        #expect(try scratch.size(ofFileEndingIn: "-wal") - before < 64 * 4_096)
        #expect(try await storage.count() == 64)
    }

    /// Returns once each writer is within its write.
    private func startWriters(
        _ count: Int, to storage: SQLiteStorage, value: @escaping @Sendable (Int) -> Data
    ) async throws -> [Task<Void, any Error>] {
        let started = Recorder<Int>()
        let writers = (0..<count).map { index in
            Task {
                _ = try await storage.update(forKey: "\(index)", default: value(index)) { _ in started.add(index) }
            }
        }
        try await eventually { started.all.count == count }
        return writers
    }
}
