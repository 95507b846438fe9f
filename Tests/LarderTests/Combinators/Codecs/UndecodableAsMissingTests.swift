import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct UndecodableAsMissingTests {
    let bytes = ScriptedStorage<String, Data>()
    let failures = Recorder<StorageError.Code?>()
    let counts: Storage<String, Int>

    init() {
        bytes.contents = ["k": Data("?".utf8)]
        counts = bytes.mapJSONObject(Int.self).treatingUndecodableAsMissing()
            .onBackgroundFailure { [failures] in failures.add(($0 as? StorageError)?.code) }
    }

    @Test("An undecodable or corrupt value is a reported miss, and stays as it is")
    func reading() async throws {
        #expect(try await counts.retrieveIfPresent(forKey: "k") == nil)
        bytes.failNextRead(with: StorageError(.corrupt))
        #expect(try await !counts.contains("k"))
        #expect(failures.all == [.undecodable, .corrupt])
        #expect(bytes.contents == ["k": Data("?".utf8)])
    }

    @Test("Any other failure still throws, and so does the caller's own")
    func otherFailures() async throws {
        bytes.failNextRead(with: TestFailure())
        bytes.failNextRead(with: StorageError(.accessDenied))
        let errors = [
            try await storageError { try await counts.retrieveIfPresent(forKey: "k") },
            try await storageError { try await counts.update(forKey: "k", default: 0) { $0 += 1 } },
            try await storageError { try await counts.update(forKey: "k") { $0 += 1 } },
            try await storageError {
                try await counts.update(forKey: "k", default: 0) { _ in throw StorageError(.corrupt) }
            },
        ]
        #expect(errors.map { $0?.code } == [.unavailable, .accessDenied, .notFound, .corrupt])
        #expect(bytes.contents == ["k": Data("?".utf8)])
    }

    @Test("A load replaces the bad value", arguments: [false, true])
    func filling(throughTiers: Bool) async throws {
        let tiers = MemoryStorage<String, Int>().combined(with: counts).backed(by: ReadOnlyStorage { _ in 7 })
        let value = try await throughTiers ? tiers.retrieve(forKey: "k") : counts.retrieve(forKey: "k") { 7 }
        #expect(value == 7 && bytes.contents == ["k": Data("7".utf8)])
    }

    @Test("Concurrent updates start from the default once, and none is lost")
    func updating() async throws {
        let tiers = MemoryStorage<String, Int>().combined(with: counts)
        try await concurrently(100) { try await ($0 < 50 ? tiers : counts).update(forKey: "k", default: 0) { $0 += 1 } }
        #expect(try await counts.retrieve(forKey: "k") == 100)
        #expect(failures.all == [.undecodable])
    }

    @Test("An update replaces an entry that the tier finds corrupt")
    func updateOverCorrupt() async throws {
        bytes.failNextRead(with: StorageError(.corrupt))
        #expect(try await counts.update(forKey: "k", default: 0) { $0 += 1 } == 1)
        #expect(failures.all == [.corrupt])
    }

    @Test(
        "Loads and updates replace a file that is undecodable or cut short", arguments: [false, true], [false, true])
    func files(isCutShort: Bool, isUpdate: Bool) async throws {
        let folder = try TemporaryFolder()
        defer { withExtendedLifetime(folder) {} }
        let disk = DiskStorage(directory: folder.url)
        let stored = Data(repeating: UInt8(ascii: "?"), count: 100)
        try await disk.set(stored, forKey: "k")
        for name in try FileManager.default.subpathsOfDirectory(atPath: folder.url.path) where isCutShort {
            guard let file = try? Data(contentsOf: folder[name]), file.range(of: stored) != nil else { continue }
            try file.dropLast().write(to: folder[name])
        }
        let strict = disk.mapJSONObject(Int.self)
        let error = try await storageError { try await strict.retrieve(forKey: "k") }
        #expect(error?.code == (isCutShort ? .corrupt : .undecodable))

        let cache = strict.treatingUndecodableAsMissing()
        _ = try await isUpdate ? cache.update(forKey: "k", default: 6) { $0 += 1 } : cache.retrieve(forKey: "k") { 7 }
        #expect(try await strict.retrieve(forKey: "k") == 7)
    }

    @Test("An observer sees a bad value as nil, and goes on")
    func observing() async throws {
        var values = counts.values(forKey: "k").makeAsyncIterator()
        var seen = [try await values.next()]
        for stored in ["1", "??", "2"] {
            try await bytes.set(Data(stored.utf8), forKey: "k")
            seen.append(try await values.next())
        }
        #expect(seen == [.some(nil), 1, .some(nil), 2])
    }
}
