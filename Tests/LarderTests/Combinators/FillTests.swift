import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// What the layers above a `backed` stack mean for the copies that it makes.
@Suite(.throttled)
struct FillTests {
    let cache = MemoryStorage<String, Data>()
    let origin = ScriptedStorage(["1": Data("10".utf8), "2": Data("20".utf8)], isOrigin: true)

    @Test("Tags reach the fills beneath, through mappings of keys and values", arguments: [false, true])
    func tags(asBatch: Bool) async throws {
        let stack = cache.backed(by: origin).mapJSONObject(Int.self).mapKeys(to: Int.self)
            .tagging { key, value in ["\(key)-\(value)"] }
        if asBatch {
            _ = try await stack.retrieve(forKeys: [1, 2])
        } else {
            for key in [1, 2] { _ = try await stack.retrieve(forKey: key) }
        }

        try await stack.removeAll(tagged: "1-10")

        #expect(try await cache.keys().collect() == ["2"])
    }

    @Test("A copy that does not decode is replaced from the origin", arguments: [false, true])
    func undecodableCopy(updating: Bool) async throws {
        try await cache.set(Data("<html>".utf8), forKey: "1")
        let stack = cache.backed(by: origin).mapJSONObject(Int.self).treatingUndecodableAsMissing()

        let value = try await updating ? stack.update(forKey: "1", default: 0) { _ in } : stack.retrieve(forKey: "1")

        #expect(value == 10)
        #expect(cache.peek(forKey: "1") == Data("10".utf8))
    }

    @Test("A front that has no place for a deadline says so once")
    func lostCopy() async throws {
        let (plain, reports) = (ScriptedStorage<String, Data>(name: "plain", capabilities: []), Recorder<String>())
        let stack = MemoryStorage().combined(with: plain).backed(by: origin).expiring(after: .seconds(60))
            .onBackgroundFailure { reports.add("\($0)") }

        _ = try await stack.retrieve(forKeys: ["1", "2"])

        #expect(reports.all.count == 1)
        #expect(reports.all.allSatisfy { $0.contains("plain") && $0.contains("standard layout") })
    }

    @Test("An update does not start from the copy of a value that another process has removed")
    func removedElsewhere() async throws {
        let shared = PuppetTier(capabilities: [.metadata, .sharedUpdates])
        let stack = MemoryStorage().combined(with: shared).backed(by: ReadOnlyStorage { _ in 100 })
        try await stack.set(1, forKey: "a")
        shared.tamper("a", nil)

        #expect(try await stack.update(forKey: "a") { $0 += 1 } == 101)
    }

    @Test("An update of a missing key reads each origin of a chain once")
    func chain() async throws {
        let origins = (0..<10).map { _ in ScriptedStorage<String, Int>(isOrigin: true) }
        let stack = origins.reduce(MemoryStorage<String, Int>().asStorage()) { $0.backed(by: $1) }

        #expect(try await stack.update(forKey: "a", default: 0) { $0 += 1 } == 1)
        #expect(origins.allSatisfy { $0.calls.count == 1 })
    }
}
