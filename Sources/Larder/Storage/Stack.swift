/// What the three storage types wrap: a layer, with its shortcuts resolved once.
///
/// A hit stays in the caller's inlined code. Everything here that is asynchronous leaves the caller's actor, which is
/// what keeps I/O and decoding off the main actor.
@usableFromInline
final class Stack<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    let layer: any Layer<Key, Value>
    @usableFromInline let hit: (@Sendable (Key) -> Value?)?
    @usableFromInline let setAtOnce: (@Sendable (Value, Key) -> Void)?

    /// The loads of `retrieve(forKey:orLoad:)`.
    private let loads: SharedLoads<Key, Entry<Value>?>

    init(_ layer: any Layer<Key, Value>, loads: SharedLoads<Key, Entry<Value>?> = SharedLoads()) {
        self.layer = layer
        self.loads = loads
        let shortcuts = layer.shortcuts
        hit = shortcuts.hit
        setAtOnce = shortcuts.set
    }

    var description: String { layer.info.tree.joined(separator: "\n") }

    @usableFromInline
    func valueIfPresent(forKey key: Key) async throws -> Value? {
        try await layer.value(forKey: key)
    }

    @usableFromInline
    func value(forKey key: Key) async throws -> Value {
        guard let value = try await layer.value(forKey: key) else { throw notFound(key) }
        return value
    }

    @usableFromInline
    func value(forKey key: Key, orLoad load: @escaping @Sendable () async throws -> Value) async throws -> Value {
        let readThrough = ReadThrough(overlay: layer, loads: loads) { _, _ in Entry(try await load()) }
        guard let entry = try await readThrough.read(key, Request(), author: self) else { throw notFound(key) }
        await layer.noteUse(of: entry.metadata, forKey: key)
        return entry.value
    }

    @usableFromInline
    func store(_ value: Value, forKey key: Key) async throws {
        try await write([Mutation(key: key, entry: Entry(value))])
    }

    func write(_ mutations: [Mutation<Key, Value>]) async throws {
        guard !mutations.isEmpty else { return }
        _ = try await layer.apply(mutations, Request())
    }

    func notFound(_ key: Key) -> StorageError {
        StorageError(.notFound, layer: layer.info.tierName, key: key)
    }
}
