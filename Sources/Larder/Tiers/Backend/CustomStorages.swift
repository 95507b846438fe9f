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
    static func queueingUpdates(of storage: some Sendable, _ layer: AnyLayer) -> AnyLayer {
        guard !(type(of: storage) is AnyClass) else { return layer }
        let gates: KeyGates<AnyKey> = companion(of: table, id: ObjectIdentifier(type(of: storage))) { KeyGates() }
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

private final class UpdateQueue: ForwardingLayer {
    let base: AnyLayer
    let gates: KeyGates<AnyKey>
    var info: LayerInfo { base.info }
    var shortcuts: Shortcuts { base.shortcuts.hitOnly }

    init(base: AnyLayer, gates: KeyGates<AnyKey>) {
        self.base = base
        self.gates = gates
    }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await base.read(keys, request)
    }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await gates.run(Batch(key)) { try await base.edit(key, request, editor) }
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }
}
