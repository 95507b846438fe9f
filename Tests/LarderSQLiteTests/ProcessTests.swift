import Foundation
import Larder
import LarderSQLite
import TestSupport
import TestTraits
import Testing

@Suite("SQLite: several processes", .throttled)
struct ProcessTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test("Four processes that add 250 each reach 1,000")
    func sharedCounter() async throws {
        let storage = try SQLiteStorage(url: scratch.url).asStorage()
        #expect(try await ProcessChecks.countTogether(in: storage, launch: launch) == 1_000)
    }

    @Test("Killed writers lose no acknowledged write and tear no value")
    func kills() async throws {
        let writes = try await ProcessChecks.killWriters(
            open: { try SQLiteStorage(url: scratch.url).asStorage() }, launch: launch)
        #expect(writes >= ProcessChecks.killCount)
        #expect(try await SQLiteStorage(url: scratch.url).verify().isEmpty)
    }

    @Test("A fill does not replace what another process wrote during the load")
    func fill() async throws {
        let storage = try SQLiteStorage(url: scratch.url)
        _ = try await storage.retrieve(forKey: "a") {
            try await scratch.run("set", "a", "newer")
            return bytes("loaded")
        }
        #expect(try await storage.retrieve(forKey: "a") == bytes("newer"))
    }

    @Test(
        "A load is kept unless another process changed its key meanwhile", arguments: Interruption.allCases,
        [false, true])
    func interrupted(by interruption: Interruption, watching: Bool) async throws {
        // The storage that loads does not watch, so that only the check of its fill can tell.
        if watching { try await SQLiteStorage(url: scratch.url, watching: true).close() }
        let isKept = try await Interruption.isLoadKept(in: SQLiteStorage(url: scratch.url).asStorage()) {
            try await scratch.run("interrupt", interruption.rawValue)
        }
        #expect(isKept == (interruption == .otherKeys))
    }

    @Test("A load is not kept if more is written meanwhile than the log holds")
    func overflowingLog() async throws {
        let isKept = try await Interruption.isLoadKept(in: SQLiteStorage(url: scratch.url).asStorage()) {
            try await scratch.run("interrupt", "removal")
            try await scratch.run("flood", "another", "value")
        }
        #expect(!isKept)
    }

    @Test("Another process's clearing of one storage leaves the loads of its siblings alone")
    func siblingCleared() async throws {
        _ = try await SQLiteStorage(url: scratch.url).retrieve(forKey: "a") { Data() }
        let sibling = try SQLiteStorage(url: scratch.url, name: "sibling").asStorage()
        #expect(try await Interruption.isLoadKept(in: sibling) { try await scratch.run("clear") })
    }

    private func launch(_ arguments: [String]) throws -> ChildProcess {
        try scratch.start(arguments[0], Array(arguments.dropFirst()))
    }
}
