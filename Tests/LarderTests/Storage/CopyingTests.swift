import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Copying", .throttled)
struct CopyingTests {
    let source = MemoryStorage<String, Int>()
    let destination = MemoryStorage<String, Int>()

    @Test("Entries arrive with their deadlines and tags, beside those that were there")
    func metadata() async throws {
        let clock = TestStorageClock()
        let (source, destination) = (source.withClock(clock), destination.withClock(clock))
        try await source.set(1, forKey: "brief", expiresIn: .seconds(10))
        try await source.set(2, forKey: "tagged", tags: ["t"])
        try await source.set(3, forKey: "expired", expiresIn: .seconds(1))
        try await destination.set(contentsOf: ["tagged": 0, "own": 4])
        clock.advance(by: .seconds(5))

        #expect(try await source.copy(to: destination).copied == 2)
        #expect(try await destination.retrieve(forKeys: ["brief", "tagged", "expired"]) == ["brief": 1, "tagged": 2])
        clock.advance(by: .seconds(5))
        try await destination.removeAll(tagged: "t")
        #expect(try await destination.keys().collect() == ["own"])
    }

    @Test("A failure keeps its code, and says how many entries had been copied")
    func failure() async throws {
        try await source.set(contentsOf: ["a": 1, "b": 2, "c": 3, "d": 4])
        let (written, reports) = (Recorder<String>(), Recorder<Int>())
        let small = Storage<String, Int>(
            name: "small", retrieve: { _ in nil },
            set: { _, key in
                guard written.all.count < 2 else { throw StorageError(.outOfSpace, layer: "small", key: key) }
                written.add(key)
            }, remove: { _ in })

        let error = try await storageError { try await source.copy(to: small) { reports.add($0.copied) } }
        #expect(error?.code == .outOfSpace && error?.layer == "small" && error?.key != nil)
        #expect(error?.message.contains("Entries copied: 2.") == true)
        #expect(reports.all == [1, 2])
    }

    @Test("Nothing is dropped in silence: not a listing, a deadline or a tag")
    func unsupported() async throws {
        let bare = Storage<String, Int>(retrieve: { _ in nil }, set: { _, _ in }, remove: { _ in })
        #expect(try await storageError { try await bare.copy(to: destination) }?.code == .unsupported)
        try await source.set(1, forKey: "a", expiresIn: .seconds(3_600))
        #expect(try await storageError { try await source.copy(to: bare) }?.message.contains("deadlines") == true)
        try await source.set(1, forKey: "a", tags: ["t"])
        #expect(try await storageError { try await source.copy(to: bare) }?.message.contains("tags") == true)
    }

    @Test("A key that is removed during the copy is skipped, and no default takes its place")
    func removedMeanwhile() async throws {
        try await source.set(contentsOf: ["a": 1, "b": 2])
        let clearing = WriteOnlyStorage<String, Int>(set: { _, _ in try await source.removeAll() }, remove: { _ in })
        let totals = try await source.defaulting(to: 0).copy(to: clearing)
        #expect(totals.copied == 1 && totals.skipped == 1)
    }

    @Test("Cancelling stops the copy")
    func cancellation() async throws {
        try await source.set(contentsOf: Dictionary(uniqueKeysWithValues: (0..<100).map { ("\($0)", $0) }))
        let copy = Task { try await source.copy(to: destination) { _ in withUnsafeCurrentTask { $0?.cancel() } } }
        await #expect(throws: CancellationError.self) { try await copy.value }
        #expect(try await (1..<100).contains(destination.keys().collect().count))
    }
}
