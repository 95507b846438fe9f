import Foundation
import Larder
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: copying", .throttled)
struct CopyTests {
    @Test("A folder moves into a database with its deadlines and tags, until the database is full")
    func fromDisk() async throws {
        let (scratch, clock) = (try Scratch(), TestStorageClock())
        let disk = DiskStorage(directory: scratch.folder["disk"]).withClock(clock)
        let sqlite = try SQLiteStorage(url: scratch.url, fileSizeLimit: 200_000).withClock(clock)
        try await disk.set(bytes("1"), forKey: "brief", expiresIn: .seconds(10))
        try await disk.set(bytes("2"), forKey: "tagged", tags: ["t"])
        try await disk.set(bytes("3"), forKey: "plain")

        #expect(try await disk.copy(to: sqlite).copied == 3)
        clock.advance(by: .seconds(10))
        try await sqlite.removeAll(tagged: "t")
        #expect(try await sqlite.retrieve(forKeys: ["brief", "tagged", "plain"]) == ["plain": bytes("3")])

        try await disk.set(Data(count: 300_000), forKey: "large")
        let error = try await storageError { try await disk.copy(to: sqlite) }
        #expect(error?.code == .outOfSpace && error?.message.contains("Entries copied: 0.") == true)
        #expect(try await sqlite.sortedKeys() == ["plain"])
    }

    @Test(
        "A copy holds a bounded batch at a time, by count and by bytes", arguments: [(1_200, 1, 512), (10, 1 << 20, 4)])
    func batches(count: Int, size: Int, batch: Int) async throws {
        let (source, destination) = (try SQLiteStorage.inMemory(), try SQLiteStorage.inMemory())
        let (values, reports) = (numbered(0..<count, size: size), Recorder<Int>())
        try await source.set(contentsOf: values)
        try await source.copy(to: destination) { reports.add($0.copied) }

        #expect(reports.all == [batch, 2 * batch, count])
        let isWhole = try await destination.retrieve(forKeys: Array(values.keys)) == values
        #expect(isWhole)
    }
}
