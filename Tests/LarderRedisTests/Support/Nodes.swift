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

/// A database that counts its loads.
final class Database: Sendable {
    let rows: Locked<[String: String]>
    let loads = Recorder<String>()

    init(_ rows: [String: String] = [:]) { self.rows = Locked(rows) }

    var storage: ReadOnlyStorage<String, String> {
        ReadOnlyStorage { [rows, loads] key in
            loads.add(key)
            return rows.withLock { $0[key] }
        }
    }
}

/// Each key with itself as its value.
func numbered(_ numbers: Range<Int>, prefix: String = "") -> [String: String] {
    Dictionary(uniqueKeysWithValues: numbers.map { ("\(prefix)\($0)", "\(prefix)\($0)") })
}

extension RedisServer {
    /// Adds the user `app`, who may only do what the release's manual lists, and `more`.
    func addRestrictedUser(password: String, more: [String] = []) async throws {
        let commands = """
            hello select client|tracking ping cluster|slots asking get getrange scan set unlink del rename renamenx \
            multi exec eval time pexpire hset hget hmget hdel hexists hkeys
            """
        let rules = commands.split(separator: " ").map { "+\($0)" }
        try await run(["ACL", "SETUSER", "app", "on", ">\(password)", "~test:*"] + rules + more)
    }

    func url(login: String, scheme: String = "redis") throws -> URL {
        try Self.url("\(scheme)://\(login)@127.0.0.1:\(port)")
    }

    /// The fields of a hash that has no empty value.
    func hash(_ name: String) async throws -> [String: String] {
        let lines = try await run("HGETALL", name)
        return Dictionary((0..<lines.count / 2).map { (lines[2 * $0], lines[2 * $0 + 1]) }) { $1 }
    }

    func setHash(_ name: String, to fields: [String: String]) async throws {
        try await run(["HSET", name] + fields.flatMap { [$0, $1] })
    }
}

/// The hashes in a fixture, by their names without the namespace.
func fixtureHashes(_ path: String) throws -> [String: [String: String]] {
    try JSONDecoder().decode([String: [String: String]].self, from: fixtureData(path))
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
    /// The round trips that have ended.
    let answers = Recorder<Int>()
    private let client: RedisClient
    private let latency: Duration?
    private let scriptPause: Pause?

    /// - Parameters:
    ///   - latency: How long each request is on its way, as to a distant server.
    ///   - scriptPause: Holds each request that starts with a script, such as a claim.
    init(_ url: URL, latency: Duration? = nil, holdingScriptsAt scriptPause: Pause? = nil) throws {
        (self.latency, self.scriptPause) = (latency, scriptPause)
        client = try RedisClient(url: url, options: .patient)
        client.start()
    }

    func send(_ requests: [RedisRequest]) async throws -> [RedisReply] {
        roundTrips.add(requests.count)
        defer { answers.add(requests.count) }
        if let latency { try await Task.sleep(for: latency) }
        if requests.first?.commands.first?.first == Data("EVAL".utf8) { try await scriptPause?.hold() }
        return try await client.send(requests)
    }

    func watch(prefix: Data, listener: RedisListener) {}
}
