import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct LoadBehindBatchTests {
    private func makeStack(over back: Storage<String, Int>, zipping: Bool) -> (Storage<String, Int>, KeyGates<String>) {
        let memory = MemoryStorage<String, Int>()
        guard zipping else {
            let tier = CombinedLayer(front: memory.layer, back: back.layer)
            return (Storage(tier), tier.gates)
        }
        let pairs = ZipLayer(back.layer, memory.defaulting(to: 0).layer)
        return (Storage(pairs).mapValues(transformIn: { $0.0 }, transformOut: { ($0, 0) }), pairs.gates)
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
        reload.bypassesCopies = true
        #expect(try await stack.layer.read("a", reload)?.value == 2)
        writing.release()

        _ = try await (write, clearing)
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }

    @Test("Such a load still waits for the write whose value it has read", arguments: [false, true])
    func waitsForHolder(clearing: Bool) async throws {
        let back = PuppetTier("back", ["a": 1])
        let (stack, gates) = makeStack(over: back.asStorage(), zipping: false)
        let writing = back.pauseNext(.afterWrite)
        async let write: Void = stack.set(2, forKey: "a")
        try await writing.waitUntilReached()
        async let batch: Void = writeBoth(in: stack, clearing: clearing)
        try await eventually { gates.waitingCount == 1 }

        let seen = Recorder<Int>()
        async let read: Void = seen.add(try await stack.retrieve(forKey: "a"))
        try await eventually { !seen.all.isEmpty || gates.waitingCount == 2 }
        #expect(seen.all.isEmpty)
        writing.release()

        _ = try await (write, batch, read)
        #expect(seen.all == [2])
    }
}
