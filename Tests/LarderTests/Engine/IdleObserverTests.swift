import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct IdleObserverTests {
    /// Lets the followers work off their events, one at a time, and returns whether they ran out of them.
    private func settle(_ followers: [EntryFollower<String, Int>]) async throws -> Bool {
        for _ in 0..<20 {
            guard let busy = followers.first(where: \.hasNews) else { return true }
            try await busy.catchUp()
        }
        return false
    }

    @Test("Observers over a shared tier that keeps nothing do not keep each other loading")
    func sharedTier() async throws {
        let small = MemoryStorage<String, Int>(costLimit: 1) { _ in 2 }
        let origin = ReadOnlyStorage<String, Int> { _ in 1 }
        let stacks = (0..<3).map { _ in MemoryStorage().combined(with: small).backed(by: origin) }

        #expect(try await settle(stacks.map { EntryFollower($0.layer, key: "a") }))
    }

    @Test("An observer whose fills only bring more news from another process stops filling")
    func otherProcess() async throws {
        let shared = ScriptedStorage<String, Int>()
        let follower = EntryFollower(shared.backed(by: ReadOnlyStorage { _ in 1 }).layer, key: "a")
        for _ in 0..<10 {
            shared.contents = [:]
            shared.context.reportChange(ofKey: "a")
            #expect(try await settle([follower]))
        }

        #expect(shared.calls.count { $0 == .set(1, forKey: "a") } == 3)
    }

    @Test("Nor does a lifetime of zero")
    func noLifetime() async throws {
        let stack = MemoryStorage().backed(by: ReadOnlyStorage<String, Int> { _ in 1 }).expiring(after: .zero)

        #expect(try await settle((0..<2).map { _ in EntryFollower(stack.layer, key: "a") }))
    }

    @Test("Changes that wait for their consumer keep no value alive")
    func laggingConsumer() async throws {
        final class Large: Sendable {}
        let stack = MemoryStorage<String, Large>().combined(with: MemoryStorage()).namespaced("app")
        var changes = stack.changes().makeAsyncIterator()
        weak var written: Large?
        do {
            let value = Large()
            written = value
            try await stack.set(value, forKey: "a")
        }

        try await stack.remove(forKey: "a")

        #expect(written == nil)
        #expect(await changes.next()?.kind == .set)
    }
}
