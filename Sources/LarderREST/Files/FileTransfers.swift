import Foundation
import Larder

/// Files as a tier. Its ``RESTBackend`` does all the HTTP, and is given a ``BodyStreamer`` for the bodies.
final class FileTransfers<Key: Hashable & Sendable>: SplittingBackend {
    typealias Value = StoredFile

    let batchLimit = 1
    var context: BackendContext<Key, StoredFile> { resources.context }

    private let resources: RESTBackend<Key, StoredFile>
    /// The downloads of callers who have no front that would share them.
    private let unfronted = SharedLoads()

    init(
        _ service: RESTService, _ options: RESTOptions, listing: RESTListing<Key>?,
        url: @escaping @Sendable (Key, Client) throws -> URL
    ) {
        let mapping = RESTBackend<Key, StoredFile>.Mapping(
            mediaType: .bytes, url: url, encode: { _, _ in Data() },
            decode: { throw $0.client.failure(.unsupported, "a file is never read into memory.") })
        resources = RESTBackend(service, options, mapping, listing: listing)
    }

    func read(_ key: Key, options: ReadOptions) async throws -> Entry<StoredFile>? {
        guard options.authors.isEmpty, options.knownOrigin.isEmpty else { return try await download(key, options) }
        let miss = Miss(AnyKey(key))
        context.tier.detectors.add(miss, forKey: AnyKey(key))
        return try await unfronted.join(miss, layer: context.info, afresh: options.isRefresh) {
            try await self.download(key, options)?.map(AnyValue.init)
        }?.map { $0.as() }
    }

    func write(_ mutation: Mutation<Key, StoredFile>, if condition: WriteCondition) async throws -> Entry<StoredFile>? {
        guard let file = mutation.entry?.value else { return try await resources.write(mutation, if: condition) }
        let run = context.tier.loads.progress.begin(AnyKey(mutation.key))
        defer { run.end() }
        var client = resources.client(for: mutation.key)
        client.streamer = try FileUpload(file, by: client, reporter: run.reporter)
        return try await resources.write(mutation, if: condition, by: client)
    }

    func keys(matching query: KeyQuery) async throws -> KeyPage<Key> { try await resources.keys(matching: query) }

    func removeAll(matching query: KeyQuery) async throws { try await resources.removeAll(matching: query) }

    private func download(_ key: Key, _ options: ReadOptions) async throws -> Entry<StoredFile>? {
        let run = context.tier.loads.progress.begin(AnyKey(key))
        defer { run.end() }
        var client = resources.client(for: key)
        let url = try resources.mapping.url(key, client)
        let site = try options.downloadSite ?? .temporary(for: ResourceID(url).description)
        let (partial, neighbours) = try await site.takeTurn { size, source in
            run.reporter.report(completed: size, total: FileIdentity(stored: source)?.size)
        }
        let download = FileDownload(of: url, into: partial, by: client, reporter: run.reporter)
        client.streamer = download

        // What another process has just downloaded is a copy like any other, which the server can confirm.
        let copy = CacheRecord(neighbours?.metadata.origin ?? options.knownOrigin)
        do {
            if let (_, metadata) = try await resources.reply(for: key, revalidating: copy, by: client) {
                return Entry(try await download.finish(), metadata: metadata)
            }
            try await partial.discard()
            return nil
        } catch let answer as NotModified {
            try await partial.discard()
            guard let file = neighbours?.value else { throw answer }
            run.reporter.report(completed: file.size, total: file.size)
            return Entry(file, metadata: answer.metadata)
        }
    }
}
