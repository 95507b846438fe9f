import Foundation

/// Files that are compiled into the program, under typed keys. The `LarderSeeds` plugin generates these.
///
///     let bytes = Seeds.cities[.kharkiv]
///     let cities = cache.backed(by: Seeds.cities)
public struct SeedStorage<Key>: ReadOnlyStorageProtocol
where Key: RawRepresentable<String> & CaseIterable & Hashable & Sendable {
    /// The same files under their names. Any other name is a miss.
    public let byName: ReadOnlyStorage<String, Data>

    private let backend: SeedBackend<Key>
    private let storage: ReadOnlyStorage<Key, Data>

    /// Only for the code that the plugin generates, with which it may change.
    public init(_folderName name: String, base64: @escaping @Sendable (Key) -> String) {
        let context = BackendContext<String, Data>(name: "seeds(\(name))", capabilities: .listing, isOrigin: true)
        backend = SeedBackend(context: context, base64: base64)
        byName = ReadOnlyStorage(BackendLayer(backend))
        storage = byName.mapKeys(to: Key.self, { $0.rawValue }, inverse: { Key(rawValue: $0) })
    }

    /// The contents of a file. Every key has one.
    public subscript(key: Key) -> Data { backend.contents(of: key) }

    /// Returns the contents of a file.
    public nonisolated(nonsending) func retrieve(forKey key: Key) async throws -> Data {
        try await storage.retrieve(forKey: key)
    }

    /// This storage with its type erased.
    public func asReadOnlyStorage() -> ReadOnlyStorage<Key, Data> { storage }
}

extension StorageProtocol where Key == String, Value: Decodable {
    /// Reads from this storage first, and from the seed of that name on a miss.
    ///
    /// A storage of `Data` gets a file's bytes, and any other gets them decoded as JSON.
    public func backed<Seed>(by seeds: SeedStorage<Seed>) -> Storage<String, Value> {
        backed(by: seeds.byName as? ReadOnlyStorage<String, Value> ?? seeds.byName.mapJSONObject(Value.self))
    }
}

private struct SeedBackend<Seed: RawRepresentable<String> & CaseIterable & Sendable>: StorageBackend {
    let context: BackendContext<String, Data>
    let base64: @Sendable (Seed) -> String

    func contents(of seed: Seed) -> Data {
        guard let contents = Data(base64Encoded: base64(seed)) else {
            preconditionFailure("The generated code for \(context.name) was edited. Build it again.")
        }
        return contents
    }

    func read(_ key: String, options: ReadOptions) -> Entry<Data>? {
        Seed(rawValue: key).map { Entry(contents(of: $0)) }
    }

    func write(_ mutation: Mutation<String, Data>, if condition: WriteCondition) throws -> Entry<Data>? {
        throw StorageError(.unsupported, layer: context.name, key: mutation.key, message: "seeds cannot be changed.")
    }

    func keys(matching query: KeyQuery) -> KeyPage<String> {
        KeyPage(Seed.allCases.map(\.rawValue).filter { query.matches($0, tags: []) })
    }
}
