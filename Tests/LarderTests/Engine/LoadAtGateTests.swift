import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// A load never waits for a gate, whose holder may be waiting for the load.
@Suite(.throttled)
struct LoadAtGateTests {
    private func makeStack(over back: Storage<String, Int>, zipping: Bool) -> (Storage<String, Int>, KeyGates<AnyKey>) {
        let memory = MemoryStorage<String, Int>()
        guard zipping else {
            let tier = CombinedLayer(front: memory.erased, back: back.erased)
            return (Storage<String, Int>(tier), tier.gates)
        }
        let pairs = ZipLayer(back.asStorage().stack, memory.defaulting(to: 0).asStorage().stack)
        return (
            Storage<String, (Int, Int)>(pairs).mapValues(transformIn: { $0.0 }, transformOut: { ($0, 0) }), pairs.gates
        )
    }

    private func writeBoth(in stack: Storage<String, Int>, clearing: Bool) async throws {
        if clearing { try await stack.removeAll() } else { try await stack.set(contentsOf: ["a": 7, "b": 7]) }
    }

    enum Route: CaseIterable {
        case read, fill, zip
    }

    @Test(
        "An update's loader reads another key while a batch or a clearing waits", arguments: Route.allCases,
        [false, true])
    func nestedLoad(route: Route, clearing: Bool) async throws {
        let (loading, whole) = (Pause(), Locked<Storage<String, Int>?>(nil))
        defer { whole.withLock { $0 = nil } }
        let origin = ReadOnlyStorage<String, Int> { key in
            guard key == "a" else { return route == .fill ? nil : 10 }
            try await loading.hold()
            return try await whole.withLock { $0 }?.retrieve(forKey: "b") { 10 }
        }
        let (stack, gates) = makeStack(over: MemoryStorage().backed(by: origin), zipping: route == .zip)
        whole.withLock { $0 = stack }
        let results = Recorder<Int>()
        async let update: Void = results.add(try await stack.update(forKey: "a") { $0 += 1 })
        try await loading.waitUntilReached()
        async let batch: Void = writeBoth(in: stack, clearing: clearing)
        try await eventually { gates.waitingCount == 1 }

        loading.release()

        try await eventually { results.all == [11] }
        _ = try await (update, batch)
        if !clearing { #expect(try await stack.retrieve(forKeys: ["a", "b"]) == ["a": 7, "b": 7]) }
    }

    @Test("A reload during the clearing of other keys leaves no older copy in front")
    func reloadDuringClearing() async throws {
        let back = PuppetTier("back", ["a": 1])
        let (stack, gates) = makeStack(over: back.asStorage(), zipping: false)
        #expect(try await stack.retrieve(forKey: "a") == 1)
        back.tamper("a", Entry(2))
        let writing = back.pauseNext(.beforeWrite)
        async let write: Void = stack.set(1, forKey: "b")
        try await writing.waitUntilReached()
        async let clearing: Void = stack.removeAll(tagged: "other")
        try await eventually { gates.waitingCount == 1 }

        var reload = Request()
        reload.depth = .pastCopies
        #expect(try await stack.layer.read("a", reload)?.value == 2)
        writing.release()

        _ = try await (write, clearing)
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }

    @Test("A fill does not queue behind an update of its key, whose loader may be waiting for it")
    func fillMeetsUpdate() async throws {
        let (front, loading) = (PuppetTier("front"), Pause())
        let origin = ReadOnlyStorage<String, Int> { _ in
            try await loading.hold()
            return 1
        }
        async let read = front.backed(by: origin).retrieve(forKey: "a")
        try await loading.waitUntilReached()
        let reading = front.pauseNext(.beforeRead)
        async let update = front.update(forKey: "a", default: 5) { $0 += 1 }
        try await reading.waitUntilReached()

        loading.release()

        #expect(try await read == 1)
        reading.release()
        #expect(try await update == 6)
    }

    @Test("A miss does not wait for a slow clearing", arguments: [false, true])
    func missDuringClearing(zipping: Bool) async throws {
        let back = PuppetTier("back", ["a": 1])
        let pairs = zip(back, PuppetTier("other", ["a": 1])).mapValues(
            transformIn: { $0.0 }, transformOut: { ($0, $0) })
        let stack = MemoryStorage().combined(with: zipping ? pairs : back.asStorage())
        let slow = back.pauseNext(.beforeWrite)
        async let clearing: Void = stack.removeAll(tagged: "other")
        try await slow.waitUntilReached()

        #expect(try await stack.retrieve(forKey: "a") == 1)

        slow.release()
        try await clearing
    }

    @Test("A loader reads a key whose update is waiting for the loader's slot")
    func loaderMeetsUpdate() async throws {
        let (loading, whole) = (Pause(), Locked<Storage<String, Int>?>(nil))
        defer { whole.withLock { $0 = nil } }
        let remote = Storage<String, Int>(
            retrieve: { key in
                guard let needed = ["page": "header", "header": "logo"][key] else { return 1 }
                if key == "header", loading.arrivals == 0 { try await loading.hold() }
                return try await whole.withLock { $0 }?.retrieve(forKey: needed)
            }, set: { _, _ in }, remove: { _ in })
        let stack = MemoryStorage().combined(with: remote.limitingConcurrentLoads(to: 1))
        whole.withLock { $0 = stack }
        async let header = stack.update(forKey: "header") { $0 += 1 }
        try await loading.waitUntilReached()
        async let page = stack.retrieve(forKey: "page")
        try await eventually { stack.statistics[0].loads == 1 }

        loading.release()

        #expect(try await header == 2)
        #expect([1, 2].contains(try await page))
    }

    @Test("A zip's loader reads another key after a write of its own key, while a clearing waits")
    func zipLoader() async throws {
        let (loading, whole) = (Pause(), Locked<Storage<String, (Int, Int)>?>(nil))
        defer { whole.withLock { $0 = nil } }
        let origin = ReadOnlyStorage<String, Int> { key in
            guard key == "leaf" else { return 1 }
            try await loading.hold()
            return try await whole.withLock { $0 }?.retrieve(forKey: "root").0
        }
        let pairs = ZipLayer(
            MemoryStorage().backed(by: origin).asStorage().stack,
            MemoryStorage<String, Int>().defaulting(to: 0).asStorage().stack)
        let stack = MemoryStorage().combined(with: Storage<String, (Int, Int)>(pairs))
        whole.withLock { $0 = stack }
        async let leaf = stack.retrieve(forKey: "leaf")
        try await loading.waitUntilReached()

        try await stack.remove(forKey: "leaf")
        try await stack.removeAll()
        loading.release()

        #expect(try await leaf == (1, 0))
    }
}
