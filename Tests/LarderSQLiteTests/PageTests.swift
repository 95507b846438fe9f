import Foundation
import Larder
import LarderSQLite
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct PageTests {
    @Test("A half-warm page through memory, SQLite and a guarded origin is one call to the origin")
    func halfWarm() async throws {
        let (folder, calls) = (try TemporaryFolder(), Recorder<[Int]>())
        let origin = ReadOnlyStorage<Int, String>.batched(upTo: 500) { ids in
            calls.add(ids.sorted())
            return Dictionary(uniqueKeysWithValues: ids.map { ($0, "loaded") })
        }
        let memory = MemoryStorage<Int, String>()
        let table = try SQLiteStorage(url: folder["db"]).mapKeys(to: Int.self).mapString()
        let stack = memory.combined(with: table)
            .backed(by: origin.timingOut(after: .seconds(600)).retrying().limitingConcurrentLoads(to: 4))
        try await stack.set(contentsOf: Dictionary(uniqueKeysWithValues: (0..<250).map { ($0, "warm") }))
        try await memory.remove(forKeys: 0..<125)

        let page = try await stack.retrieve(forKeys: 0..<500)

        #expect(page == Dictionary(uniqueKeysWithValues: (0..<500).map { ($0, $0 < 250 ? "warm" : "loaded") }))
        #expect(calls.all == [Array(250..<500)])
        #expect(try await table.retrieve(forKeys: 0..<500) == page && memory.count == 500)
    }
}
