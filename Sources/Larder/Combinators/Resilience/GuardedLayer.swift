/// Decides whether, when and how often a call to a layer is made.
protocol CallPolicy: Sendable {
    var name: String { get }

    func run<Success: Sendable>(_ call: Call, _ body: @escaping @Sendable () async throws -> Success) async throws
        -> Success
}

/// What a policy knows of a call.
struct Call: Sendable {
    enum Kind {
        case read, write, update
    }

    let kind: Kind
    let layer: LayerInfo
    let key: (any Sendable)?
    /// For a policy that has stopped waiting for a write: call it then, and again when the write ends.
    var disown: @Sendable () -> Void = {}

    func outage(_ message: String) -> StorageError {
        StorageError(.unavailable, layer: layer.tierName, key: key, message: message)
    }
}

/// Passes each call that can do I/O through a policy.
final class GuardedLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    let base: any Layer<Key, Value>

    private let policy: any CallPolicy
    private let lateWrites = Broadcaster<Key, Value>()

    init(_ base: any Layer<Key, Value>, _ policy: any CallPolicy) {
        info = LayerInfo(policy.name, over: [base.info])
        self.base = base
        self.policy = policy
    }

    func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await policy.run(Call(kind: .read, layer: info, key: key)) { [base] in try await base.read(key, request) }
    }

    func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await readEach(keys, request)
    }

    func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try await page { [base] in try await base.keys(in: selection) }
    }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await policy.run(call(.write, mutations.map(\.key), request)) { [base] in
            try await base.apply(mutations, request)
        }
    }

    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        let isWanted = Locked(true)
        defer { isWanted.withLock { $0 = false } }
        return try await policy.run(call(.update, [key], request)) { [base] in
            try await base.update(key, request) { current in
                // The caller has been told that the update failed, and may have made it again.
                guard isWanted.withLock({ $0 }) else { throw CancellationError() }
                return try transform(current)
            }
        }
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        // Dropping copies must not depend on the state of a server that it never reaches.
        if request.staysInCaches, info.reachesOrigin { return try await base.removeAll(in: selection, request) }
        try await policy.run(call(.write, [nil], request)) { [base] in try await base.removeAll(in: selection, request)
        }
    }

    func renew(_ key: Key) async throws {
        // A call that reaches no server must not count as its answer.
        guard info.capabilities.contains(.metadata) else { return }
        try await policy.run(Call(kind: .update, layer: info, key: key)) { [base] in try await base.renew(key) }
    }

    func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        await base.claim(key, reservation, through: guards.adding(policy, Call(kind: .read, layer: info, key: key)))
    }

    func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key, observer) + [lateWrites.add(observer, forKey: key)]
    }

    /// The layers above have moved on from a disowned write, so they must hear of its end as of someone else's.
    private func call(_ kind: Call.Kind, _ keys: [Key?], _ request: Request) -> Call {
        Call(kind: kind, layer: info, key: keys.count == 1 ? keys[0] : nil) { [lateWrites] in
            request.reservation?.supersede()
            lateWrites.publishDoubt(about: keys, Request())
        }
    }

    private func page(_ fetch: @escaping @Sendable () async throws -> KeyPage<Key>) async throws -> KeyPage<Key> {
        var page = try await policy.run(Call(kind: .read, layer: info, key: nil), fetch)
        if let next = page.next { page.next = { [self] in try await self.page(next) } }
        return page
    }
}
