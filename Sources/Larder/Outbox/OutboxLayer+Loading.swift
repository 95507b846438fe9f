// What a loader gives, such as that of `retrieve(forKey:orLoad:)`, is kept in the cache and never delivered.

extension OutboxLayer {
    /// A key with waiting writes is not tracked in the cache: their delivery writes there, and that is no change.
    func track(_ key: Key, _ detector: ChangeDetector) {
        detectors.add(detector, forKey: AnyKey(key))
        if queue.line(for: key) == nil { base.track(key, detector) }
    }

    func claim(_ key: Key, _ detector: ChangeDetector, through guards: Guards) async {
        if queue.line(for: key) == nil { await base.claim(key, detector, through: guards) }
    }

    func dropAtOnce(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        detectors.supersede(target.key.map(AnyKey.init), sparing: authors)
        return base.dropAtOnce(target, sparing: authors)
    }

    func fill(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await queue.load()
        return try await editing.run(mutations.map(\.key), for: request) {
            var stored: [Mutation<Key, Value>] = []
            for mutation in mutations {
                guard request.detector?.isSuperseded != true else { return nil }
                stored += try await fill(mutation, request) ?? []
            }
            return stored.count == mutations.count ? stored : nil
        }
    }

    private func fill(_ mutation: Mutation<Key, Value>, _ request: Request) async throws -> [Mutation<Key, Value>]? {
        let key = mutation.key
        var entry = mutation.entry
        entry?.metadata.isLoadedPastRemote = true
        let marked = [Mutation(key: key, entry: entry)]
        defer { detectors.noteWrite(of: AnyKey(key), request) }
        guard let line = queue.line(for: key) else { return try await base.apply(marked, request) }
        guard line.latest == nil else { return nil }

        // A removal waits. The copy from before it must not show again, nor be brought back by a read under way.
        let signed = request.signed(by: self)
        try await cache.evict([key], authors: signed.authors)
        guard let stored = try await base.apply(marked, signed) else { return nil }
        queue.setShowsLoadedCopy(true, forKey: key)
        events.publish(stored, request)
        return stored
    }
}
