import Foundation
import Larder
import Synchronization

/// Entries in one namespace of a server.
final class RedisBackend: ClaimingBackend, PipeliningBackend, RenewingBackend {
    typealias Key = String
    typealias Value = Data

    let context: BackendContext<String, Data>
    let transport: any RedisTransport
    let keySpace: KeySpace
    let options: RedisOptions
    let openClaims = OpenClaims()
    let tagIndex: TagIndex
    /// The shards of the index that this node is sweeping.
    let sweptShards = Locked<Set<Data>>([])
    let renewals = Renewals()
    let renewalTimer: ExpiryTimer
    /// What the latest conditional write took.
    let lastRoundTrip = Locked(Duration.zero)
    let closed = Atomic(false)

    init(transport: any RedisTransport, namespace: String, options: RedisOptions) throws {
        var capabilities: StorageCapabilities = [.listing, .clearing, .metadata, .tags, .sharedUpdates, .persistence]
        if options.watching { capabilities.insert(.watching) }
        if options.atomicBatches { capabilities.insert(.atomicBatches) }
        context = BackendContext(name: "redis(\(namespace))", capabilities: capabilities)
        try options.loadLease?.requireUsable(asOption: "loadLease", layer: context.name)
        self.transport = transport
        self.options = options
        keySpace = KeySpace(namespace: namespace)
        tagIndex = TagIndex(on: transport, keySpace)
        renewalTimer = ExpiryTimer(for: context.info)
        context.info.traits.leasesLoads = options.loadLease != nil
        context.info.traits.sharesMisses = true
        startRenewing()
        if options.watching { startWatching() }
    }

    func read(_ key: String, options _: ReadOptions) async throws -> Entry<Data>? {
        do {
            try requireOpen()
            // Taken first, since a renewal that lands after the read is forgotten before the reply is looked at.
            let use = renewals.use(of: key)
            return try entry(in: await transport.send(request(reading: key)), forKey: key, after: use)
        } catch {
            throw failure(error, "reading", key: key)
        }
    }

    func read(batch keys: [String], options _: ReadOptions) async throws -> [String: Entry<Data>] {
        let uses = keys.map(renewals.use)
        let replies = try await attempt("reading a batch") {
            try await transport.replies(to: keys.map(request(reading:)))
        }
        var found: [String: Entry<Data>] = [:]
        for ((key, use), reply) in zip(zip(keys, uses), replies) {
            do { found[key] = try entry(in: reply, forKey: key, after: use) } catch {
                throw failure(error, "reading", key: key)
            }
        }
        return found
    }

    func names(for key: String) throws -> KeySpace.Names {
        keySpace.names(for: try options.limits.storedBytes(of: key, layer: context.name))
    }

    /// The metadata in a head that a script returned, unless there is no entry or it has expired.
    func liveMetadata(inHead head: Data, after use: Renewals.Use?) throws -> EntryMetadata? {
        guard !head.isEmpty else { return nil }
        let stored = try EntryFormat.decode(head).metadata
        let metadata = use?.applied(to: stored) ?? stored
        return metadata.isExpired(at: context.now) ? nil : metadata
    }

    private func request(reading key: String) throws -> RedisRequest {
        let name = keySpace.entry(for: try options.limits.storedBytes(of: key, layer: context.name))
        return .reading([Self.get, name], key: name)
    }

    private static let get = "GET".bytes

    private func entry(in reply: RedisReply, forKey key: String, after use: Renewals.Use?) throws -> Entry<Data>? {
        if case .null = reply { return nil }
        var entry = try EntryFormat.decode(reply.expecting(\.data))
        if let use { entry.metadata = use.applied(to: entry.metadata) }
        try options.limits.checkValue(ofSize: entry.value.count, forKey: key, layer: context.name)
        return entry
    }

    // MARK: Errors

    func attempt<Success>(_ action: String, key: String? = nil, _ body: () async throws -> Success) async throws
        -> Success
    {
        do {
            try requireOpen()
            return try await body()
        } catch {
            throw failure(error, action, key: key)
        }
    }

    func failure(_ error: any Error, _ action: String, key: String?) -> any Error {
        let named = StorageError.naming(error, layer: context.name, action: action, key: key)
        guard error is RedisFailure || error is UnknownOutcome, let named = named as? StorageError else { return named }
        let code = (error as? RedisFailure)?.code ?? named.code
        var explained = StorageError(code, layer: named.layer, key: key, message: named.message, underlyingError: error)
        explained.isOutcomeUnknown = error is UnknownOutcome
        explained.isLoginRefused = (error as? RedisFailure)?.isLoginRefused == true
        explained.isClosed = (error as? RedisFailure)?.isStorageClosed == true
        return explained
    }
}
