import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@MainActor
@Suite(.throttled)
struct MainActorTests {
    /// Is set by a task that can only run once the test has let go of the main actor.
    @MainActor
    final class Bystander {
        var hasRun = false

        init() { Task { hasRun = true } }
    }

    @Test("A hit through three tiers does not suspend, and a read of the disk does")
    func hitDoesNotSuspend() async throws {
        let folder = try TemporaryFolder()
        let memory = MemoryStorage<String, Int>(countLimit: 10)
        let stack = memory.combined(with: DiskStorage(directory: folder.url).mapJSONObject(Int.self))
            .expiring(after: .seconds(3_600)).backed(by: ReadOnlyStorage { $0.count })
        _ = try await stack.retrieve(forKey: "four")

        let bystander = Bystander()
        var sum = 0
        for _ in 0..<100 {
            sum += try await stack.retrieve(forKey: "four")
            sum += try await stack.retrieveIfPresent(forKey: "four") ?? 0
            sum += try await stack.retrieve(forKey: "four") { 0 }
            sum += try await stack.singleKey("four").retrieve()
        }
        #expect(sum == 1_600 && !bystander.hasRun)

        memory.evict(fraction: 1)
        _ = try await stack.retrieve(forKey: "four")
        #expect(bystander.hasRun)
    }

    @Test("Tiers and codecs are never called on the main actor")
    func workLeavesTheMainActor() async throws {
        // On Linux the main queue need not run on the main thread, so it is marked.
        let (onMain, mark) = (Recorder<Bool>(), DispatchSpecificKey<Bool>())
        DispatchQueue.main.setSpecific(key: mark, value: true)
        defer { DispatchQueue.main.setSpecific(key: mark, value: nil) }
        @Sendable nonisolated func note() { onMain.add(DispatchQueue.getSpecific(key: mark) ?? false) }
        note()
        try #require(onMain.all == [true])

        let folder = try TemporaryFolder()
        // The disk works on the thread that runs the transforms around it.
        let disk = DiskStorage(directory: folder.url).mapKeys(
            to: Int.self,
            { key in
                note()
                return "\(key)"
            },
            inverse: { name in
                note()
                return Int(name)
            }
        ).mapValues(
            to: Int.self,
            transformIn: { data in
                note()
                return data.count
            },
            transformOut: { count in
                note()
                return Data(count: count)
            })
        for storage in [disk, MemoryStorage().combined(with: disk)] {
            _ = try await storage.retrieveIfPresent(forKey: 1)
            try await storage.set(1, forKey: 1)
            try await storage.update(forKey: 1) { $0 += 1 }
            _ = try await (storage.retrieve(forKeys: [1, 2]), storage.contains(1), storage.keys().collect())
            try await storage.remove(forKey: 2)
        }

        #expect(onMain.all.count > 20 && !onMain.all.dropFirst().contains(true))
    }
}
