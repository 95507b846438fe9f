import Foundation

/// A real cluster of three primaries, each with a replica. It ends with this object.
package final class RedisCluster: Sendable {
    private static let sharedClusters = SharedFixture<RedisServer.Flavor, RedisCluster>()
    private static let slots = [0...5_460, 5_461...10_922, 10_923...16_383]

    /// The nodes that start out as primaries, in the order of their slots.
    package let primaries: [RedisServer]
    /// The nodes that start out as their replicas, in the same order.
    package let replicas: [RedisServer]

    package var url: URL { primaries[0].url }

    /// - Parameters:
    ///   - flavor: Which server to run.
    ///   - nodeTimeout: The milliseconds of silence after which a node counts as failed.
    package init(_ flavor: RedisServer.Flavor = .redis, nodeTimeout: Int = 60_000) async throws {
        let busPorts = try (0..<6).map { _ in "\(try Loopback.freePort())" }
        let nodes = try await concurrently(6) { index in
            let node = try await RedisServer(
                flavor,
                settings: [
                    "cluster-enabled": "yes", "cluster-port": busPorts[index], "cluster-node-timeout": "\(nodeTimeout)",
                    "cluster-replica-validity-factor": "0", "cluster-allow-replica-migration": "no",
                    "repl-diskless-sync-delay": "0",
                ])
            try await node.run("CLUSTER", "SET-CONFIG-EPOCH", "\(index + 1)")
            return node
        }
        (primaries, replicas) = (Array(nodes[..<3]), Array(nodes[3...]))

        for (primary, slots) in zip(primaries, Self.slots) {
            try await primary.run("CLUSTER", "ADDSLOTSRANGE", "\(slots.lowerBound)", "\(slots.upperBound)")
        }
        // Introducing every pair is quicker than waiting for gossip.
        for index in nodes.indices {
            for other in 0..<index {
                try await nodes[index].run("CLUSTER", "MEET", "127.0.0.1", "\(nodes[other].port)", busPorts[other])
            }
        }
        for node in nodes { try await Self.wait(for: node, toSay: "cluster_state:ok", in: "CLUSTER", "INFO") }
        for (primary, replica) in zip(primaries, replicas) {
            try await replica.run(["CLUSTER", "REPLICATE"] + primary.run("CLUSTER", "MYID"))
        }
        for replica in replicas {
            try await Self.wait(for: replica, toSay: "master_link_status:up", in: "INFO", "replication")
        }
    }

    /// A cluster for all tests that are running and leave it as it is, apart from a namespace of their own.
    package static func shared(_ flavor: RedisServer.Flavor = .redis) async throws -> RedisCluster {
        try await sharedClusters.fixture(for: flavor) { try await RedisCluster(flavor) }
    }

    package static func wait(for node: RedisServer, toSay line: String, in command: String...) async throws {
        try await eventually {
            // A failover closes the connections of all clients, and so may cut a look short.
            if (try? await node.run(command))?.contains(line) == true { return true }
            // Each look starts a process.
            try await Task.sleep(for: .milliseconds(100))
            return false
        }
    }

    /// The place in `primaries` of the node that has the slot at first.
    package static func firstOwner(ofSlot slot: Int) -> Int { slots.firstIndex { $0.contains(slot) } ?? 0 }

    /// Moves a slot with its keys, and calls `midway` when they have moved and the slot has not.
    package func move(
        slot: Int, from source: RedisServer, to target: RedisServer, midway: () async throws -> Void = {}
    ) async throws {
        let (sourceID, targetID) = try await (source.run("CLUSTER", "MYID"), target.run("CLUSTER", "MYID"))
        let setSlot = ["CLUSTER", "SETSLOT", "\(slot)"]
        try await target.run(setSlot + ["IMPORTING"] + sourceID)
        try await source.run(setSlot + ["MIGRATING"] + targetID)
        while case let keys = try await source.run("CLUSTER", "GETKEYSINSLOT", "\(slot)", "100"), !keys.isEmpty {
            try await source.run(["MIGRATE", "127.0.0.1", "\(target.port)", "", "0", "60000", "KEYS"] + keys)
        }
        try await midway()
        for node in [target, source] { try await node.run(setSlot + ["NODE"] + targetID) }
    }
}
