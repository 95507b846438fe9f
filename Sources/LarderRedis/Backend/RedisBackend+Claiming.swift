import Foundation
import Larder

// A load puts a token in its key's claims, every write deletes the claims, and a fill needs its token to be there.
extension RedisBackend {
    /// What the server says to a claim.
    private enum Answer {
        case mayLoad(head: Data)
        /// Another node has the lease.
        case mustWait(head: Data)
        case knownMissing(until: Date)
    }

    /// Takes the token, its lifetime, the lease or '', this node, and the time and a miss's duration or ''. Unless the
    /// key is known to be missing, it adds the token and takes the lease if that is free.
    private static let claimScript =
        EntryFormat.headFunction + missFunction + """
            if ARGV[5] ~= '' then
              local since, till = absent(KEYS[2])
              local ends = since and math.min(till, since + ARGV[6])
              if ends and ends > tonumber(ARGV[5]) then return {2, ends} end
            end
            redis.call('HSET', KEYS[2], ARGV[1], '')
            redis.call('PEXPIRE', KEYS[2], ARGV[2])
            local mayLoad = 1
            if ARGV[3] ~= '' then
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

    /// Takes the token, the time, and perhaps a miss to leave. Claims that hold only a miss lapse with it.
    private static let releaseScript =
        missFunction + """
            if redis.call('HGET', KEYS[1], 'holder') == ARGV[1] then redis.call('HDEL', KEYS[1], 'holder', 'until') end
            local isNewer = redis.call('HEXISTS', KEYS[1], 'absent') == 1 and not absent(KEYS[1])
            if redis.call('HDEL', KEYS[1], ARGV[1]) == 1 and ARGV[3] and not isNewer then
              redis.call('HSET', KEYS[1], 'absent', ARGV[3])
            end
            local _, till = absent(KEYS[1])
            if till and #redis.call('HKEYS', KEYS[1]) == 1 then redis.call('PEXPIRE', KEYS[1], till - ARGV[2]) end
            return 1
            """

    /// How long the claims of a node that died stay on the server. A load that takes longer does not fill.
    static let claimLifetime = Duration.seconds(3_600)
    private static let polling = Backoff(initial: .milliseconds(2), maximum: .milliseconds(100), jitter: 0)

    func claim(_ key: String, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition {
        let names = try names(for: key)
        let token = openClaims.open(key, detector)
        detector.onEnd { [self] in if openClaims.close(token, ofKey: key) { release(token, ofKey: key) } }
        do {
            try await stake(token, ofKey: key, names, detector, guards)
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
        let key = mutation.key
        guard let loadBegan = openClaims.stakeTime(of: token, ofKey: key) else { throw conflict(key) }
        // Where an old entry is removed, the token is still needed to leave a miss.
        let keepsToken = mutation.entry == nil && openClaims.claims(ofKey: key)[token]?.detector.sharedMiss != nil
        do {
            let request = try request(for: mutation, if: .claim(token, stays: keepsToken)).impatient
            let reply = try await indexing(Self.members(for: [mutation]), loadBegan: loadBegan) {
                try await sendWrites([request])[0]
            }
            let hasLanded = try verdict(in: reply) == .integer(1)
            if !keepsToken { openClaims.close(token, ofKey: key) }
            if hasLanded { return }
        } catch is ClearedDuringLoad {
            // The clearing could not know of this key, so the observers that wait for it have heard nothing.
            context.reportChange(ofKey: key)
        } catch  where !(error is CancellationError) {
            context.reportFailure(failure(error, "filling", key: key))
        }
        throw conflict(key)
    }

    /// Takes a token that is no longer open off the server. What cannot be given back lapses by itself.
    func release(_ token: String, ofKey key: String) {
        let request = request(releasing: token, ofKey: key, leaving: nil)
        context.info.background.run { [transport] in _ = try? await transport.send(request) }
    }

    func request(releasing token: String, ofKey key: String, leaving miss: String?) -> RedisRequest {
        let claims = keySpace.names(for: key.nfcBytes).claims
        var script = command("EVAL", Self.releaseScript, "1", then: claims) + command(token, "\(unixMilliseconds)")
        if let miss { script.append(miss.bytes) }
        return RedisRequest([script], key: claims, isRepeatable: true)
    }

    /// Returns once it is this node's turn to load, or another node's load has given an answer.
    private func stake(
        _ token: String, ofKey key: String, _ names: KeySpace.Names, _ detector: ChangeDetector, _ guards: Guards
    ) async throws {
        let (lease, miss) = (detector.work == .load ? options.loadLease : nil, detector.sharedMiss)
        // The first holder's lease and one successor's. After that, waiting in line would be worse than loading.
        let patience = ContinuousClock.now + (lease ?? .zero) * 2
        var firstHead: Data?
        waiting: for tries in 1... {
            switch try await ask(token, ofKey: key, names, lease: lease, miss, guards) {
            case .knownMissing(let deadline):
                // On a first try the token was not added, so there is nothing to give back.
                if tries == 1 { openClaims.close(token, ofKey: key) }
                miss?.noteKnown(until: deadline)
                return
            case .mayLoad(let head):
                if try metadata(toReplace: head, ofKey: key) != nil { detector.noteFill() }
                break waiting
            case .mustWait(let head):
                let found = try metadata(toReplace: head, ofKey: key)
                if found != nil { detector.noteFill() }
                if head != firstHead, found?.isFresh(at: context.now) == true {
                    if firstHead != nil { break waiting }
                    // It came since the miss, or else the reader cannot use it, as with an older model's.
                    if await detector.isAnswered?() == true { break waiting }
                }
                if .now >= patience { break waiting }
                firstHead = firstHead ?? head
            }
            // The lease runs on the server's clock, so this wait does not follow the stack's.
            try await SystemClock().sleep(until: Self.polling.nextTry(afterFailures: tries, at: Date()))
        }
        openClaims.noteStaked(token, ofKey: key)
        if let miss {
            miss.onMiss { [self, unowned miss] in await share(miss, token: token, ofKey: key, through: guards) }
        }
    }

    /// Only this round trip is guarded. Waiting for another node's load is not the server's delay.
    private func ask(
        _ token: String, ofKey key: String, _ names: KeySpace.Names, lease: Duration?, _ miss: SharedMiss?,
        _ guards: Guards
    ) async throws -> Answer {
        var script = command("EVAL", Self.claimScript, "2", then: names.entry, names.claims)
        script += command(token, "\((Self.claimLifetime + (lease ?? .zero)).milliseconds)")
        script += command(lease.map { "\($0.milliseconds)" } ?? "", openClaims.node)
        if let miss, miss.isAdoptable {
            script += command("\(unixMilliseconds)", "\(Self.milliseconds(of: miss))")
        } else {
            script.append(Data())
        }
        let request = RedisRequest([script], key: names.entry, isRepeatable: true).impatient
        let reply = try await guards.run { [self] in
            try await attempt("preparing to fill", key: key) {
                // The claim may have ended meanwhile, and its release have gone out before the token did.
                defer { if openClaims.claims(ofKey: key)[token] == nil { release(token, ofKey: key) } }
                return try await transport.send(request)
            }
        }
        let answer = try reply.expecting(\.elements)
        switch (answer.first?.integer, answer.last) {
        case (0, .bytes(let head)): return .mustWait(head: head)
        case (1, .bytes(let head)): return .mayLoad(head: head)
        case (2, .integer(let end)): return .knownMissing(until: Date(timeIntervalSince1970: Double(end) / 1_000))
        default: throw RedisFailure.unexpectedReply
        }
    }

    /// A reader that got this far chose to go on past any damage, so a fill may replace a damaged entry.
    private func metadata(toReplace head: Data, ofKey key: String) throws -> EntryMetadata? {
        do {
            return try liveMetadata(inHead: head, after: renewals.use(of: key))
        } catch let failure as RedisFailure where failure.code == .corrupt {
            return nil
        }
    }
}
