import Foundation
import Larder
import LarderRedis
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Nodes that want the same key", .enabled(if: Programs.allow("redis-server")), .throttled)
struct ContentionTests {
    let server: RedisServer
    let namespace = freshNamespace()

    init() async throws { server = try await .shared() }

    @Test("The lease covers an entry that the nodes cannot decode")
    func undecodable() async throws {
        try await Node(server.url, namespace).remote.set("an older model", forKey: "k")
        let pause = Pause()
        let origin = ReadOnlyStorage<String, Int> { _ in
            try await pause.hold()
            return 7
        }
        let nodes = try (0..<5).map { _ in
            let redis = try Node(server.url, namespace, loadLease: .seconds(600)).redis
            return MemoryStorage<String, Int>()
                .combined(with: redis.mapJSONObject(Int.self).treatingUndecodableAsMissing()).backed(by: origin)
        }
        async let values = concurrently(5) { try await nodes[$0].retrieve(forKey: "k") }
        // A token for each node, and two fields for the lease.
        try await eventually { try await server.run("HLEN", "\(namespace):claims{:k}") == ["7"] }
        pause.release()
        #expect(try await values == [7, 7, 7, 7, 7])
        #expect(pause.arrivals == 1)
    }

    @Test("A node waits for no lease on a value that came between its miss and its claim", arguments: [false, true])
    func valueBeforeClaim(isBacked: Bool) async throws {
        let (claiming, refreshing, lease) = (Pause(), Pause(), Duration.seconds(86_400))
        let connection = try DeafTransport(server.url, holdingScriptsAt: claiming)
        let late = Node(try RedisStorage(transport: connection, namespace: namespace, loadLease: lease))
        let origin = ReadOnlyStorage<String, String> { _ in
            try await refreshing.hold()
            return "loaded"
        }
        async let value =
            isBacked
            ? late.cache.backed(by: origin).retrieve(forKey: "k")
            : late.cache.retrieve(forKey: "k") { try await origin.retrieve(forKey: "k") }
        try await claiming.waitUntilReached()

        let holder = try Node(server.url, namespace, loadLease: lease).cache.backed(by: origin)
        try await holder.set("first", forKey: "k")
        let refresh = Task { try await holder.refresh(forKey: "k") }
        defer { refresh.cancel() }
        try await refreshing.waitUntilReached()
        claiming.release()
        #expect(try await value == "first")
        #expect(refreshing.arrivals == 1)
    }

    @Test("A load that is cancelled has given its lease back when its caller returns")
    func cancelledLoad() async throws {
        let (connection, pause) = (try DeafTransport(server.url, latency: .milliseconds(20)), Pause())
        let node = Node(try RedisStorage(transport: connection, namespace: namespace, loadLease: .seconds(600)))
        let read = Task {
            try await node.cache.retrieve(forKey: "k") {
                try await pause.hold()
                return "never"
            }
        }
        try await pause.waitUntilReached()
        let (before, start) = (connection.answers.all.count, ContinuousClock.now)
        read.cancel()
        await #expect(throws: CancellationError.self) { try await read.value }
        // A caller only stays a second for that.
        #expect(connection.answers.all.count == before + 1 || start.duration(to: .now) >= .seconds(1))
        try await node.cache.waitForBackgroundWork()
        #expect(try await server.run("KEYS", "\(namespace):*") == [])
    }

    @Test("A distant node's updates get through while a near one never stops")
    func fairness() async throws {
        let near = try Node(server.url, namespace).redis.mapJSONObject(Int.self)
        let connection = try DeafTransport(server.url, latency: .milliseconds(20))
        let far = try RedisStorage(transport: connection, namespace: namespace).mapJSONObject(Int.self)
        let isOver = Locked(false)
        async let counts = concurrently(2) { _ in
            var count = 0
            while !isOver.withLock({ $0 }) {
                try await near.update(forKey: "n", default: 0) { $0 += 1 }
                count += 1
            }
            return count
        }
        for _ in 0..<3 { try await far.update(forKey: "n", default: 0) { $0 += 1 } }
        isOver.withLock { $0 = true }
        let total = try await counts.reduce(3, +)
        #expect(try await near.retrieve(forKey: "n") == total)
    }

    @Test("A sliding hit in memory waits for nothing and drops no copy, and its renewal sends no value")
    func slidingHit() async throws {
        let (server, clock) = (try await RedisServer(), TestStorageClock())
        let (reader, other) = (try Node(server.url), try Node(server.url))
        let stacks = [reader, other].map { $0.cache.expiring(after: .seconds(1_800), sliding: true).withClock(clock) }
        let value = String(repeating: "x", count: 100_000)
        try await stacks[0].set(value, forKey: "k")
        try await other.hold(value, forKey: "k")
        try await server.run("CONFIG", "RESETSTAT")

        clock.advance(by: .seconds(600))
        server.pause()
        #expect(try await stacks[0].retrieve(forKey: "k").count == value.count)
        server.resume()
        for node in [reader, other] { try await node.catchUp() }
        #expect(other.memory.peek(forKey: "k") != nil)

        // Half of the lifetime on the server is over.
        clock.advance(by: .seconds(300))
        try await eventually { other.memory.peek(forKey: "k") == nil }
        #expect(try await server.count("total_net_input_bytes:") < value.count)
        clock.advance(by: .seconds(1_400))
        #expect(try await stacks[1].contains("k"))
    }
}
