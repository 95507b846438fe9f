import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

/// Each check of the simulator must be able to fail, so each is given a stack that breaks its promise.
@Suite(.throttled)
struct SimulatorTests {
    typealias World = SimulationWorld<String, Int>
    typealias Options = SimulationOptions<String, Int>

    @Test("Memory in front of a remote keeps every promise")
    func soundStack() async throws {
        try await simulateStorage(keys: ["a", "b"], values: [1, 2, 3], seeds: 0..<50) { world in
            MemoryStorage<String, Int>(countLimit: 1).combined(with: world.remote())
        }
    }

    @Test("A zip's tuples are compared as the caller says")
    func tuples() async throws {
        let options = SimulationOptions<String, (Int, String)>(hazards: .stalls)
        try await simulateStorage(
            keys: ["a"], values: [(1, "x"), (2, "y")], seeds: 0..<20, options: options, isEqual: ==
        ) { world in
            zip(world.remote(keys: String.self, values: Int.self), world.remote(keys: String.self, values: String.self))
        }
    }

    @Test("A cache that keeps a slow read over a newer write is caught, in a history of a few calls")
    func staleFill() async throws {
        let failure = try await Self.failure(of: Self.carelessCache)
        #expect(failure.problem.hasPrefix("No order of the calls on"))
        let calls = failure.description.split(separator: "\n").filter { $0.contains("caller") && $0.contains("forKey") }
        #expect((1...4).contains(calls.count), "\(failure)")
    }

    @Test("An update that two processes make on a remote without conditional writes is lost")
    func lostUpdate() async throws {
        let options = Options(waiving: [.freshReads, .loading], hazards: [], processes: 2)
        let failure = try await Self.failure(options) { $0.remote(capabilities: .watching) }
        #expect(failure.problem.hasPrefix("No order of the calls on"))
        #expect(failure.description.contains("its closure gets"))
        try await simulateStorage(keys: ["a"], values: [1, 2], seeds: 0...failure.seed, options: options) {
            $0.remote(capabilities: [.watching, .sharedUpdates])
        }
    }

    @Test("A call that waits for itself is a failure that names it")
    func stuckCall() async throws {
        let failure = try await Self.failure { _ in
            let this = Locked<Storage<String, Int>?>(nil)
            let stack = Storage<String, Int>(
                retrieve: { _ in nil }, set: { try await this.withLock { $0 }?.remove(forKey: $1) }, remove: { _ in })
            this.withLock { $0 = stack }
            return stack
        }
        #expect(failure.problem.hasPrefix("These never return: "))
        #expect(failure.problem.contains("forKey"))
    }

    @Test("Work that spins for ever is a failure, and not a hang")
    func spinningCall() async throws {
        let failure = try await Self.failure { _ in
            while true { await Task.yield() }
        }
        #expect(failure.problem == "These never return: the closure that makes the stack.")
    }

    @Test("An observer that cannot hear of another process's write ends on an outdated value")
    func outdatedObserver() async throws {
        let options = Options(waiving: [.freshReads, .loading], processes: 2)
        let failure = try await Self.failure(options) { $0.remote(capabilities: .sharedUpdates) }
        #expect(failure.problem.hasSuffix("which is outdated."))
    }

    @Test("An outbox that retries a write which is always refused never goes quiet")
    func restlessStack() async throws {
        let failure = try await Self.failure(Options(hazards: [], settlingTime: .seconds(3))) { world in
            let refusing = Storage<String, Int>(
                retrieve: { _ in nil }, set: { _, _ in throw StorageError(.accessDenied) }, remove: { _ in })
            let queue = world.remote(keys: String.self, values: Data.self)
            return Outbox(remote: refusing, cache: MemoryStorage(), queue: queue) { _ in .retry }.asStorage()
        }
        #expect(failure.problem.hasPrefix("The stack keeps calling its storages"))
    }

    @Test("A value that nobody wrote is caught")
    func inventedValue() async throws {
        let failure = try await Self.failure { $0.remote().mapValues(transformIn: { -$0 }, transformOut: { $0 }) }
        #expect(failure.problem.contains("that nobody"))
    }

    @Test("An error that is no outage is caught")
    func unexplainedError() async throws {
        let failure = try await Self.failure { world in
            world.remote().mapValues(transformIn: { $0 }, transformOut: { _ in throw TestFailure("no room") })
        }
        #expect(failure.problem.contains("nothing in the world explains"))
    }

    @Test("A stack can fail the run for a promise of its own")
    func ownPromise() async throws {
        let failure = try await Self.failure { world in
            world.remote().tagging { _, _ in
                world.fail("A value was tagged.")
                return []
            }
        }
        #expect(failure.problem == "A value was tagged.")
    }

    @Test("What only memory held is lost in a restart")
    func restart() async throws {
        let failure = try await Self.failure(Options(hazards: .restarts)) { _ in MemoryStorage().asStorage() }
        #expect(failure.description.contains("is killed, and starts again"))
    }

    @Test(
        "A stack that lacks a promise fails, and passes once that is waived",
        arguments: [SimulatedPromises.retention, .singleWrites, .deadlines])
    func waivers(promise: SimulatedPromises) async throws {
        @Sendable func stack(in world: World) -> Storage<String, Int> {
            switch promise {
            case .retention: MemoryStorage(countLimit: 1).asStorage()
            case .singleWrites: world.remote().retrying()
            default: MemoryStorage().combined(with: world.remote(capabilities: []))
            }
        }
        let seed = try await Self.failure(of: stack).seed
        try await simulateStorage(
            keys: ["a", "b"], values: Array(1...20), seeds: [seed], options: Options(waiving: promise),
            makeStorage: stack)
    }

    @Test("A failure's seed gives the same text again, in another process too")
    func replay() async throws {
        let failure = try await Self.failure(of: Self.carelessCache)
        let again = try await Self.failure(seeds: failure.seed..<failure.seed + 1, of: Self.carelessCache)
        #expect(again.description == failure.description)

        let child = await #expect(processExitsWith: .success, observing: [\.standardOutputContent]) {
            print(try await Self.failure(of: Self.carelessCache))
        }
        let output = String(decoding: child?.standardOutputContent ?? [], as: UTF8.self)
        #expect(output.contains(failure.description))
    }

    @Test("Samples that cannot tell anything are refused, and what the closure throws arrives")
    func badArguments() async {
        for (keys, values) in [([], [1, 2]), (["a", "a"], [1, 2]), (["a"], [1, 1])] {
            let error = await #expect(throws: StorageError.self) {
                try await simulateStorage(keys: keys, values: values, seeds: [0]) { $0.remote() }
            }
            #expect(error?.code == .invalidArgument)
        }
        await #expect(throws: TestFailure.self) {
            try await Self.failure { _ in throw TestFailure("no stack") }
        }
    }

    /// Cache-aside as it is often written by hand.
    @Sendable private static func carelessCache(in world: World) -> Storage<String, Int> {
        let (cache, database) = (MemoryStorage<String, Int>(), world.remote())
        return Storage(
            retrieve: { key in
                if let copy = cache.peek(forKey: key) { return copy }
                let value = try await database.retrieve(forKey: key)
                try await cache.set(value, forKey: key)
                return value
            },
            set: { value, key in
                try await database.set(value, forKey: key)
                try await cache.remove(forKey: key)
            },
            remove: { key in
                try await database.remove(forKey: key)
                try await cache.remove(forKey: key)
            })
    }

    @discardableResult
    private static func failure(
        _ options: Options = Options(), seeds: Range<Int> = 0..<2_000,
        of makeStorage: @escaping @Sendable (World) async throws -> Storage<String, Int>
    ) async throws -> SimulationFailure {
        do {
            try await simulateStorage(
                keys: ["a", "b"], values: Array(1...20), seeds: seeds, options: options, makeStorage: makeStorage)
        } catch let failure as SimulationFailure {
            return failure
        }
        throw StorageError(.notFound, message: "no seed made the stack fail.")
    }
}
