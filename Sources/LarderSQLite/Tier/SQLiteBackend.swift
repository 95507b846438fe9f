import Foundation
import Larder

/// One opening of a ``Tier``, with its own options.
///
/// A conformance that only a cast asks for is declared here. In a file of its own, which nothing refers to, it would be
/// left out when a program links a static archive.
final class SQLiteBackend: ProbingBackend, LoggingBackend {
    typealias Key = String
    typealias Value = Data

    let context: BackendContext<String, Data>
    let options: SQLiteOptions

    /// Nil once closed. An operation holds the tier until it ends, and the database stays open for that long.
    private let openTier: Locked<Tier?>

    init(_ options: SQLiteOptions) throws {
        let tier = try Tier.open(options)
        self.options = options
        context = tier.context
        openTier = Locked(tier)
    }

    deinit { _ = leave() }

    func close() async {
        // The reads so far can only be recorded once the books know their entries.
        await openTier.withLock { $0?.books }?.waitForOpening()
        // The promise only ever succeeds.
        try? await leave()?.valueIgnoringCancellation()
    }

    /// Runs `body` with the tier, and explains its failure.
    func withTier<Output>(
        _ action: String, key: String? = nil, writes: Bool = false, _ body: (Tier) async throws -> Output
    ) async throws -> Output {
        let tier = try usableTier(key: key, writes: writes)
        do {
            return try await body(tier)
        } catch {
            throw StorageError.explaining(error, layer: context.name, action: action, key: key)
        }
    }

    func usableTier(key: String?, writes: Bool) throws -> Tier {
        guard let tier = openTier.withLock({ $0 }) else {
            throw StorageError(
                .unavailable, layer: context.name, key: key, message: "the storage is closed. Open a new one.")
        }
        guard !(writes && options.isReadOnly) else {
            throw StorageError(
                .accessDenied, layer: context.name, key: key,
                message: "the storage is read-only. Open it without `isReadOnly` to change it.")
        }
        return tier
    }

    func storedBytes(of key: String) throws -> [UInt8] {
        try options.limits.storedBytes(of: key, layer: context.name)
    }

    // MARK: Reading

    func read(_ key: String, options reading: ReadOptions) async throws -> Entry<Data>? {
        let bytes = try storedBytes(of: key)
        return try await withTier("reading", key: key) { tier in
            use(try await tier.read(options, mayWait: reading.mayWait) { try $0.entry(forKey: bytes) }, in: tier)
        }
    }

    func probe(_ key: String) async throws -> EntryMetadata? {
        let bytes = try storedBytes(of: key)
        return try await withTier("reading", key: key) { tier in
            let head = try await tier.read(options) { try $0.head(forKey: bytes) }
            return use(head.map { ($0.id, Entry(Data(), metadata: $0.metadata)) }, in: tier)?.metadata
        }
    }

    func keys(matching query: KeyQuery) async throws -> KeyPage<String> {
        if let range = query.range { return try await keys(in: range) }
        return try await keys(matching: query, after: nil)
    }

    private func keys(in range: KeyRange) async throws -> KeyPage<String> {
        let (length, now) = (min(range.limit ?? .max, EntryReader.pageLength), context.now)
        let keys = try await withTier("listing") { tier in
            try await tier.read(options) { try $0.keys(in: range, limit: length, unexpiredAt: now) }
        }
        var page = KeyPage(keys)
        if keys.count == length, let rest = range.rest(after: keys) { page.next = { try await self.keys(in: rest) } }
        return page
    }

    private func keys(matching query: KeyQuery, after last: EntryRow?) async throws -> KeyPage<String> {
        try await withTier("listing") { tier in
            let (rows, end) = try await tier.read(options) { try $0.page(matching: query, after: last) }
            let now = context.now
            var page = KeyPage(rows.filter { !$0.isExpired(at: now) }.map { String(decoding: $0.key, as: UTF8.self) })
            if let end { page.next = { try await self.keys(matching: query, after: end) } }
            return page
        }
    }

    func use(_ found: (id: Int64, entry: Entry<Data>)?, in tier: Tier) -> Entry<Data>? {
        guard let (id, entry) = found else { return nil }
        tier.noteUse(of: id)
        return entry
    }

    private func leave() -> Promise<Void>? {
        openTier.withLock { $0.take() }.flatMap { OpenFiles.leave($0, name: options.name) }
    }
}
