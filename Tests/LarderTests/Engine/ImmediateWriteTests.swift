import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

/// A write that skips the worker keeps every promise that other writes make.
@Suite(.throttled)
struct ImmediateWriteTests {
    /// Keeps one value, and notes how each write came.
    private struct Backend: ImmediateBackend {
        let context = BackendContext<String, Int>(name: "immediate")
        let value = Locked<Int?>(1)
        let log = Locked<[String]>([])
        var writesAtOnce: Bool { true }
        var answer: Result<Bool, TestFailure> = .success(true)
        var afterRead: Pause?

        func read(_ key: String, options: ReadOptions) async throws -> Entry<Int>? {
            let entry = value.withLock { $0 }.map { Entry($0) }
            try await afterRead?.hold()
            return entry
        }

        func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) -> Entry<Int>? {
            store(mutation, "on the worker")
            return nil
        }

        func writeAtOnce(_ boxed: AnyMutation) throws -> Bool {
            let mutation: Mutation<String, Int> = boxed.unboxed()
            if case .success(false) = answer { return false }
            store(mutation, context.tier.gates.isFree(AnyKey(mutation.key)) ? "without its gate" : "at once")
            return try answer.get()
        }

        private func store(_ mutation: Mutation<String, Int>, _ how: String) {
            value.withLock { $0 = mutation.entry?.value }
            log.withLock { $0.append(how) }
        }
    }

    @Test(
        "A write lands once and is observed once, whether or not the backend takes it at once",
        arguments: [true, false])
    func observed(isTaken: Bool) async throws {
        let backend = Backend(answer: .success(isTaken))
        let storage = Storage(backend: backend)
        var changes = storage.changes().makeAsyncIterator()
        try await storage.set(2, forKey: "a")
        try await storage.remove(forKey: "a")

        let kinds = await [changes.next()?.kind, changes.next()?.kind]
        #expect(kinds == [.set, .removed])
        #expect(backend.log.withLock { $0 } == Array(repeating: isTaken ? "at once" : "on the worker", count: 2))
    }

    @Test("It does not overtake an update")
    func waitsForGate() async throws {
        let reading = Pause()
        let backend = Backend(afterRead: reading)
        let storage = Storage(backend: backend)
        async let update = storage.update(forKey: "a") { $0 += 1 }
        try await reading.waitUntilReached()
        async let write: Void = storage.set(10, forKey: "a")
        try await eventually { backend.context.tier.gates.waitingCount == 1 }
        reading.release()

        _ = try await (update, write)
        #expect(backend.value.withLock { $0 } == 10)
    }

    @Test("A load that it overlaps does not bring the old value back")
    func supersedesLoads() async throws {
        let (loading, backend) = (Pause(), Backend())
        let storage = Storage(backend: backend)
        try await storage.remove(forKey: "a")
        async let loaded = storage.retrieve(forKey: "a") {
            try await loading.hold()
            return 1
        }
        try await loading.waitUntilReached()
        try await storage.set(2, forKey: "a")
        loading.release()

        _ = try await loaded
        #expect(backend.value.withLock { $0 } == 2)
    }

    @Test("One that fails after landing is counted, frees its gate, and drops the copy in front")
    func failure() async throws {
        let backend = Backend(answer: .failure(TestFailure()))
        let back = Storage(backend: backend)
        let stack = MemoryStorage<String, Int>().combined(with: back)
        #expect(try await stack.retrieve(forKey: "a") == 1)

        await #expect(throws: (any Error).self) { try await back.set(2, forKey: "a") }
        #expect(back.statistics[0].errors == 1 && backend.context.tier.gates.isFree(AnyKey("a")))
        #expect(try await stack.retrieve(forKey: "a") == 2)
    }
}
