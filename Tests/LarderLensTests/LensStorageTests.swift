import Foundation
import Larder
import LarderLens
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Lenses as storages", .throttled)
struct LensStorageTests {
    @Test("A root, a part, a part with a default and an optional part keep the laws of a single-key storage")
    func singleKeyLaws() async throws {
        let keys = [SingleKey()]
        try await checkStorageLaws(keys: keys, values: [1, 2, 3], options: .init(defaultValue: 0)) {
            try await Lens(MemoryStorage<String, Int>().singleKey("n"), default: 0)
        }
        try await checkStorageLaws(keys: keys, values: [1, 2], options: .init(defaultValue: 0, mayStoreDefault: true)) {
            try await Fixture().account.lens(\.visits)
        }
        try await checkStorageLaws(keys: keys, values: [1, 2, 3], options: .init(defaultValue: 9)) {
            try await Fixture().account.lens(\.flags).lens(key: "a").unwrapped(default: 9).asStorage()
        }
        try await checkStorageLaws(keys: keys, values: [1, 2, 3], options: .init(defaultValue: .some(nil))) {
            try await Fixture().account.lens(\.flags).lens(key: "a")
        }
    }

    @Test("A dictionary keeps the laws of a keyed storage: in memory, in a file, and on either side of a cache")
    func keyedLaws() async throws {
        let folder = try TemporaryFolder()
        let (keys, values) = (["a", "b", "c"], [1, 2, 3])
        try await checkStorageLaws(keys: keys, values: values) { try await flags() }
        try await checkStorageLaws(keys: keys, values: values) {
            let disk = DiskStorage(directory: folder[UUID().uuidString]).mapJSONObject(Account.self)
            return try await Lens(disk.singleKey("account"), default: Account()).lens(\.flags).asKeyedStorage()
        }
        // The storage caches a back that holds no deadlines, so a deadline only ends the copy.
        try await checkStorageLaws(keys: keys, values: values, options: .init(skipping: [.expiry])) {
            try await MemoryStorage<String, Int>().combined(with: flags())
        }
        try await checkStorageLaws(keys: keys, values: values) {
            try await flags().combined(with: MemoryStorage<String, Int>())
        }
        withExtendedLifetime(folder) {}
    }

    @Test("Combinators apply to a lens directly")
    func combinators() async throws {
        let fixture = try await Fixture()
        let visits = fixture.account.lens(\.visits)
        let text = visits.mapValues(to: String.self, transformIn: { "\($0)" }, transformOut: { Int($0) ?? 0 })
        try await text.set("12")
        #expect(fixture.stored?.visits == 12)
        #expect(try await visits.map { $0 * 2 }.asReadOnlyStorage().retrieve() == 24)
    }

    @Test("Writes through other lenses are changes of only the keys that they touch, and drop copies in front")
    func changesFromOtherLenses() async throws {
        let account = try await Fixture().account
        let flags = account.lens(\.flags).asKeyedStorage()
        let cached = MemoryStorage<String, Int>().combined(with: flags)
        let changes = flags.changes().makeAsyncIterator()
        try await cached.set(1, forKey: "a")
        try await account.lens(\.visits).set(1)
        try await account.update { $0.flags["b"] = 2 }
        try await account.lens(\.flags).lens(key: "a").remove()
        #expect(try await changes.take(3).map { "\($0.kind) \($0.key ?? "")" } == ["set a", "set b", "removed a"])
        #expect(try await cached.retrieveIfPresent(forKey: "a") == nil)
    }

    @Test("A load does not replace a value that was written meanwhile, heard of or not", arguments: [true, false])
    func lateFill(isHeard: Bool) async throws {
        let (fixture, pause) = (try await Fixture(), Pause())
        let flags = fixture.account.lens(\.flags).asKeyedStorage()
        async let loaded = flags.retrieve(forKey: "a") {
            try await pause.hold()
            return 1
        }
        try await pause.waitUntilReached()
        let newer = Account(flags: ["a": 2])
        if isHeard { try await fixture.account.set(newer) } else { fixture.storage.contents = ["account": newer] }
        pause.release()
        _ = try await loaded
        #expect(fixture.stored == newer)
    }

    @MainActor
    @Test("A handle on a lens has its default in the first frame, edits it, and follows other lenses")
    func handle() async throws {
        let fixture = try await Fixture()
        let handle = ObservedValue(fixture.account.lens(\.name))
        #expect(handle.value == "guest" && !handle.isLoading)
        handle.value = "Ada"
        await handle.flush()
        #expect(fixture.stored == Account(name: "Ada"))
        try await fixture.account.set(Account(name: "Grace"))
        try await eventually { handle.value == "Grace" }
        handle.value = nil
        await handle.flush()
        #expect(handle.value == "guest")
    }

    private func flags() async throws -> Storage<String, Int> {
        try await Fixture().account.lens(\.flags).asKeyedStorage()
    }
}
