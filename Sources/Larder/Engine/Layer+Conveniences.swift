extension Layer {
    package func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await read(Batch(key), request)[0].get()
    }

    /// Whether memory has a value for the key that a read would take as it is.
    func isAtHand(_ key: Key) -> Bool { peek(key).map { !$0.isMadeUp && $0.metadata.isUsable(at: info.now) } ?? false }

    /// The entries that exist. It throws if any key cannot be read.
    package func entries(forKeys keys: some Sequence<Key>, _ request: Request) async throws -> [Key: Entry<Value>] {
        let keys = Batch(of: keys)
        return try zip(keys, await read(keys, request)).reduce(into: [:]) { $0[$1.0] = try $1.1.get() }
    }

    /// An edit of one step. Returns the entry as stored.
    package func update(
        _ key: Key, _ request: Request, _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        try await edit(key, request) { Steps(try transform($0)) }[0]
    }

    /// Drops copies. Nothing is pushed on, and no observer is told.
    package func evict(_ keys: some Collection<Key>, authors: [Author] = []) async throws {
        _ = try await apply(keys.map { Mutation(key: $0, entry: nil) }, Request(.eviction, authors: authors))
    }

    /// The entry that an update would start from. A read may give a copy instead, whose deadline is earlier.
    package func readForUpdate(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        let seen = Locked<Entry<Value>?>(nil)
        _ = try await edit(key, request) { current in
            try current?.requireReadable()
            _ = seen.withLock { exchange(&$0, with: current) }
            return Steps()
        }
        return seen.withLock { $0 }
    }
}

extension Batch {
    /// The readings of a batch that is read as a whole, and fails as a whole.
    package func readings<Value>(from read: () async throws -> [Element: Entry<Value>]) async -> Batch<Reading<Value>>
    where Element: Hashable {
        let found = await Result.of(read)
        return map { key in found.map { $0[key] } }
    }
}

extension Result where Failure == any Error {
    var failure: (any Error)? { if case .failure(let error) = self { error } else { nil } }
}

extension Reading<AnyValue> {
    /// Nil for a miss, and for a failure.
    var entry: AnyEntry? { if case .success(let entry) = self { entry } else { nil } }
}
