import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct DiskEvictionTests {
    private typealias Checks = EvictionChecks

    private static let record = ".larder-uses-1.value"

    /// In the plain layout a file is as large as its value.
    private let folder: DiskFolder

    init() throws { folder = try DiskFolder(.plain) }

    @Test("A folder hits and misses just as a memory of its size does")
    func samePolicy() async throws {
        let requests = Checks.mixedRequests(count: 1_500)
        let hits = try await Checks.replay(requests, on: folder.open(sizeLimit: 4_000))
        #expect(try await hits == Checks.hitsInMemory(of: requests, capacity: 40, entrySize: 100))
        #expect((300..<1_000).contains(hits.count { $0 }))
    }

    @Test("A survey does not take a file that this process is just writing for another's", arguments: [false, true])
    func surveyMeetsWrite(isOwn: Bool) {
        let (books, entry) = (Books<String>(), LedgerEntry(file: "new", size: 100))
        books.open(limit: 1_000) {}
        if isOwn { books.willWrite(entry.id) }
        #expect(books.endSurvey(found: [entry], record: nil) == !isOwn)
        #expect(books.size == (isOwn ? 0 : 100))
    }

    @Test("Reads reach the record while the storage stays open, and count in another process")
    func lazyRecord() async throws {
        try await fill(folder)
        let disk = folder.open(sizeLimit: 1_000)
        _ = try await disk.retrieve(forKey: Checks.key(0))
        try await eventually { FileManager.default.fileExists(atPath: folder[Self.record].path) }
        try await folder.inAnotherProcess("set-within", "1000", "newcomer", String(repeating: "x", count: 100))
        #expect(try await disk.diskKeys() == ([0] + Array(2..<10)).map(Checks.key) + ["newcomer"])
    }

    @Test("A storage that is released saves what it has learned")
    func savedOnRelease() async throws {
        try await fill(folder)
        do {
            let disk = folder.open(sizeLimit: 1_000)
            try await disk.set(Checks.value, forKey: Checks.key(9))
            _ = try await disk.retrieve(forKey: Checks.key(0))
        }
        try await eventually { FileManager.default.fileExists(atPath: folder[Self.record].path) }
        #expect(try await firstVictim(in: folder) == Checks.key(1))
    }

    @Test("A record of version 1 is followed, and is still written as the same bytes")
    func version1() async throws {
        // In the fixture, every key but the sixth has been read.
        let folder = try DiskFolder(copying: "uses-v1", .plain)
        let bytes = Array(try Data(contentsOf: folder[Self.record]))
        #expect(try UseRecord(bytes: bytes).bytes == bytes)
        try await fill(folder)
        #expect(try await firstVictim(in: folder) == Checks.key(5))
    }

    @Test("A damaged record, or one of a later version, costs no entry and is no error", arguments: 0..<4)
    func uselessRecord(kind: Int) async throws {
        let folder = try DiskFolder(copying: "uses-v1", .plain)
        var bytes = try Data(contentsOf: folder[Self.record])
        try FileManager.default.removeItem(at: folder[Self.record])
        if kind == 0 { bytes[30] ^= 1 } else if kind < 3 { bytes = bytes.prefix(kind == 1 ? 0 : 40) }
        let file = folder[kind == 3 ? ".larder-uses-2.value" : Self.record]
        try bytes.write(to: file)
        try await fill(folder)
        #expect(try await firstVictim(in: folder) == Checks.key(0))
        if kind == 3 { #expect(try Data(contentsOf: file) == bytes) }
    }

    @Test("A write evicts as many files as it needs, but never its own", arguments: [Durability.crash, .powerLoss])
    func largeWrite(durability: Durability) async throws {
        try await fill(folder, count: 100)
        let disk = DiskStorage(directory: folder.url, sizeLimit: 10_000, layout: .plain, durability: durability)
        for size in [100, 9_950, 10_000] {
            try await disk.set(Data(count: size), forKey: "large")
            #expect(try await disk.retrieve(forKey: "large").count == size && folder.recount() <= 10_000)
        }
    }

    private func fill(_ folder: DiskFolder, count: Int = 10) async throws {
        try await Checks.replay((0..<count).map(Checks.key), on: folder.open())
    }

    /// Writes to a full folder of ten, and returns the one key that goes.
    private func firstVictim(in folder: DiskFolder) async throws -> String {
        let failures = Recorder<any Error>()
        let disk = folder.open(sizeLimit: 1_000).onBackgroundFailure(failures.add)
        try await disk.set(Checks.value, forKey: "newcomer")
        let gone = Set((0..<10).map(Checks.key)).subtracting(try await disk.diskKeys())
        #expect(gone.count == 1 && failures.all.isEmpty)
        return try #require(gone.first)
    }
}
