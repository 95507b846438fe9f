import Foundation
import Larder
import LarderRedis
import LarderTesting
import TestSupport

extension RedisStorage.ConnectionOptions {
    /// For tests in which nothing is meant to time out, however busy the machine is.
    static let patient = Self(timeout: .seconds(120))
    /// For tests that wait for a timeout. Any of their calls may run into one, so they use `onceAvailable`.
    static let impatient = Self(timeout: .milliseconds(500), heartbeat: .milliseconds(100))
}

/// What one machine of a fleet has: a connection of its own, and memory in front of it.
struct Node {
    let redis: RedisStorage
    let memory = MemoryStorage<String, String>()
    let remote: Storage<String, String>
    let cache: Storage<String, String>

    init(_ redis: RedisStorage) {
        self.redis = redis
        remote = redis.mapString()
        cache = memory.combined(with: remote)
    }

    init(
        _ url: URL, _ namespace: String = "test", watching: Bool = true, loadLease: Duration? = nil,
        atomicBatches: Bool = false, limits: StorageLimits = StorageLimits(),
        connection: RedisStorage.ConnectionOptions = .patient
    ) throws {
        self.init(
            try RedisStorage(
                url: url, namespace: namespace, watching: watching, loadLease: loadLease, atomicBatches: atomicBatches,
                limits: limits, connectionOptions: connection))
    }

    /// Returns once the memory holds `value`, which a message about an earlier write can put off.
    func hold(_ value: String, forKey key: String) async throws {
        try await eventually {
            try await onceAvailable { try await cache.retrieveIfPresent(forKey: key) } == value
                && memory.peek(forKey: key) == value
        }
    }

    /// Returns once this node has heard of all that has happened on a single server.
    func catchUp() async throws {
        for _ in 0..<2 { _ = try await redis.contains("nothing") }
    }
}

func freshNamespace() -> String { UUID().uuidString }

/// Tries `body` until the server is there for it.
@discardableResult
func onceAvailable<Success>(_ body: () async throws -> Success) async throws -> Success {
    var results: [Success] = []
    try await eventually {
        do { results.append(try await body()) } catch StorageError.Code.unavailable {}
        return !results.isEmpty
    }
    return results[0]
}

func checkLaws(_ make: () throws -> RedisStorage) async throws {
    try await checkStorageLaws(
        keys: ["a", "", "}{*?[\\", "caf\u{E9}"], values: [Data(), Data("\r\n".utf8), Data(0...255)],
        options: StorageLawOptions(stepTimeLimit: .seconds(120)), makeStorage: make)
}

/// A transport of a user's own. It counts round trips, and passes on no news.
final class DeafTransport: RedisTransport {
    let roundTrips = Recorder<Int>()
    private let client: RedisClient

    init(_ url: URL) throws {
        client = try RedisClient(url: url, options: .patient)
        client.start()
    }

    func send(_ requests: [RedisRequest]) async throws -> [RedisReply] {
        roundTrips.add(requests.count)
        return try await client.send(requests)
    }

    func watch(prefix: Data, listener: RedisListener) {}
}
