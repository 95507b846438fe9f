import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct OutboxLoadingTests {
    let remote = ScriptedStorage(["a": 1])
    let removal = Pause()
    let failures = Recorder<StorageError.Code>()

    /// An outbox whose removal of `a` waits at `removal`.
    private func makeRemovingOutbox(isRefused: Bool) async throws -> Outbox<String, Int> {
        let storage = Storage<String, Int>(
            retrieve: { try await remote.retrieveIfPresent(forKey: $0) }, set: { try await remote.set($0, forKey: $1) },
            remove: { key in
                try await removal.hold()
                if isRefused { throw StorageError(.accessDenied) }
                try await remote.remove(forKey: key)
            })
        let outbox = Outbox(remote: storage, cache: MemoryStorage(), queue: MemoryStorage()) {
            failures.add($0.error.code)
            return .discard
        }
        #expect(try await outbox.retrieve(forKey: "a") == 1)
        try await outbox.remove(forKey: "a")
        return outbox
    }

    @Test("What is loaded while a removal waits is kept, unless the removal is discarded", arguments: [true, false])
    func loadDuringRemoval(isRefused: Bool) async throws {
        let outbox = try await makeRemovingOutbox(isRefused: isRefused)
        #expect(try await outbox.retrieve(forKey: "a") { 7 } == 7)
        #expect(try await outbox.retrieve(forKey: "a") { 8 } == 7)
        #expect(try await outbox.keys().collect() == ["a"])
        removal.release()
        try await outbox.flush()

        #expect(try await outbox.retrieve(forKey: "a") == (isRefused ? 1 : 7))
        #expect(remote.contents == (isRefused ? ["a": 1] : [:]))
    }

    @Test("So is a load that only ends after the removal has been dealt with", arguments: [true, false])
    func loadAcrossRemoval(isRefused: Bool) async throws {
        let outbox = try await makeRemovingOutbox(isRefused: isRefused)
        _ = try await outbox.retrieve(forKey: "a") {
            removal.release()
            try await outbox.flush()
            return 7
        }

        #expect(try await outbox.retrieve(forKey: "a") == (isRefused ? 1 : 7))
    }

    @Test("A load that began before a removal is not kept")
    func loadBeforeRemoval() async throws {
        let outbox = try await makeRemovingOutbox(isRefused: false)
        _ = try await outbox.retrieve(forKey: "b") {
            try await outbox.remove(forKey: "b")
            return 7
        }

        #expect(try await !outbox.contains("b"))
        removal.release()
    }

    @Test("An update of a loaded value conflicts only if the remote has gained another", arguments: [nil, 7, 9])
    func updateOfLoadedValue(gained: Int?) async throws {
        let outbox = try await makeRemovingOutbox(isRefused: false)
        removal.release()
        try await outbox.flush()
        _ = try await outbox.retrieve(forKey: "a") { 7 }
        remote.contents["a"] = gained
        try await outbox.update(forKey: "a") { $0 += 1 }
        try await outbox.flush()

        #expect(remote.contents["a"] == (gained == 9 ? 9 : 8))
        #expect(failures.all == (gained == 9 ? [.conflict] : []))
    }

    @Test("An update of a loaded value that an earlier run left in the queue is delivered")
    func fixture() async throws {
        let url = URL(filePath: #filePath).appending(path: "../../Fixtures/outbox-1-loaded.json").standardized
        let queue = ScriptedStorage(["1": try Data(contentsOf: url)])
        try await Outbox(remote: remote, cache: MemoryStorage(), queue: queue) { _ in .retry }.flush()

        #expect(remote.contents == ["a": 1, "b": 8])
    }
}
