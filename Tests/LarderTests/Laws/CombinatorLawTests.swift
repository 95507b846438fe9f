import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CombinatorLawTests {
    private typealias Memory = MemoryStorage<String, Int>
    private typealias Options = StorageLawOptions<String, Int>

    private let keys = ["a", "b", "", "caf\u{E9}"]

    private func check(_ options: Options = Options(), _ make: () -> Storage<String, Int>) async throws {
        try await checkStorageLaws(keys: keys, values: [1, 2, 3], options: options, makeStorage: make)
    }

    @Test("Memory obeys the laws")
    func memory() async throws {
        try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3]) { MemoryStorage<String, Int>() }
    }

    @Test("A storage of optionals obeys the laws, with nil as a value")
    func optionals() async throws {
        try await checkStorageLaws(keys: [1, 2], values: [nil, 1]) { MemoryStorage<Int, Int?>() }
    }

    @Test(
        "A scripted storage obeys the laws, whatever it declares",
        arguments: [[], .listing, [.listing, .clearing, .metadata, .tags, .atomicBatches, .sharedUpdates]]
            as [StorageCapabilities])
    func scripted(capabilities: StorageCapabilities) async throws {
        try await check { ScriptedStorage(capabilities: capabilities).asStorage() }
    }

    @Test("Mapped keys obey the laws, among keys that are someone else's")
    func mappedKeys() async throws {
        func shared() -> ScriptedStorage<String, Int> { ScriptedStorage(["other": 9, "app2:a": 9]) }
        try await check { shared().mapKeys { "key-\($0)" } }
        try await check {
            shared().mapKeys(to: String.self, { "k\($0)" }, inverse: { $0.first == "k" ? String($0.dropFirst()) : nil })
        }
        try await check { shared().namespaced("app") }
        try await check { shared().namespaced("app").namespaced("inner") }
        try await checkStorageLaws(keys: [SingleKey()], values: [1, 2]) { shared().singleKey("a") }
    }

    @Test("Mapped values obey the laws")
    func mappedValues() async throws {
        try await check { Memory().mapValues(transformIn: { $0 - 100 }, transformOut: { $0 + 100 }) }
    }

    @Test("Combined tiers obey the laws")
    func combined() async throws {
        try await check { Memory().combined(with: Memory()) }
        try await check { Memory().combined(with: Memory()).combined(with: Memory()) }
        try await check { Memory().combined(with: Memory().combined(with: Memory())) }
        try await check { ScriptedStorage(capabilities: []).combined(with: Memory()) }
        let durable: StorageCapabilities = [.listing, .clearing, .metadata, .tags, .persistence, .sharedUpdates]
        try await check {
            ScriptedStorage(capabilities: durable).combined(with: ScriptedStorage(capabilities: durable))
        }
    }

    @Test("A cache of a back that holds no deadlines obeys all laws but expiry, which only ends its copies")
    func combinedWithPlainBack() async throws {
        // The storage caches a back that holds no deadlines, so a deadline only ends the copy.
        try await check(Options(skipping: [.expiry])) { Memory().combined(with: ScriptedStorage(capabilities: [])) }
    }

    @Test("A backed storage obeys the laws of an overlay", arguments: [[:], ["a": 7, "": 1]])
    func backed(back: [String: Int]) async throws {
        try await check(Options(backValues: back)) { Memory().backed(by: ReadOnlyStorage { back[$0] }) }
        try await check(Options(backValues: back, lifetime: .seconds(15))) {
            Memory().combined(with: Memory()).expiring(after: .seconds(15)).backed(by: ScriptedStorage(back))
        }
    }

    @Test("A pushing storage obeys the laws, and pushes writes but not loads")
    func pushing() async throws {
        let back = Memory()
        try await check(Options(pushedTo: back.asReadOnlyStorage())) { Memory().pushing(to: back) }
        try await check { Memory().pushing(to: WriteOnlyStorage(set: { _, _ in }, remove: { _ in })) }
    }

    @Test("Zips of two and of three obey the laws")
    func zips() async throws {
        try await checkStorageLaws(keys: keys, values: [(1, "x"), (1, "y"), (2, "y")], isEqual: ==) {
            zip(Memory(), MemoryStorage<String, String>())
        }
        try await checkStorageLaws(keys: keys, values: [(1, 2, 3), (4, 5, 6)], isEqual: ==) {
            zip(Memory(), ScriptedStorage<String, Int>(capabilities: []), Memory())
        }
    }

    @Test("A zip keeps what is loaded, and expires it, when only one half holds deadlines")
    func zipWithPlainHalf() async throws {
        let options = StorageLawOptions<String, (Int, Int)>(lifetime: .seconds(15))
        try await checkStorageLaws(keys: keys, values: [(1, 2), (3, 4)], options: options, isEqual: ==) {
            zip(Memory(), ScriptedStorage<String, Int>(capabilities: [])).expiring(after: .seconds(15))
        }
    }

    @Test("A value that shows again after a removal reaches the observers of a stack above")
    func maskedRemovals() async throws {
        let stack = Memory().combined(with: Memory().defaulting(to: 7))
        try await stack.set(1, forKey: "a")
        var values = stack.values(forKey: "a").makeAsyncIterator()
        #expect(try await values.next() == 1)
        try await stack.remove(forKey: "a")
        #expect(try await values.next() == 7)

        let options = StorageLawOptions<String, (Int, Int)>(defaultValue: (0, 9))
        try await checkStorageLaws(keys: keys, values: [(1, 2), (3, 4)], options: options, isEqual: ==) {
            zip(Memory().defaulting(to: 0), Memory().defaulting(to: 9))
        }
    }

    @Test("An update can start from a default or a back when the front outlives the process")
    func seededUpdates() async throws {
        func durable() -> Storage<String, Int> {
            ScriptedStorage(capabilities: [.metadata, .persistence]).combined(with: Memory())
        }
        try await check(Options(defaultValue: 0)) { durable().defaulting(to: 0) }
        try await check(Options(backValues: ["a": 7])) { durable().backed(by: ScriptedStorage(["a": 7])) }
    }

    @Test("Made-up values obey their laws")
    func recovering() async throws {
        try await check(Options(defaultValue: 0)) { Memory().defaulting(to: 0) }
        try await check(Options(defaultValue: 1)) { Memory().fallback { _ in 1 } }
        try await check(Options(defaultValue: 0)) { Memory().combined(with: Memory().defaulting(to: 0)) }
        try await check(Options(backValues: ["a": 7], defaultValue: 0)) {
            Memory().backed(by: ScriptedStorage(["a": 7])).defaulting(to: 0)
        }
    }

    @Test("Expiring storages obey the laws", arguments: [5, 15])
    func expiring(seconds: Int) async throws {
        let lifetime = Duration.seconds(seconds)
        try await check(Options(lifetime: lifetime)) { Memory().expiring(after: lifetime) }
        try await check(Options(lifetime: lifetime)) { Memory().combined(with: Memory().expiring(after: lifetime)) }
        try await check(Options(lifetime: lifetime)) { Memory().combined(with: Memory()).expiring(after: lifetime) }
        try await check { Memory().expiring(after: lifetime).combined(with: Memory()) }
    }
}
