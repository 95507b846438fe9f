import Foundation
import Larder

extension RedisBackend {
    /// A walk through the names that start with a prefix, one primary after another.
    private struct Scan {
        var primaries: [any RedisTransport]
        let prefix: [UInt8]
        var cursor = "0"

        /// The next names, which may be none, or nil at the end.
        mutating func next() async throws -> [Data]? {
            guard let primary = primaries.last else { return nil }
            let pattern = KeySpace.pattern(startingWith: prefix)
            let reply = try await primary.send(
                .reading(command("SCAN", cursor, "COUNT", "1000", "MATCH", then: pattern)))
            guard let parts = try reply.accepted().elements, parts.count == 2, let following = parts[0].text,
                let names = parts[1].elements
            else { throw RedisFailure.unexpectedReply }
            cursor = following
            if cursor == "0" { primaries.removeLast() }
            return names.compactMap(\.data)
        }
    }

    /// Deletes a key's claims, and changes an absent entry for a moment, so that the nodes that load it hear of that.
    private static let endClaimsScript = """
        redis.call('DEL', KEYS[2])
        if redis.call('SET', KEYS[1], '', 'NX') then redis.call('DEL', KEYS[1]) end
        """

    /// Enough for the head of nearly any entry.
    private static let usualHeadSize = 512

    func keys(matching query: KeyQuery) async throws -> KeyPage<String> {
        let primaries = try await attempt("listing") { try await transport.primaries() }
        return try await page(of: Scan(primaries: primaries, prefix: prefix(of: query)), query, listed: Locked([]))
    }

    func endClaims(matching query: KeyQuery) async throws {
        try await attempt("clearing") {
            try await clear(keySpace.claimsPrefix + (query.prefix?.nfcBytes ?? []), with: endClaims(_:))
        }
    }

    func removeAll(matching query: KeyQuery) async throws {
        try await attempt("clearing") {
            try await clear(prefix(of: query)) { names in
                guard let tag = query.tag else { return try await unlink(names) }
                try await remove(names, tagged: tag)
            }
        }
    }

    private func prefix(of query: KeyQuery) -> [UInt8] { keySpace.entryPrefix + (query.prefix?.nfcBytes ?? []) }

    /// - Parameter listed: The keys so far, since `SCAN` can give a name more than once.
    private func page(of scan: Scan, _ query: KeyQuery, listed: Locked<Set<String>>) async throws -> KeyPage<String> {
        var scan = scan
        let found = try await attempt("listing") { try await metadata(of: scan.next() ?? []) }
        let now = context.now
        let keys = found.filter { query.matches($0.key, tags: $0.value.tags) && !$0.value.isExpired(at: now) }.keys
        var page = KeyPage(listed.withLock { listed in keys.filter { listed.insert($0).inserted } })
        if !scan.primaries.isEmpty {
            page.next = { [self, scan] in try await self.page(of: scan, query, listed: listed) }
        }
        return page
    }

    private func clear(_ prefix: [UInt8], with remove: ([Data]) async throws -> Void) async throws {
        let primaries = try await transport.primaries()
        // A key that is resharded meanwhile can slip from a node that is yet to be scanned to one that has been.
        var scan = Scan(primaries: primaries.count > 1 ? primaries + primaries : primaries, prefix: prefix)
        while let names = try await scan.next() {
            // The pattern also takes the closing brace of a name for the end of a key prefix.
            try await remove(names.filter { $0.count > prefix.count })
        }
    }

    private func endClaims(_ names: [Data]) async throws {
        let requests = names.map { claims in
            let entry = Data(keySpace.entryPrefix) + claims.dropFirst(keySpace.claimsPrefix.count)
            return RedisRequest([command("EVAL", Self.endClaimsScript, "2", then: entry, claims)], key: entry)
        }
        for reply in try await sendWrites(requests) { try reply.accepted() }
    }

    private func unlink(_ names: [Data]) async throws {
        let requests = names.map { RedisRequest([command("UNLINK", then: $0)], key: $0) }
        for reply in try await sendWrites(requests) { try reply.accepted() }
    }

    /// An entry that is replaced meanwhile by one without the tag stays.
    private func remove(_ names: [Data], tagged tag: String) async throws {
        var tagged = try await metadata(of: names).filter { $0.value.tags.contains(tag) }.map {
            ($0.key, EntryFormat.head(for: $0.value))
        }
        do {
            while !tagged.isEmpty {
                let replies = try await sendWrites(
                    tagged.map { try request(for: Mutation(key: $0, entry: nil), if: .head($1)) })
                tagged = try zip(tagged, replies).compactMap { entry, reply in
                    guard let head = try verdict(in: reply).data else { return nil }
                    return try liveMetadata(inHead: head)?.tags.contains(tag) == true ? (entry.0, head) : nil
                }
            }
        } catch let failure as RedisFailure where failure.code == .outOfSpace {
            try await removeOnFullServer(tagged.map(\.0))
        }
    }

    /// The metadata of those entries that still exist, by key. It needs no script, so a user who may only read can list.
    ///
    /// An entry that cannot be read gets empty metadata. It is listed, so that it can be found and removed.
    private func metadata(of names: [Data]) async throws -> [String: EntryMetadata] {
        var found: [String: EntryMetadata] = [:]
        var unread = names
        for end in [Self.usualHeadSize, -1] {
            let requests = unread.map {
                RedisRequest.reading(command("GETRANGE", then: $0) + command("0", "\(end)"), key: $0)
            }
            unread = try zip(unread, await transport.replies(to: requests)).compactMap { name, reply in
                guard let key = keySpace.key(ofEntry: name) else { return nil }
                do {
                    let start = try reply.expecting(\.data)
                    found[key] = start.isEmpty ? nil : try EntryFormat.decode(start).metadata
                    return nil
                } catch let failure as RedisFailure where failure.code == .corrupt || failure.code == .undecodable {
                    found[key] = EntryMetadata()
                    return name
                }
            }
        }
        return found
    }
}
