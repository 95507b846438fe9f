import Foundation

/// A tier of strings and bytes, as Disk, SQLite and Redis are.
///
/// It adds no behaviour. Naming the types lets the compiler specialize the tier's reads, writes and gates, which would
/// otherwise look up type metadata at every step.
final class ByteTier: ForwardingLayer {
    typealias Key = String
    typealias Value = Data

    private let tier: BackendLayer<String, Data>

    init(_ backend: some StorageBackend<String, Data>) { tier = BackendLayer(backend) }

    var base: any Layer<String, Data> { tier }
    var info: LayerInfo { tier.info }

    func read(_ key: String, _ request: Request) async throws -> Entry<Data>? {
        try await tier.read(key, request)
    }

    func apply(_ mutations: [Mutation<String, Data>], _ request: Request) async throws -> [Mutation<String, Data>]? {
        try await tier.apply(mutations, request)
    }

    func update(_ key: String, _ request: Request, _ transform: @escaping Transform<Data>) async throws -> Entry<Data>?
    {
        try await tier.update(key, request, transform)
    }
}

extension Storage<String, Data> {
    /// Does what ``init(backend:)`` does, with specialized code.
    package init(byteBackend backend: some StorageBackend<String, Data>) {
        self.init(ByteTier(backend), loads: backend.context.loads)
    }
}
