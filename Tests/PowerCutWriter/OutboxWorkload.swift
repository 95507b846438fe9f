import Foundation
import Larder
import LarderTesting
import TestSupport

/// Edits that pile up while the server is away, and are delivered now and then.
///
/// The server's files are cut at the same moment, so a write that left the queue too early is found in neither.
struct OutboxWorkload: Workload {
    private actor Server: StorageProtocol {
        let values: Storage<String, String>
        private var takesWrites = false

        init(_ disk: DiskStorage) { values = disk.mapString() }

        func setTakesWrites(_ takesWrites: Bool) { self.takesWrites = takesWrites }

        func retrieve(forKey key: String) async throws -> String { try await values.retrieve(forKey: key) }

        func set(_ value: String, forKey key: String) async throws {
            guard takesWrites else { throw StorageError(.unavailable) }
            try await values.set(value, forKey: key)
        }

        func remove(forKey key: String) async throws {
            guard takesWrites else { throw StorageError(.unavailable) }
            try await values.remove(forKey: key)
        }
    }

    private static let keys = ["a", "b", "c"]

    private let server: Server
    private let outbox: Outbox<String, String>
    private let notes: Storage<String, String>
    private let failures = Recorder<any Error>()

    init(queue: Storage<String, Data>, server disk: DiskStorage) {
        server = Server(disk)
        outbox = Outbox(
            remote: server, cache: MemoryStorage(), queue: queue, backoff: Backoff(initial: .seconds(3_600))
        ) { [failures] failure in
            failures.add(failure.error)
            return .discard
        }
        notes = outbox.onBackgroundFailure { [failures] error in
            if !(StorageError.Code.unavailable ~= error) { failures.add(error) }
        }
    }

    func write(round: Int, using random: inout SeededGenerator) async throws {
        let key = Self.keys.shuffled(using: &random)[0]
        let value = random.value(round: round)
        try await Step.run(round) {
            switch round % 6 {
            case 1, 4:
                try await notes.update(forKey: key, default: "") { $0 = value }
                return [key: value]
            case 3:
                try await notes.remove(forKey: key)
                return [key: nil]
            default:
                try await notes.set(value, forKey: key)
                return [key: value]
            }
        }
        // Each run ends with an empty queue, since nothing closes an outbox, and two must not share one.
        if round.isMultiple(of: 4) { try await deliver() }
    }

    func recover() async throws -> Contents {
        let shown = try await notes.retrieve(forKeys: Self.keys)
        try await notes.set("new", forKey: "new")
        try await deliver()
        guard
            try await server.values.retrieve(forKeys: Self.keys + ["new"])
                == shown.merging(["new": "new"], uniquingKeysWith: { $1 })
        else {
            throw TestFailure("the server did not get what the outbox showed")
        }
        return shown
    }

    private func deliver() async throws {
        await server.setTakesWrites(true)
        do {
            try await outbox.flush()
        } catch StorageError.Code.unavailable {
            // The flush has joined an attempt that began while the server was away.
            try await outbox.flush()
        }
        await server.setTakesWrites(false)
        if let failure = failures.all.first { throw failure }
    }
}
