import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct LawCheckerTests {
    private typealias Memory = MemoryStorage<String, Int>
    private typealias Options = StorageLawOptions<String, Int>

    private let basicLaws: Set<StorageLaw> = [
        .roundTrips, .removal, .keyIndependence, .batches, .listing, .clearing, .updates,
    ]

    private func violation(
        _ options: Options = Options(), by make: () -> some StorageProtocol<String, Int>
    ) async throws -> StorageLawViolation? {
        do {
            try await checkStorageLaws(keys: ["a", "b", "A"], values: [1, 2, 3], options: options, makeStorage: make)
            return nil
        } catch let violation as StorageLawViolation {
            return violation
        }
    }

    @MainActor @Test("On the main actor, the storages are made there by a plain closure")
    func mainActor() async throws {
        var made = 0
        try await checkStorageLaws(keys: ["a"], values: [1, 2]) {
            MainActor.assertIsolated()
            made += 1
            return Memory()
        }
        #expect(made > 1)
    }

    @Test("Each flaw of a backend breaks the law that covers it", arguments: FlawedBackend.Flaw.allCases)
    func flaws(flaw: FlawedBackend.Flaw) async throws {
        let found = try await violation { Storage(backend: FlawedBackend(flaw: flaw)) }
        #expect(found?.law == flaw.brokenLaw)
    }

    @Test("A violation names the law, the stack and the steps")
    func wording() async throws {
        let found = try await violation { Storage(backend: FlawedBackend(flaw: .ignoresRemovals)).namespaced("app") }

        #expect(
            found?.description == """
                The storage breaks the law that a removed key is missing.
                Step 5 gave 1, but no value was expected.
                Stack:
                  namespaced("app")
                  └─ flawed
                Steps:
                  1. remove(forKey: "a")
                  2. set(1, forKey: "a")
                  3. retrieve(forKey: "a")
                  4. remove(forKey: "a")
                  5. peek(forKey: "a")
                """)
    }

    @Test(
        "A skipped law is left out of the other laws too",
        arguments: [FlawedBackend.Flaw.listsTwice, .clearsNothing, .dropsDeadlines, .dropsTags, .dropsSliding])
    func skipping(flaw: FlawedBackend.Flaw) async throws {
        let options = Options(skipping: [try #require(flaw.brokenLaw)])
        let found = try await violation(options) { Storage(backend: FlawedBackend(flaw: flaw)) }
        #expect(found == nil)
    }

    @Test("A storage with laws of its own is held to exactly what the options say")
    func options() async throws {
        let found = [
            try await violation { Memory().defaulting(to: 0) },
            try await violation(Options(defaultValue: 0)) { Memory() },
            try await violation(Options(backValues: ["a": 7])) { Memory() },
            try await violation(Options(pushedTo: Memory().asReadOnlyStorage())) { Memory() },
            try await violation(Options(lifetime: .seconds(5))) { Memory() },
        ]
        #expect(found.map { $0?.law } == [.roundTrips, .roundTrips, .roundTrips, .pushing, .expiry])
    }

    @Test("A part of a larger value passes when its default may be stored")
    func storedDefault() async throws {
        func make() -> Storage<String, Int> {
            let part = Locked<[String: Int]>([:])
            return Storage<String, Int>(
                retrieve: { key in part.withLock { $0[key] } },
                set: { value, key in part.withLock { $0[key] = value } },
                remove: { key in part.withLock { $0[key] = 0 } }
            ).defaulting(to: 0)
        }
        #expect(try await violation(Options(defaultValue: 0), by: make)?.law == .removal)
        #expect(try await violation(Options(defaultValue: 0, mayStoreDefault: true), by: make) == nil)
    }

    @Test("A run makes a few hundred calls, so that it suits a remote storage")
    func callCount() async throws {
        var made: [ScriptedStorage<String, Int>] = []
        let found = try await violation {
            let storage = ScriptedStorage<String, Int>()
            made.append(storage)
            return storage
        }
        #expect(found == nil)
        #expect((200...500).contains(made.flatMap(\.calls).count))
    }

    @Test("Lost updates are found")
    func lostUpdates() async throws {
        let found = try await violation(Options(skipping: basicLaws)) { UnorderedStorage() }
        #expect(found?.law == .atomicUpdates)
    }

    @Test("A capability that works without being declared is a violation")
    func undeclared() async throws {
        let found = try await violation { Storage(boxing: UnhelpfulLayer(Memory().layer, declaring: [.clearing])) }
        #expect(found?.problem == "did not throw .unsupported, though the capabilities lack listing")
    }

    @Test("An observer that hears nothing is a violation, not a hang")
    func silence() async throws {
        let others = basicLaws.union([.atomicUpdates, .conditionalWrites, .loading, .tags, .deadlines, .expiry])
        let options = Options(skipping: others.union([.slidingExpiry]), stepTimeLimit: .milliseconds(100))
        let found = try await violation(options) { Storage(boxing: UnhelpfulLayer(Memory().layer)) }

        #expect(found?.law == .values)
        #expect(found?.problem == "did not finish within 0.1 seconds")
    }

    @Test(
        "Too few or repeated samples are refused",
        arguments: [([], [1, 2]), ([1], [1]), ([1, 1], [1, 2]), ([1], [1, 1])] as [([Int], [Int])])
    func samples(keys: [Int], values: [Int]) async throws {
        let error = try await storageError {
            try await checkStorageLaws(keys: keys, values: values) { MemoryStorage<Int, Int>() }
        }
        #expect(error?.code == .invalidArgument)
    }
}

/// Makes a new storage for each call, so nothing orders its updates. A read waits until a second one has looked.
private struct UnorderedStorage: StorageWrapper {
    let memory = MemoryStorage<String, Int>()
    let meeting = Pause()

    init() { meeting.release() }

    func asStorage() -> Storage<String, Int> {
        Storage(
            retrieve: { key in
                let value = memory.peek(forKey: key)
                try await meeting.hold()
                try await meeting.waitUntilReached(times: 2)
                return value
            },
            set: { try await memory.set($0, forKey: $1) }, remove: { try await memory.remove(forKey: $0) })
    }
}

/// Tells observers nothing, and may declare less than it can do.
private final class UnhelpfulLayer: PassingLayer {
    typealias Key = String
    typealias Value = Int

    let base: any Layer<String, Int>
    let info: LayerInfo

    init(_ base: any Layer<String, Int>, declaring capabilities: StorageCapabilities? = nil) {
        self.base = base
        info = LayerInfo("unhelpful", over: [base.info], capabilities: capabilities)
    }

    func observe(_ key: String?, _ observer: Observer<String, Int>) -> [Registration] { [] }
}
