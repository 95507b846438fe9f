import Foundation

/// A tier: a backend, with the ordering, observation and counting that every backend needs.
package final class BackendLayer: Layer {
    let backend: any AnyBackend
    let tier: TierState
    package let info: LayerInfo
    package let shortcuts: Shortcuts

    private let readEntry: BoxedRead

    package convenience init(_ typed: some StorageBackend) { self.init(typed, read: typed.boxedRead) }

    init<Key, Value>(_ typed: some StorageBackend<Key, Value>, read: @escaping BoxedRead) {
        readEntry = read
        backend = BoxedBackend(typed)
        tier = typed.context.tier
        info = tier.info
        info.traits.batchLimit = backend.batchLimit
        shortcuts = Shortcuts { [info] (key: Key) -> Value? in
            guard let entry = typed.peek(key) else { return nil }
            let now = info.now
            guard entry.metadata.isUsable(at: now), entry.metadata.renewed(at: now) == nil else { return nil }
            info.hits.add(1, ordering: .relaxed)
            return entry.value
        }
    }

    package func peek(_ key: AnyKey) -> AnyEntry? { unexpired(backend.peek(key)) }

    package nonisolated(nonsending) func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        let start = info.beginTiming()
        defer { info.endTiming(.read, since: start) }
        guard keys.count == 1 else { return await read(many: keys, request) }
        do { return Batch(.success(try await read(one: keys[0], request))) } catch { return Batch(.failure(error)) }
    }

    package func keys(in selection: Selection<AnyKey>) async throws -> KeyPage<AnyKey> {
        try info.require(.listing)
        return try await page(filteredBy: selection.filter) { [backend] in
            try await backend.keys(matching: selection.query)
        }
    }

    package func progressSources(for key: AnyKey) -> [ProgressSource] {
        let source = ProgressSource(loads: tier.loads, key: key) { [backend, info] in
            (try? await backend.localMetadata(of: key))?.isUsable(at: info.now) == true
        }
        return [source]
    }

    package func track(_ key: AnyKey, _ detector: ChangeDetector) { tier.detectors.add(detector, forKey: key) }

    package func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async {
        guard !tier.isOrigin, detector.claimsSharedTiers, info.capabilities.contains(.sharedUpdates) else { return }
        detector.keep(await .of { try await condition(toClaim: key, detector, guards) }, for: tier, key: key)
    }

    package func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        tier.detectors.supersede(target.key, sparing: authors)
        return tier.isOrigin
    }

    package func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        [tier.events.add(observer, forKey: key)]
    }

    /// Reads without counting.
    @inline(__always)
    nonisolated(nonsending) func current(_ key: AnyKey, options: ReadOptions = ReadOptions()) async throws -> AnyEntry?
    {
        do {
            return unexpired(try await readEntry(key, options))
        } catch {
            throw answer(for: error, reading: key, options)
        }
    }

    private func answer(for error: any Error, reading key: AnyKey, _ options: ReadOptions) -> any Error {
        guard var answer = error as? NotModified, !options.knownOrigin.isEmpty else {
            return tier.failure(error, "reading", key: key)
        }
        answer.isFromOrigin = tier.isOrigin
        info.hits.add(1, ordering: .relaxed)
        return answer
    }

    func attempt<Success>(_ action: String, _ body: () async throws -> Success) async throws -> Success {
        do { return try await body() } catch { throw tier.failure(error, action) }
    }

    private func read(many keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        guard info.readsBatches else { return await readEach(keys, request) }
        var readings = Readings()
        for first in stride(from: 0, to: keys.count, by: min(backend.batchLimit, max(keys.count, 1))) {
            let part = Batch(of: keys[first...].prefix(backend.batchLimit))
            for reading in await read(batch: part, request) { readings.append(reading) }
        }
        return readings
    }

    @inline(__always)
    private nonisolated(nonsending) func read(one key: AnyKey, _ request: Request) async throws -> AnyEntry? {
        if !request.needsValue, let probing = backend.probing { return try await probe(key, in: probing) }
        return counted(try await current(key, options: ReadOptions(for: request)))
    }

    private func probe(_ key: AnyKey, in probing: any ProbingBackend) async throws -> AnyEntry? {
        let metadata = try await attempt("reading") { try await probing.probe(key.as()) }
        return counted(unexpired(metadata.map { Entry(AnyValue(Data()), metadata: $0) }))
    }

    private func readEach(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await keys.each(stopsAtFailure: request.stopsAtFailure) { key in
            try await request.limits.run { try await self.read(one: key, request) }
        }
    }

    private func read(batch keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        var options = ReadOptions()
        options.limits = request.limits
        do {
            return try await backend.read(batch: keys, options).map { .success(counted(unexpired($0))) }
        } catch let error as StorageError where error.key != nil && error.code != .unavailable {
            // The fault is one key's, and the others can still be read.
            return await readEach(keys, request)
        } catch {
            let failure = tier.failure(error, "reading a batch")
            return keys.map { _ in .failure(failure) }
        }
    }

    private func counted(_ entry: consuming AnyEntry?) -> AnyEntry? {
        if entry == nil { info.misses.add(1, ordering: .relaxed) } else { info.hits.add(1, ordering: .relaxed) }
        entry?.isFromOrigin = tier.isOrigin
        return entry
    }

    /// An origin that says "do not keep this" gives an entry that has already expired, which its reader still wants.
    private func unexpired(_ entry: consuming AnyEntry?) -> AnyEntry? {
        guard entry?.metadata.hasDeadline == true, info.capabilities.contains(.metadata) else { return entry }
        return entry?.metadata.isExpired(at: info.now) == true ? nil : entry
    }

    private func page(
        filteredBy filter: (@Sendable (AnyKey) -> Bool)?, _ fetch: @Sendable () async throws -> KeyPage<AnyKey>
    ) async throws -> KeyPage<AnyKey> {
        var page = try await attempt("listing", fetch)
        if let filter { page.keys = page.keys.filter(filter) }
        if let next = page.next { page.next = { [self] in try await self.page(filteredBy: filter, next) } }
        return page
    }

    private func condition(
        toClaim key: AnyKey, _ detector: ChangeDetector, _ guards: Guards
    ) async throws -> WriteCondition {
        let own = try await attempt("preparing a fill") { try await backend.claim(key, detector, through: guards) }
        if let own { return own }
        do {
            let entry = try await guards.run { try await self.current(key) }
            if entry != nil { detector.noteFill() }
            return .unchanged(from: entry?.metadata)
        } catch StorageError.Code.corrupt {
            // The reader chose to go on past the damage, and there is no newer value to protect.
            return .always
        }
    }
}
