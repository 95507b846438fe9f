import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// Interleavings that random stress almost never finds. Each one fails if the steps of a tier are reordered.
@Suite(.throttled)
struct OrderingTests {
    enum Write: CaseIterable {
        case set, remove, removeAll, batch, update

        var result: Int? { self == .remove || self == .removeAll ? nil : 2 }

        func perform(on storage: some StorageProtocol<String, Int>) async throws {
            switch self {
            case .set: try await storage.set(2, forKey: "a")
            case .remove: try await storage.remove(forKey: "a")
            case .removeAll: try await storage.removeAll()
            case .batch: try await storage.set(contentsOf: ["a": 2, "b": 2])
            case .update: try await storage.update(forKey: "a") { $0 += 1 }
            }
        }
    }

    let back = PuppetTier("back", ["a": 1])

    @Test("A load that overlaps a write does not bring the old value back", arguments: Write.allCases, [true, false])
    func loadOverlapsWrite(write: Write, frontIsMemory: Bool) async throws {
        let front = frontIsMemory ? MemoryStorage<String, Int>().asStorage() : PuppetTier().asStorage()
        let stack = front.combined(with: back)
        let loading = back.pauseNext(.afterRead)
        async let early = stack.retrieve(forKey: "a")
        try await loading.waitUntilReached()

        try await write.perform(on: stack)
        loading.release()

        #expect(try await early == 1)
        #expect(try await front.retrieveIfPresent(forKey: "a") == write.result)
        #expect(try await stack.retrieveIfPresent(forKey: "a") == write.result)
        #expect(back.contents["a"] == write.result)
    }

    @Test("A value cannot be read before the back has it")
    func backIsWrittenFirst() async throws {
        let stack = MemoryStorage<String, Int>().combined(with: back)
        _ = try await stack.retrieve(forKey: "a")
        let writing = back.pauseNext(.beforeWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await writing.waitUntilReached()

        #expect(stack.peek(forKey: "a") == 1)

        writing.release()
        try await write
        #expect(stack.peek(forKey: "a") == 2)
    }

    @Test("Once a new value has been read, no reader joins a load that began before it")
    func loadsAreSupersededBeforeTheFrontIsWritten() async throws {
        let front = PuppetTier("front")
        let tier = CombinedLayer(front: front.erased, back: back.erased)
        let stack = Storage<String, Int>(tier)
        let loading = back.pauseNext(.afterRead)
        async let early = stack.retrieve(forKey: "a")
        try await loading.waitUntilReached()
        let copying = front.pauseNext(.afterWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await copying.waitUntilReached()

        #expect(try await stack.retrieve(forKey: "a") == 2)
        front.tamper("a", nil)
        async let late = stack.retrieve(forKey: "a")
        try await eventually { back.reads == 2 || tier.loads.waiterCount(forKey: AnyKey("a")) == 2 }
        copying.release()
        loading.release()

        #expect(try await late == 2)
        _ = try await (early, write)
    }

    @Test("A load that has read a write's value before the front has it leaves no older copy there")
    func loadOvertakesWrite() async throws {
        let stack = MemoryStorage<String, Int>().combined(with: back)
        let loading = back.pauseNext(.beforeRead)
        async let early = stack.retrieve(forKey: "a")
        try await loading.waitUntilReached()
        try await stack.set(2, forKey: "a")
        let writing = back.pauseNext(.afterWrite)
        async let write: Void = stack.set(3, forKey: "a")
        try await writing.waitUntilReached()

        loading.release()

        #expect(try await early == 3)
        #expect(try await stack.retrieve(forKey: "a") == 3)
        writing.release()
        try await write
    }

    @Test("Nor does it leave an older load to be joined")
    func loadOvertakesLoad() async throws {
        let tier = CombinedLayer(front: MemoryStorage<String, Int>().erased, back: back.erased)
        let stack = Storage<String, Int>(tier)
        let first = back.pauseNext(.beforeRead)
        async let early = stack.retrieve(forKey: "a")
        try await first.waitUntilReached()
        tier.loads.supersede([AnyKey("a")])
        let second = back.pauseNext(.afterRead)
        async let older = stack.retrieve(forKey: "a")
        try await second.waitUntilReached()
        let writing = back.pauseNext(.afterWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await writing.waitUntilReached()

        first.release()

        #expect(try await early == 2)
        #expect(try await stack.retrieve(forKey: "a") == 2)
        second.release()
        writing.release()
        _ = try await (older, write)
    }

    @Test("A reload does not join a miss that is reading a middle tier")
    func reloadPassesMiss() async throws {
        let middle = PuppetTier("middle", ["a": 0])
        let stack = MemoryStorage<String, Int>().combined(with: middle.combined(with: back))
        let reading = middle.pauseNext(.afterRead)
        async let miss = stack.retrieve(forKey: "a")
        try await reading.waitUntilReached()
        var reload = Request()
        reload.depth = .pastCopies

        #expect(try await stack.layer.read("a", reload)?.value == 1)

        reading.release()
        #expect(try await miss == 0)
        #expect(try await stack.retrieve(forKey: "a") == 1)
    }

    @Test("A fill does not land on a key that was written or removed since the miss", arguments: [2, nil])
    func overlayKeepsItsWrite(written: Int?) async throws {
        let front = MemoryStorage<String, Int>()
        let loading = back.pauseNext(.afterRead)
        async let early = front.backed(by: back).retrieve(forKey: "a")
        try await loading.waitUntilReached()

        if let written { try await front.set(written, forKey: "a") } else { try await front.remove(forKey: "a") }
        loading.release()

        #expect(try await early == 1)
        #expect(front.peek(forKey: "a") == written)
    }

    @Test("A fill does not replace what another process wrote meanwhile")
    func fillIsConditional() async throws {
        let shared = PuppetTier(capabilities: [.metadata, .sharedUpdates])
        let memory = MemoryStorage<String, Int>()
        let loading = back.pauseNext(.afterRead)
        async let early = memory.combined(with: shared).backed(by: back).retrieve(forKey: "a")
        try await loading.waitUntilReached()

        shared.tamper("a", Entry(2))
        loading.release()

        #expect(try await early == 1)
        #expect(shared.contents == ["a": 2])
        #expect(memory.peek(forKey: "a") == nil)
    }

    @Test("A write that another stack overtakes does not leave its value in front", arguments: [true, false])
    func overtakenWrite(sharesFront: Bool) async throws {
        let (middle, front) = (PuppetTier("middle"), MemoryStorage<String, Int>())
        let shared = MemoryStorage<String, Int>()
        let slow = front.combined(with: middle).combined(with: shared)
        let fast = (sharesFront ? front : MemoryStorage()).combined(with: shared)
        let copying = middle.pauseNext(.beforeWrite)
        async let write: Void = slow.set(1, forKey: "a")
        try await copying.waitUntilReached()

        try await fast.set(2, forKey: "a")
        copying.release()
        try await write

        #expect(try await slow.retrieve(forKey: "a") == 2)
        #expect(try await fast.retrieve(forKey: "a") == 2)
    }

    @Test("A front that outlives the process gives up its copy before the back is written")
    func persistentFront() async throws {
        let front = PuppetTier("front", ["a": 1], capabilities: [.metadata, .persistence])
        let writing = back.pauseNext(.afterWrite)
        async let write: Void = front.combined(with: back).set(2, forKey: "a")
        try await writing.waitUntilReached()

        #expect(front.contents == [:])

        writing.release()
        try await write
        #expect(front.contents == ["a": 2])
    }

    @Test("A batch is not copied into a front that other nodes write, where it could undo a newer write")
    func batchIntoSharedFront() async throws {
        let front = PuppetTier("front", capabilities: [.metadata, .persistence, .sharedUpdates, .watching])
        let writing = back.pauseNext(.afterWrite)
        async let batch: Void = front.combined(with: back).set(contentsOf: ["a": 2, "b": 2])
        try await writing.waitUntilReached()
        for tier in [back, front] { for key in ["a", "b"] { tier.tamper(key, Entry(3)) } }
        writing.release()
        try await batch

        #expect(front.contents == [:])
    }

    @Test("An update that loses to another process runs again on the newer value")
    func updateRetries() async throws {
        let shared = PuppetTier(capabilities: [.metadata, .sharedUpdates])
        let stack = MemoryStorage<String, Int>().combined(with: shared)
        try await stack.set(1, forKey: "a")
        let writing = shared.pauseNext(.beforeWrite)
        async let updated = stack.update(forKey: "a") { $0 += 1 }
        try await writing.waitUntilReached()

        shared.tamper("a", Entry(10))
        writing.release()

        #expect(try await updated == 11)
        #expect(stack.peek(forKey: "a") == 11)
    }
}
