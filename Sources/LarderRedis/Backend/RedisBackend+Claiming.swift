import Foundation
import Larder

// A load puts a token in its key's claims, every write deletes the claims, and a fill needs its token to be there.
extension RedisBackend {
    /// Adds the token and, if asked, takes the lease. Returns whether this node may load, and the entry's head.
    private static let claimScript =
        EntryFormat.headFunction + """
            redis.call('HSET', KEYS[2], ARGV[1], '')
            redis.call('PEXPIRE', KEYS[2], ARGV[2])
            local mayLoad = 1
            if ARGV[3] then
              local time = redis.call('TIME')
              local now = time[1] * 1000 + math.floor(time[2] / 1000)
              local lease = redis.call('HMGET', KEYS[2], 'holder', 'until')
              if not lease[1] or tonumber(lease[2]) <= now then
                redis.call('HSET', KEYS[2], 'holder', ARGV[1], 'until', now + ARGV[3])
              elseif lease[1]:sub(1, #ARGV[4]) ~= ARGV[4] then
                mayLoad = 0
              end
            end
            return {mayLoad, head(KEYS[1])}
            """

    private static let releaseScript = """
        if redis.call('HGET', KEYS[1], 'holder') == ARGV[1] then redis.call('HDEL', KEYS[1], 'holder', 'until') end
        return redis.call('HDEL', KEYS[1], ARGV[1])
        """

    /// How long the claims of a node that died stay on the server. A load that takes longer does not fill.
    private static let claimLifetime = Duration.seconds(3_600)
    private static let polling = Backoff(initial: .milliseconds(2), maximum: .milliseconds(100), jitter: 0)

    func claim(_ key: String, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition {
        let names = try names(for: key)
        let token = openClaims.open(key, detector)
        detector.onEnd { [self] in release(token, ofKey: key, names) }
        do {
            try await stake(token, ofKey: key, names, detector, guards)
            openClaims.noteStaked(token, ofKey: key)
        } catch {
            // The load goes on, but its fill is refused.
            openClaims.noteFailed(token, ofKey: key)
            context.reportFailure(failure(error, "preparing to fill", key: key))
        }
        var condition = WriteCondition.unchanged(from: nil)
        condition.token = token
        return condition
    }

    /// A fill that fails counts as a conflict. That keeps it out of the fronts as well, where no message would ever
    /// drop a copy of what the server does not have.
    func fill(_ mutation: Mutation<String, Data>, token: String) async throws {
        guard openClaims.isStaked(token, ofKey: mutation.key) else { throw conflict(mutation.key) }
        do {
            let reply = try await sendWrites([request(for: mutation, if: .claim(token))])[0]
            let hasLanded = try verdict(in: reply) == .integer(1)
            // Either way the token is gone from the server.
            openClaims.close(token, ofKey: mutation.key)
            if hasLanded { return }
        } catch  where !(error is CancellationError) {
            context.reportFailure(failure(error, "filling", key: mutation.key))
        }
        throw conflict(mutation.key)
    }

    /// Returns once the token is on the server, and either the key has a fresh entry or it is this node's turn to load.
    private func stake(
        _ token: String, ofKey key: String, _ names: KeySpace.Names, _ detector: ChangeDetector, _ guards: Guards
    ) async throws {
        let lease = detector.work == .load ? options.loadLease : nil
        var script = command("EVAL", Self.claimScript, "2", then: names.entry, names.claims)
        script += command(token, "\((Self.claimLifetime + (lease ?? .zero)).milliseconds)")
        if let lease { script += command("\(lease.milliseconds)", openClaims.node) }
        // The first holder's lease and one successor's. After that, waiting in line would be worse than loading.
        let patience = ContinuousClock.now + (lease ?? .zero) * 2
        for tries in 1... {
            // Only the round trip is guarded. Waiting for another node's load is not the server's delay.
            let reply = try await guards.run { [self, script] in
                do {
                    return try await transport.send(RedisRequest([script], key: names.entry, isRepeatable: true))
                } catch {
                    throw failure(error, "preparing to fill", key: key)
                }
            }
            guard let answer = try reply.accepted().elements, answer.count == 2, let head = answer[1].data else {
                throw RedisFailure.unexpectedReply
            }
            let found = try metadata(toReplace: head)
            if found != nil { detector.noteFill() }
            if answer[0] == .integer(1) || found?.isFresh(at: context.now) == true || .now >= patience { return }
            // The lease runs on the server's clock, so this wait does not follow the stack's.
            try await SystemClock().sleep(until: Self.polling.nextTry(afterFailures: tries, at: Date()))
        }
    }

    /// A reader that got this far chose to go on past any damage, so a fill may replace a damaged entry.
    private func metadata(toReplace head: Data) throws -> EntryMetadata? {
        do {
            return try liveMetadata(inHead: head)
        } catch let failure as RedisFailure where failure.code == .corrupt {
            return nil
        }
    }

    private func release(_ token: String, ofKey key: String, _ names: KeySpace.Names) {
        guard openClaims.close(token, ofKey: key) else { return }
        let script = command("EVAL", Self.releaseScript, "1", then: names.claims, token.bytes)
        Worker.detach { [transport] in
            // What cannot be given back lapses by itself.
            _ = try? await transport.send(RedisRequest([script], key: names.claims, isRepeatable: true))
        }
    }
}
