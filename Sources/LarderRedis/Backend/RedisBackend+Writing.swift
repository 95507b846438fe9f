import Foundation
import Larder

// The server keeps a node from hearing of its own writes only if a plain command made them, and not a script. So a
// script only decides, and a plain command in the same transaction touches the entry last.
extension RedisBackend {
    /// What must hold for a conditional write.
    enum Guard {
        /// The load with this token still has its claim.
        case claim(String)
        /// The entry has this head, where an empty one stands for no entry.
        case head(Data)
    }

    /// Returns 1 if the guard holds, and otherwise 0 for a claim and the actual head for a head.
    private static let checkScript =
        EntryFormat.headFunction + """
            if ARGV[1] == 'claim' then
              if redis.call('HEXISTS', KEYS[2], ARGV[2]) == 0 then return 0 end
            else
              local actual = head(KEYS[1])
              if actual ~= ARGV[2] then return actual end
            end
            if #ARGV == 2 then redis.call('DEL', KEYS[3]) else redis.call('SET', KEYS[3], unpack(ARGV, 3)) end
            redis.call('DEL', KEYS[2])
            return 1
            """

    /// Deadlines further off than this, about a century, are kept in the metadata alone.
    private static let longestNativeLifetime: TimeInterval = 3e9

    func write(_ mutation: Mutation<String, Data>, if condition: WriteCondition) async throws -> Entry<Data>? {
        try await attempt(mutation.entry == nil ? "removing" : "writing", key: mutation.key) {
            if let token = condition.token { return try await fill(mutation, token: token) }
            if condition.isUnconditional { return try await apply([mutation]) }
            var expected = condition.expected.map(EntryFormat.head) ?? Data()
            while true {
                let verdict = try await verdict(in: sendWrites([request(for: mutation, if: .head(expected))])[0])
                guard let actual = verdict.data else { return }
                // A head can differ and still meet the condition: its deadline may have slid, or passed.
                guard condition.isMet(by: try liveMetadata(inHead: actual)) else { throw conflict(mutation.key) }
                expected = actual
            }
        }
        return nil
    }

    func write(batch mutations: [Mutation<String, Data>]) async throws {
        try await attempt("writing a batch") { try await apply(mutations) }
    }

    func conflict(_ key: String) -> StorageError { StorageError(.conflict, layer: context.name, key: key) }

    /// A transaction that writes only if the guard holds. If the script fails, the entry is not touched.
    func request(for mutation: Mutation<String, Data>, if guard: Guard) throws -> RedisRequest {
        let names = try names(for: mutation.key)
        var check = command("EVAL", Self.checkScript, "3", then: names.entry, names.claims, names.staging)
        switch `guard` {
        case .claim(let token): check += command("claim", token)
        case .head(let head): check += command("head", then: head)
        }
        guard let entry = mutation.entry else {
            // The entry can only be moved away once the script has made room for it.
            let commands = [
                command("SET", then: names.staging, Data()), check,
                command("RENAMENX", then: names.entry, names.staging), command("UNLINK", then: names.staging),
            ]
            return RedisRequest(commands, key: names.entry)
        }
        check += try setArguments(for: entry, key: mutation.key)
        return RedisRequest([check, command("RENAME", then: names.staging, names.entry)], key: names.entry)
    }

    /// What the script of a conditional write returned. Renaming what is not there is an error, and an expected one.
    func verdict(in reply: RedisReply) throws -> RedisReply {
        let results = try reply.expecting(\.elements)
        guard results.count >= 2 else { throw RedisFailure.unexpectedReply }
        return try results[results.count == 2 ? 0 : 1].accepted()
    }

    /// Sends requests that must not run twice, and says so if it cannot tell whether they ran.
    func sendWrites(_ requests: [RedisRequest]) async throws -> [RedisReply] {
        do {
            return try await transport.replies(to: requests)
        } catch let failure as RedisFailure
            where !failure.mayHaveRun && (requests.count == 1 || failure.code != .unavailable)
        {
            throw failure
        } catch  where !(error is CancellationError) {
            throw UnknownOutcome(cause: error)
        }
    }

    private func apply(_ mutations: [Mutation<String, Data>]) async throws {
        var requests = try mutations.map(request(for:))
        if options.atomicBatches { requests = [RedisRequest(requests.flatMap(\.commands), key: requests.first?.key)] }
        do {
            for reply in try await sendWrites(requests) {
                for result in try reply.expecting(\.elements) { try result.accepted() }
            }
        } catch let failure as RedisFailure
            where failure.code == .outOfSpace && mutations.allSatisfy({ $0.entry == nil })
        {
            try await removeOnFullServer(mutations.map(\.key))
        }
    }

    /// A server that is out of memory refuses every transaction, even one that would free some.
    func removeOnFullServer(_ keys: [String]) async throws {
        let requests = try keys.map(names(for:)).map {
            RedisRequest([command("UNLINK", then: $0.entry, $0.claims)], key: $0.entry)
        }
        for reply in try await sendWrites(requests) { try reply.accepted() }
    }

    /// Every write ends the claims on its key, so that no load that began before it can fill.
    private func request(for mutation: Mutation<String, Data>) throws -> RedisRequest {
        let names = try names(for: mutation.key)
        guard let entry = mutation.entry else {
            // Nodes that are loading an absent key must hear of its removal too, and the server only reports changes.
            let commands = [
                command("SET", then: names.entry, Data()), command("UNLINK", then: names.entry, names.claims),
            ]
            return RedisRequest(commands, key: names.entry)
        }
        let set = try command("SET", then: names.entry) + setArguments(for: entry, key: mutation.key)
        return RedisRequest([set, command("UNLINK", then: names.claims)], key: names.entry)
    }

    /// What follows the key in a `SET`. The lifetime is relative, so the server's clock need not agree with the stack's.
    private func setArguments(for entry: Entry<Data>, key: String) throws -> [Data] {
        let head = EntryFormat.head(for: entry.metadata)
        var limits = options.limits
        // By default a server takes strings of the standard size, and hangs up on a longer one.
        if limits.valueSize == StorageLimits().valueSize { limits.valueSize -= head.count }
        try limits.checkValue(ofSize: entry.value.count, forKey: key, layer: context.name)
        guard let lifetime = entry.metadata.expiresAt?.timeIntervalSince(context.now),
            lifetime < Self.longestNativeLifetime
        else { return [head + entry.value] }
        return [head + entry.value] + command("PX", "\(Int64(max(lifetime * 1_000, 1).rounded(.up)))")
    }
}
