import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

/// Each works on more keys at once than `make test-limits` lets a process open files.
@Suite(.throttled)
struct ManyKeysTests {
    let values = Dictionary(uniqueKeysWithValues: (0..<600).map { ($0, $0 * 2) })

    @Test("Disk takes many writes and reads at once, singly and as a batch")
    func manyFiles() async throws {
        let folder = try TemporaryFolder()
        let disk = DiskStorage(directory: folder.url).mapKeys(to: Int.self).mapJSONObject(Int.self)
        try await concurrently(values.count) { try await disk.update(forKey: $0, default: $0) { $0 *= 2 } }

        #expect(try await concurrently(values.count) { try await disk.retrieve(forKey: $0) } == values.values.sorted())
        #expect(try await disk.retrieve(forKeys: disk.keys().collect()) == values)
        try await disk.remove(forKeys: values.keys)
        #expect(try await disk.keys().collect() == [])
        withExtendedLifetime(folder) {}
    }

    @Test("An outbox on Disk takes many writes at once, and flushes them")
    func manyWaitingWrites() async throws {
        let (folder, remote) = (try TemporaryFolder(), MemoryStorage<Int, Int>())
        let queue = DiskStorage(directory: folder.url)
        let outbox = Outbox(remote: remote, cache: MemoryStorage(), queue: queue) { _ in .retry }
        try await concurrently(values.count) { try await outbox.set($0 * 2, forKey: $0) }
        try await outbox.flush()

        #expect(try await remote.retrieve(forKeys: values.keys) == values)
        #expect(try await queue.keys().collect() == [])
        withExtendedLifetime(folder) {}
    }
}
