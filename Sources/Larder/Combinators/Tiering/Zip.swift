/// Joins two storages into one of pairs.
///
///     let profiles = zip(names, avatars)
///     let (name, avatar) = try await profiles.retrieve(forKey: id)
///
/// A key is missing unless both have it. The halves are read together, and written in order. Readers of the zip never
/// see half of a write that succeeds, but a write that throws may leave the first half changed.
public func zip<Key, First, Second>(
    _ first: some StorageProtocol<Key, First>, _ second: some StorageProtocol<Key, Second>
) -> Storage<Key, (First, Second)> {
    Storage(ZipLayer(first.layer, second.layer))
}

/// Joins three storages into one of triples, as `zip(_:_:)` does two.
public func zip<Key, First, Second, Third>(
    _ first: some StorageProtocol<Key, First>, _ second: some StorageProtocol<Key, Second>,
    _ third: some StorageProtocol<Key, Third>
) -> Storage<Key, (First, Second, Third)> {
    Storage(zipLayers(first.layer, second.layer, third.layer))
}

/// Joins two read-only storages into one of pairs. A key is missing unless both have it.
public func zip<Key, First, Second>(
    _ first: some ReadOnlyStorageProtocol<Key, First>, _ second: some ReadOnlyStorageProtocol<Key, Second>
) -> ReadOnlyStorage<Key, (First, Second)> {
    ReadOnlyStorage(ZipLayer(first.readingLayer, second.readingLayer))
}

/// Joins three read-only storages into one of triples. A key is missing unless all have it.
public func zip<Key, First, Second, Third>(
    _ first: some ReadOnlyStorageProtocol<Key, First>, _ second: some ReadOnlyStorageProtocol<Key, Second>,
    _ third: some ReadOnlyStorageProtocol<Key, Third>
) -> ReadOnlyStorage<Key, (First, Second, Third)> {
    ReadOnlyStorage(zipLayers(first.readingLayer, second.readingLayer, third.readingLayer))
}

private func zipLayers<Key: Hashable & Sendable, First: Sendable, Second: Sendable, Third: Sendable>(
    _ first: any Layer<Key, First>, _ second: any Layer<Key, Second>, _ third: any Layer<Key, Third>
) -> any Layer<Key, (First, Second, Third)> {
    MapValuesLayer(
        ZipLayer(first, ZipLayer(second, third)), name: "triple", isCheap: true,
        decode: { nested, _ in (nested.0, nested.1.0, nested.1.1) },
        encode: { triple, _ in (triple.0, (triple.1, triple.2)) })
}
