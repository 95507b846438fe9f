import Foundation

/// A backend's read of one key. Every miss takes it, so it is formed where the backend's types are known.
@usableFromInline package typealias BoxedRead =
    nonisolated(nonsending) @Sendable (AnyKey, ReadOptions) async throws -> AnyEntry?

extension StorageBackend {
    @inlinable
    package var boxedRead: BoxedRead { { try await read($0.as(), options: $1)?.map(AnyValue.init) } }
}

/// A backend behind boxed keys and values, with all that it can do besides.
protocol AnyBackend: Sendable {
    /// The most keys in one batch read.
    var batchLimit: Int { get }
    var probing: (any ProbingBackend)? { get }
    var writesBatches: Bool { get }
    var writesAtOnce: Bool { get }

    func peek(_ key: AnyKey) -> AnyEntry?
    func read(batch keys: Batch<AnyKey>, _ options: ReadOptions) async throws -> Batch<AnyEntry?>
    func keys(matching query: KeyQuery) async throws -> KeyPage<AnyKey>
    /// The entry's metadata, if the backend is on this device and can tell without reading or counting anything.
    func localMetadata(of key: AnyKey) async throws -> EntryMetadata?
    func write(_ mutation: AnyMutation, if condition: WriteCondition) async throws -> AnyEntry?
    func write(batch mutations: [AnyMutation]) async throws
    func write(batch mutations: [AnyMutation], if condition: WriteCondition) async throws -> Bool
    func writeAtOnce(_ mutation: AnyMutation) throws -> Bool
    func removeAll(matching query: KeyQuery) async throws
    /// False if the backend has no renewal of its own.
    func renew(_ key: AnyKey, mayWait: Bool) async throws -> Bool
    /// Nil if the backend has no claim of its own.
    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition?
    func endClaims(matching query: KeyQuery) async throws
}

final class BoxedBackend<Key: Hashable & Sendable, Value: Sendable>: AnyBackend {
    let batchLimit: Int
    let probing: (any ProbingBackend)?
    let writesBatches: Bool

    private let backend: any StorageBackend<Key, Value>
    // The backend again, where it can do more. Such a cast takes microseconds, so it is made once.
    private let immediate: (any ImmediateBackend)?
    private let claiming: (any ClaimingBackend<Key, Value>)?
    private let renewing: (any RenewingBackend<Key, Value>)?
    private let unboxing: (any UnboxingBackend)?

    init(_ backend: some StorageBackend<Key, Value>) {
        self.backend = backend
        immediate = backend as? any ImmediateBackend
        claiming = backend as? any ClaimingBackend<Key, Value>
        renewing = backend as? any RenewingBackend<Key, Value>
        unboxing = backend as? any UnboxingBackend
        probing = backend as? any ProbingBackend
        batchLimit = (backend as? any SplittingBackend)?.batchLimit ?? .max
        writesBatches = backend.context.info.capabilities.contains(.atomicBatches) || backend is any PipeliningBackend
    }

    var writesAtOnce: Bool { immediate?.writesAtOnce ?? false }

    func peek(_ key: AnyKey) -> AnyEntry? { backend.peek(key.as())?.map(AnyValue.init) }

    func read(batch keys: Batch<AnyKey>, _ options: ReadOptions) async throws -> Batch<AnyEntry?> {
        if let unboxing { return Batch(of: try await unboxing.read(boxed: Array(keys))) }
        var seen: Set<AnyKey> = []
        let distinct: [Key] = keys.compactMap { seen.insert($0).inserted ? .some($0.as()) : nil }
        let found = try await backend.read(batch: distinct, options: options)
        return keys.map { found[$0.as()]?.map(AnyValue.init) }
    }

    func keys(matching query: KeyQuery) async throws -> KeyPage<AnyKey> {
        try await backend.keys(matching: query).mapPages { $0.map(AnyKey.init) }
    }

    func localMetadata(of key: AnyKey) async throws -> EntryMetadata? {
        try await (claiming as? any LoggingBackend<Key, Value>)?.metadata(of: key.as())
    }

    func write(_ mutation: AnyMutation, if condition: WriteCondition) async throws -> AnyEntry? {
        try await backend.write(mutation.unboxed(), if: condition)?.map(AnyValue.init)
    }

    func write(batch mutations: [AnyMutation]) async throws {
        guard let unboxing else { return try await backend.write(batch: mutations.map { $0.unboxed() }) }
        _ = try await unboxing.write(boxed: mutations, ifFirstMeets: nil)
    }

    func write(batch mutations: [AnyMutation], if condition: WriteCondition) async throws -> Bool {
        if let unboxing { return try await unboxing.write(boxed: mutations, ifFirstMeets: condition) }
        return try await backend.write(batch: mutations.map { $0.unboxed() }, ifFirstMeets: condition)
    }

    func writeAtOnce(_ mutation: AnyMutation) throws -> Bool { try immediate?.writeAtOnce(mutation) ?? false }

    func removeAll(matching query: KeyQuery) async throws { try await backend.removeAll(matching: query) }

    func renew(_ key: AnyKey, mayWait: Bool) async throws -> Bool {
        try await renewing?.renew(key.as(), mayWait: mayWait) != nil
    }

    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition? {
        try await claiming?.claim(key.as(), detector, through: guards)
    }

    func endClaims(matching query: KeyQuery) async throws { try await claiming?.endClaims(matching: query) }
}
