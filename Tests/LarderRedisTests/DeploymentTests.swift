import Foundation
import Larder
import LarderRedis
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Ways to reach Redis", .enabled(if: Programs.allow("redis-server")), .throttled)
struct DeploymentTests {
    /// Checks that each node hears of the other's write.
    private func checkCoherence(_ a: Node, _ b: Node) async throws {
        for (round, (writer, reader)) in [(a, b), (b, a), (a, b)].enumerated() {
            try await onceAvailable { try await writer.cache.set("\(round)", forKey: "k") }
            try await reader.hold("\(round)", forKey: "k")
        }
    }

    @Test("Under load, nodes follow Sentinel to a new primary", arguments: [false, true])
    func sentinel(isPlanned: Bool) async throws {
        let primary = try await RedisServer(settings: ["repl-diskless-sync-delay": "0"])
        let replica = try await RedisServer(settings: ["replicaof": "127.0.0.1 \(primary.port)"])
        try await RedisCluster.wait(for: replica, toSay: "master_link_status:up", in: "INFO", "replication")
        let sentinel = try await RedisServer(settings: [
            "sentinel": "monitor shop 127.0.0.1 \(primary.port) 1", "sentinel": "failover-timeout shop 3000",
            "sentinel": "down-after-milliseconds shop \(isPlanned ? 60_000 : 1_000)",
        ])
        let stopped = try await RedisServer()
        try await stopped.kill()
        var options = RedisStorage.ConnectionOptions.impatient
        options.sentinels = [stopped.url, sentinel.url]

        try await Traffic.run(against: RedisServer.url("redis://shop"), options, mayLoseWrites: true) { _ in
            if isPlanned {
                // It refuses until it has heard from the replica.
                try await eventually { (try? await sentinel.run("SENTINEL", "FAILOVER", "shop")) != nil }
                try await RedisCluster.wait(for: primary, toSay: "tracking_clients:0", in: "INFO", "clients")
            } else {
                try await eventually { try await !sentinel.run("SENTINEL", "REPLICAS", "shop").isEmpty }
                try await primary.kill()
            }
            try await RedisCluster.wait(for: replica, toSay: "tracking_clients:2", in: "INFO", "clients")
        }
        #expect(try await replica.run("ROLE").first == "master")

        let lost = try Node(RedisServer.url("redis://unknown"), connection: options).redis
        try await eventually { try await storageError(lost.ping)?.message.contains("no such primary") == true }
        withExtendedLifetime((primary, sentinel)) {}
    }

    @Test("A Unix socket takes a login and a database")
    func unixSocket() async throws {
        // A socket's path must be short, which that of the usual temporary folder is not on every system.
        let folder = try TemporaryFolder(in: URL(filePath: "/tmp"))
        let server = try await RedisServer(settings: ["unixsocket": folder["socket"].path])
        try await server.addRestrictedUser(password: "secret")
        let a = try Node(RedisServer.url("unix://app:secret@\(folder["socket"].path)?db=2"))
        try await checkCoherence(a, Node(server.url.appending(path: "2")))
        #expect(try await server.run("CLIENT", "LIST").contains { $0.contains("/socket") && $0.contains("user=app") })

        let absent = try Node(RedisServer.url("unix://\(folder["absent"].path)")).redis
        #expect(try await storageError(absent.ping)?.message.contains(folder["absent"].path) == true)
        for url in ["unix://relative", "unix:///a?x=1", "unix:///" + String(repeating: "a", count: 200)] {
            #expect(try await storageError { try Node(RedisServer.url(url)) }?.code == .invalidArgument)
        }
    }

    @Test("Valkey's URLs connect, and a password in the user's place is explained without being shown")
    func urls() async throws {
        let server = try await RedisServer()
        try await Node(RedisServer.url("valkey://127.0.0.1:\(server.port)")).redis.ping()
        try await server.run("CONFIG", "SET", "requirepass", "sesame")
        try await Node(server.url(login: ":sesame", scheme: "valkey")).redis.ping()
        let refusal = try await "\(#require(storageError(Node(server.url(login: "sesame")).redis.ping)))"
        #expect(refusal.contains("redis://:password@host") && !refusal.contains("sesame"))
    }

    @Test("Each connection asks for the password anew, and a closure that fails is named")
    func rotatedPassword() async throws {
        let (server, password) = (try await RedisServer(), Locked<String?>("first"))
        try await server.addRestrictedUser(password: "first")
        var options = RedisStorage.ConnectionOptions.patient
        options.credentials = {
            guard let password = password.withLock({ $0 }) else { throw TestFailure("the vault is sealed") }
            return RedisCredentials(user: "app", password: password)
        }
        let node = try Node(server.url, connection: options)
        try await node.cache.set("1", forKey: "a")

        password.withLock { $0 = nil }
        try await server.run("ACL", "SETUSER", "app", "resetpass", ">second")
        try await server.run("CLIENT", "KILL", "USER", "app")
        try await eventually { try await storageError(node.redis.ping)?.message.contains("vault is sealed") == true }
        password.withLock { $0 = "second" }
        try await eventually { try await storageError(node.redis.ping) == nil }
        try await checkCoherence(node, Node(server.url))
    }

    @Test("A token is renewed before it expires, over the same connection")
    func expiringToken() async throws {
        let (server, tokens) = (try await RedisServer(), Locked(["second", "first"]))
        for user in ["first", "second"] { try await server.run("ACL", "SETUSER", user, "on", ">token", "~*", "+@all") }
        var options = RedisStorage.ConnectionOptions.patient
        options.credentials = {
            let user = tokens.withLock { $0.popLast() } ?? "nobody"
            return RedisCredentials(user: user, password: "token", expiresAt: user == "first" ? Date() + 1 : nil)
        }
        let node = try Node(server.url, connection: options)
        try await node.cache.set("1", forKey: "a")
        try await eventually { try await server.run("CLIENT", "LIST").contains { $0.contains("user=second") } }
        // A new connection would have emptied the memory.
        #expect(node.memory.peek(forKey: "a") == "1")
        try await checkCoherence(node, Node(server.url))

        var shown = ""
        dump(RedisCredentials(password: "hunter2"), to: &shown)
        #expect(!shown.contains("hunter2"))
    }

    @Test("A renewal that fails is reported")
    func failedRenewal() async throws {
        let (server, users) = (try await RedisServer(), Locked(["default"]))
        var options = RedisStorage.ConnectionOptions.patient
        options.credentials = {
            RedisCredentials(user: users.withLock { $0.popLast() } ?? "nobody", password: "x", expiresAt: Date())
        }
        let reports = Recorder<any Error>()
        let storage = try Node(server.url, connection: options).remote.onBackgroundFailure(reports.add)
        try await eventually { reports.all.contains { "\($0)".contains("WRONGPASS") } }
        #expect(try await storage.contains("a") == false)
    }

    @Test("A user who may not track is told the remedy, and with that hears of every kind of write")
    func publishing() async throws {
        let server = try await RedisServer()
        try await server.addRestrictedUser(
            password: "secret", more: ["-client|tracking", "+subscribe", "+publish", "&test:changes"])
        let url = try server.url(login: "app:secret")
        let refusal = try await storageError(Node(url).redis.ping)
        #expect(refusal?.code == .accessDenied && refusal?.message.contains(".publishAndSubscribe") == true)

        let (a, b) = (try Node(url, connection: .publishing), try Node(url, connection: .publishing))
        for write in CoherenceTests.Write.allCases {
            try await a.cache.set("old", forKey: "k", tags: ["tag"])
            try await b.hold("old", forKey: "k")
            let expected = try await write.run(on: a.cache)
            for node in [a, b] { try await node.catchUp() }
            #expect(a.memory.peek(forKey: "k") == expected)
            #expect(try await b.cache.retrieveIfPresent(forKey: "k") == expected)
        }

        // A message of a later version may be about any entry.
        try await b.cache.set("1", forKey: "k")
        try await server.run("PUBLISH", "test:changes", "2 unknown")
        try await eventually { b.memory.peek(forKey: "k") == nil }
    }

    @Test("Publishing works on a cluster", arguments: RedisServer.Flavor.allowed)
    func publishingOnCluster(flavor: RedisServer.Flavor) async throws {
        let (cluster, namespace) = (try await RedisCluster.shared(flavor), freshNamespace())
        let nodes = try (0..<2).map { _ in try Node(cluster.url, namespace, connection: .publishing) }
        try await checkCoherence(nodes[0], nodes[1])
        try await nodes[0].cache.removeAll()
        try await eventually { nodes[1].memory.peek(forKey: "k") == nil }
        withExtendedLifetime(cluster) {}
    }
}

extension RedisStorage.ConnectionOptions {
    fileprivate static var publishing: Self {
        var options = patient
        options.invalidation = .publishAndSubscribe
        return options
    }
}
