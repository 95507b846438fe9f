/// Keeps the state that Larder needs for a user's own storage type, which has no place for it.
enum CustomStorages {
    private struct Companion {
        let owner: WeakReference<AnyObject>
        let state: any Sendable
    }

    private struct Table {
        var companions: [ObjectIdentifier: Companion] = [:]
        var pruneAt = 64
    }

    private static let table = Locked(Table())

    /// One context for the life of an object. A value has no identity, so it gets a new one each time.
    static func context<Key, Value>(for storage: some Sendable, isOrigin: Bool = false) -> BackendContext<Key, Value> {
        let make = { BackendContext<Key, Value>(name: "\(type(of: storage))", isOrigin: isOrigin) }
        return type(of: storage) is AnyClass ? companion(of: storage as AnyObject, make) : make()
    }

    /// Makes the updates of all values of one type queue together, since their contexts cannot be shared.
    static func queueingUpdates<Key: Hashable & Sendable, Value: Sendable>(
        of storage: some Sendable, _ layer: any Layer<Key, Value>
    ) -> any Layer<Key, Value> {
        guard !(type(of: storage) is AnyClass) else { return layer }
        let gates: KeyGates<Key> = companion(of: table, id: ObjectIdentifier(type(of: storage))) { KeyGates() }
        return UpdateQueue(base: layer, gates: gates)
    }

    private static func companion<State: Sendable>(
        of owner: AnyObject, id: ObjectIdentifier? = nil, _ make: () -> State
    ) -> State {
        let id = id ?? ObjectIdentifier(owner)
        // The old table is returned so that what it alone holds is released outside the lock.
        let (state, _) = table.withLock { table -> (State, Table?) in
            if let found = table.companions[id], found.owner.object != nil, let state = found.state as? State {
                return (state, nil)
            }
            let old = table.companions.count >= table.pruneAt ? table : nil
            if old != nil {
                table.companions = table.companions.filter { $0.value.owner.object != nil }
                table.pruneAt = max(64, table.companions.count * 2)
            }
            let state = make()
            table.companions[id] = Companion(owner: WeakReference(owner), state: state)
            return (state, old)
        }
        return state
    }
}

private final class UpdateQueue<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let base: any Layer<Key, Value>
    let gates: KeyGates<Key>
    var info: LayerInfo { base.info }

    init(base: any Layer<Key, Value>, gates: KeyGates<Key>) {
        self.base = base
        self.gates = gates
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await gates.run([key]) { try await base.update(key, request, transform) }
    }
}
