import Foundation

/// One ``DiskStorage`` value's way into its folder's tier.
///
/// A conformance that only a cast asks for is declared here. In a file of its own, which nothing refers to, it would be
/// left out when a program links a static archive.
final class DiskBackend: ProbingBackend, LoggingBackend {
    typealias Key = String
    typealias Value = Data

    let context: BackendContext<String, Data>
    let tier: DiskTier
    let options: DiskOptions

    private let lease: DiskTier.Lease?

    init(directory: URL, layout: DiskLayout, options: DiskOptions) {
        self.options = options
        let isInert = options.isReadOnly || options.mistake != nil
        lease = isInert ? nil : DiskTier.lease(directory, layout: layout)
        tier = lease?.tier ?? DiskTier(directory: directory, layout: layout, needsUpkeep: false)
        context = tier.context
        if options.durability == .powerLoss { tier.flusher.noteDurableUser() }
        if let limit = options.sizeLimit, !isInert {
            tier.isRecordPrivate.store(options.isPrivate, ordering: .relaxed)
            tier.openBooks(limit: limit)
        }
    }

    /// The storage of this backend, or of one that is built on it.
    func storage<Stored>(over backend: some StorageBackend<String, Stored>, watching: Bool) -> Storage<String, Stored> {
        guard watching, options.mistake == nil else { return Storage(backend: backend) }
        let layer = AnnotatingLayer(watching: BackendLayer(backend), keeping: tier.watch())
        return Storage(layer, loads: context.tier.loads)
    }

    func read(_ key: String, options _: ReadOptions) throws -> Entry<Data>? { try find(key, needsValue: true) }

    func read(batch keys: [String], options _: ReadOptions) throws -> [String: Entry<Data>] {
        try keys.reduce(into: [:]) { $0[$1] = try find($1, needsValue: true) }
    }

    func probe(_ key: String) throws -> EntryMetadata? { try find(key, needsValue: false)?.metadata }

    /// Reads on the caller's thread: a hop would cost more than the read.
    private func find(_ key: String, needsValue: Bool) throws -> Entry<Data>? {
        do {
            let stored = try diskKey(key)
            tier.startUpkeep()
            let found = try tier.format.read(stored, needsValue: needsValue) {
                try options.limits.checkValue(ofSize: $0, forKey: key, layer: context.name)
            }
            guard let found else {
                tier.checkLayoutOnce()
                return nil
            }
            tier.noteRead(of: found.fileName, key: stored, expiresAt: found.entry.metadata.expiresAt)
            return found.entry
        } catch {
            throw tier.explain(error, "reading", key: key)
        }
    }

    func fileName(forKey key: String) async throws -> String? {
        guard let format = tier.format as? PlainFormat else {
            throw StorageError(
                .unsupported, layer: context.name, key: key,
                message: "files of the standard layout start with a header. For file URLs, use the plain layout.")
        }
        let stored = try diskKey(key)
        do {
            guard let name = try format.fileName(of: stored) else { return nil }
            tier.noteRead(of: name, key: stored, expiresAt: nil)
            return name
        } catch {
            throw tier.explain(error, "finding", key: key)
        }
    }

    /// Runs work that looks at many files, and so must not occupy a thread of Swift's pool.
    func inBackground<Success: Sendable>(
        _ action: String, _ work: @escaping @Sendable (any DiskFormat) throws -> Success
    ) async throws -> Success {
        try requireUsable()
        do {
            return try await ThreadPool.blocking.run { [tier] in try work(tier.format) }
        } catch {
            throw tier.explain(error, action)
        }
    }

    func diskKey(_ key: String) throws -> DiskKey {
        try requireUsable()
        let bytes = try options.limits.storedBytes(of: key, layer: context.name)
        return DiskKey(spelling: key, bytes: bytes, fileName: EntryName.make(for: bytes, suffix: tier.format.suffix))
    }

    func requireWritable() throws {
        try requireUsable()
        guard !options.isReadOnly else {
            throw StorageError(.accessDenied, layer: context.name, message: "the folder was opened for reading only.")
        }
    }

    private func requireUsable() throws {
        if let mistake = options.mistake { throw StorageError(.invalidArgument, layer: context.name, message: mistake) }
    }
}
