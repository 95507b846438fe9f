import Larder
import LarderTesting
import Observation
import TestSupport
import TestTraits
import Testing

@MainActor
@Suite("The observable observed", .throttled)
struct ObservedValueTests {
    private struct Profile: Equatable {
        var name = ""
        var age = 0
    }

    private func loaded<Value>(_ storage: ScriptedStorage<String, Value>) async throws -> ObservedValue<Value> {
        let observed = ObservedValue(storage, forKey: "key")
        try await eventually { !observed.isLoading }
        return observed
    }

    /// Records once when a property that `read` touches is about to change.
    private func track(_ read: () -> Void) -> Recorder<Bool> {
        let changes = Recorder<Bool>()
        withObservationTracking(read) { changes.add(true) }
        return changes
    }

    @Test("A cached value is there in the first frame")
    func firstFrame() async throws {
        let cache = MemoryStorage<String, Int>().combined(with: ScriptedStorage<String, Int>())
        try await cache.set(1, forKey: "key")
        let observed = ObservedValue(cache.singleKey("key"))
        #expect(observed.value == 1 && !observed.isLoading && observed.error == nil)
    }

    @Test("Observation tracks the load, changes from elsewhere and edits, each property by itself")
    func tracking() async throws {
        let storage = ScriptedStorage(["key": 1])
        let reading = storage.pauseNextRead()
        let observed = ObservedValue(storage, forKey: "key")
        #expect(observed.isLoading && observed.value == nil)
        let load = track { _ = observed.isLoading }
        reading.release()
        try await eventually { load.all.count == 1 }
        #expect(observed.value == 1)

        let others = track { _ = (observed.isLoading, observed.error) }
        let outside = track { _ = observed.value }
        try await storage.set(2, forKey: "key")
        try await eventually { outside.all.count == 1 }
        #expect(observed.value == 2)

        let edit = track { _ = observed.value }
        observed.value = 3
        #expect(edit.all.count == 1 && observed.value == 3)
        let save = track { _ = observed.value }
        await observed.flush()
        #expect(save.all.isEmpty && others.all.isEmpty && storage.contents == ["key": 3])
    }

    @Test("An absent key ends its loading on nil, and later shows what is written")
    func absent() async throws {
        let storage = ScriptedStorage<String, Int>()
        let observed = try await loaded(storage)
        #expect(observed.value == nil && observed.error == nil)
        try await storage.set(1, forKey: "key")
        try await eventually { observed.value == 1 }
        observed.value = nil
        await observed.flush()
        #expect(storage.contents.isEmpty)
    }

    @Test("A failed read is an error, keeps any value, and is mended by reloading")
    func failedRead() async throws {
        let storage = ScriptedStorage(["key": 1])
        storage.failNextRead(with: StorageError(.accessDenied))
        let observed = try await loaded(storage)
        #expect((observed.error as? StorageError)?.code == .accessDenied)
        await observed.reload()
        #expect(observed.value == 1 && observed.error == nil)
        storage.failNextRead(with: TestFailure())
        await observed.reload()
        #expect(observed.value == 1 && observed.error != nil && !observed.isLoading)
    }

    @Test("Quick edits are saved in order, even if the first is slow and the observed value is released")
    func order() async throws {
        let storage = ScriptedStorage<String, Int>()
        let pause = storage.pauseNextWrite()
        weak var released: ObservedValue<Int>?
        do {
            let observed = try await loaded(storage)
            for value in 1...3 { observed.value = value }
            released = observed
        }
        try await pause.waitUntilReached()
        #expect(released == nil)
        pause.release()
        try await eventually { storage.context.tier.events.observerCount == 0 }
        #expect(storage.calls.compactMap(\.value) == [1, 2, 3])
        #expect(storage.contents == ["key": 3])
    }

    @Test("An update during a slow load applies to what is stored, and loading never looks like empty")
    func editWhileLoading() async throws {
        let storage = ScriptedStorage(["key": ["a"]])
        let pause = storage.pauseNextRead()
        let observed = ObservedValue(storage, forKey: "key")
        observed.value?.append("lost")
        observed.update(default: []) { $0.append("b") }
        try await pause.waitUntilReached()
        #expect(observed.isLoading && observed.value == nil)
        pause.release()
        await observed.flush()
        #expect(observed.value == ["a", "b"] && storage.contents == ["key": ["a", "b"]])
    }

    @Test("An update never shows twice while its save comes back")
    func appliedOnce() async throws {
        let observed = try await loaded(ScriptedStorage(["key": 0]))
        for _ in 0..<100 { observed.update { $0 += 1 } }
        let changes = track { _ = observed.value }
        await observed.flush()
        #expect(observed.value == 100 && changes.all.isEmpty)
    }

    @Test("Of two pending edits, only the one that failed is rolled back")
    func rollback() async throws {
        let storage = ScriptedStorage(["key": Profile()])
        let observed = try await loaded(storage)
        storage.failNextWrite(with: StorageError(.unavailable))
        let second = storage.pauseNextWrite()
        // A binding writes through a key path such as this.
        let name: ReferenceWritableKeyPath<ObservedValue<Profile>, String> = \.[\.name, default: ""]
        observed[keyPath: name] = "Ada"
        observed[\.age, default: 0] = 36
        #expect(observed.value == Profile(name: "Ada", age: 36))
        let failure = track { _ = observed.error }
        try await second.waitUntilReached()
        #expect(observed.value == Profile(age: 36) && failure.all.count == 1)
        second.release()
        await observed.flush()
        #expect(storage.contents == ["key": Profile(age: 36)])
        #expect((observed.error as? StorageError)?.code == .unavailable)
    }

    @Test("A failed assignment goes back to the one before, and the next edit clears the error")
    func failedAssignment() async throws {
        let storage = ScriptedStorage(["key": 1])
        let observed = try await loaded(storage)
        storage.passNextWrite()
        storage.failNextWrite(with: TestFailure())
        observed[default: 0] = 2
        observed[default: 0] += 1
        await observed.flush()
        #expect(observed.value == 2 && observed.error != nil)
        observed.value = 4
        #expect(observed.error == nil)
    }

    @Test("An observed value on a read-only storage loads, and refuses edits")
    func readOnly() async throws {
        let observed = ObservedValue(ReadOnlyStorage<String, Int> { $0.count }, forKey: "four")
        try await eventually { observed.value == 4 }
        observed.value = 5
        #expect(observed.value == 4 && (observed.error as? StorageError)?.code == .unsupported)
    }

    @Test("Releasing an observed value calls off its load, and leaves nothing registered")
    func releasing() async throws {
        let storage = ScriptedStorage(["key": 1])
        let pause = storage.pauseNextRead()
        do {
            let observed = ObservedValue(storage, forKey: "key")
            try await pause.waitUntilReached()
            #expect(storage.context.tier.events.observerCount == 1 && observed.isLoading)
        }
        try await eventually { storage.context.tier.events.observerCount == 0 }
    }

    @Test("A value built from the fallback never replaces one that was not seen", arguments: [true, false])
    func fallbackOverUnseen(readFails: Bool) async throws {
        let storage = ScriptedStorage(["key": ["a"]])
        if readFails { storage.failNextRead(with: TestFailure()) }
        let pause = storage.pauseNextRead()
        let observed = readFails ? try await loaded(storage) : ObservedValue(storage, forKey: "key")
        observed[default: []].append("b")
        observed[default: []].append("c")
        pause.release()
        await observed.flush()
        #expect(storage.contents == ["key": ["a"]])
        #expect((observed.error as? StorageError)?.code == .conflict)
    }

    @Test("A value built from the fallback fills an absent key, and shows at once")
    func fallbackOverMiss() async throws {
        let storage = ScriptedStorage<String, [String]>()
        let observed = try await loaded(storage)
        observed[default: []].append("b")
        observed[default: []].append("c")
        await observed.flush()
        #expect(storage.contents == ["key": ["b", "c"]] && observed.error == nil)
    }

    @Test("Removing works while the value loads, and after a failed read", arguments: [true, false])
    func removeUnseen(readFails: Bool) async throws {
        let storage = ScriptedStorage(["key": "token"])
        if readFails { storage.failNextRead(with: TestFailure()) }
        let observed = readFails ? try await loaded(storage) : ObservedValue(storage, forKey: "key")
        observed.remove()
        await observed.flush()
        #expect(storage.contents.isEmpty && observed.value == nil && observed.error == nil)
    }

    @Test("A value that expires while it is being saved stops showing")
    func expiredOnArrival() async throws {
        let (storage, clock) = (ScriptedStorage<String, Int>(), TestStorageClock())
        let observed = ObservedValue(storage.expiring(after: .seconds(10)).withClock(clock), forKey: "key")
        try await eventually { !observed.isLoading }
        let pause = storage.pauseNextWrite(.afterEffect)
        observed.value = 1
        try await pause.waitUntilReached()
        clock.advance(by: .seconds(11))
        pause.release()
        await observed.flush()
        try await eventually { observed.value == nil }
    }

    @Test("If what a removal uncovers cannot be read, that is an error until it has been read again")
    func failedReadAfterRemoval() async throws {
        let (back, pause) = (ScriptedStorage(["key": 1]), Pause())
        let observed = ObservedValue(ScriptedStorage(["key": 2]).backed(by: back), forKey: "key")
        try await eventually { observed.value == 2 }
        back.failNextRead(with: TestFailure())
        back.replyToNextRead(with: 1, after: pause)
        observed.remove()
        await observed.flush()
        #expect(observed.value == nil && observed.error != nil)
        pause.release()
        try await eventually { observed.value == 1 && observed.error == nil }
    }

    @Test("A loader that throws a cancellation of its own ends the loading with that error")
    func cancelledLoader() async throws {
        let storage = ScriptedStorage(["key": 1])
        storage.failNextRead(with: CancellationError())
        #expect(try await loaded(storage).error is CancellationError)
    }
}
