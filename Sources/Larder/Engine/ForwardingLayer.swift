/// A layer over one other with the same keys. It passes on whatever it does not implement.
package protocol KeyPreservingLayer: Layer {
    associatedtype BaseValue: Sendable

    var base: any Layer<Key, BaseValue> { get }
}

extension KeyPreservingLayer {
    package func keys(in selection: Selection<Key>) async throws -> KeyPage<Key> {
        try await base.keys(in: selection)
    }

    package func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        try await base.removeAll(in: selection, request)
    }

    package func renew(_ key: Key) async throws { try await base.renew(key) }

    package func reserve(_ keys: [Key], _ reservation: Reservation) { base.reserve(keys, reservation) }

    package func claim(_ key: Key, _ reservation: Reservation, through guards: Guards) async {
        await base.claim(key, reservation, through: guards)
    }

    package func invalidate(_ target: Target<Key>, sparing authors: [Author]) -> Bool {
        base.invalidate(target, sparing: authors)
    }
}

/// A layer over one other with the same keys and values. It passes on whatever it does not implement.
///
/// A layer that changes `read` must also say what `read(batch:_:)` does.
package protocol ForwardingLayer: KeyPreservingLayer where BaseValue == Value {}

extension ForwardingLayer {
    package var shortcuts: Shortcuts<Key, Value> { base.shortcuts }

    package func peek(_ key: Key) -> Entry<Value>? { base.peek(key) }

    package func read(_ key: Key, _ request: Request) async throws -> Entry<Value>? {
        try await base.read(key, request)
    }

    package func read(batch keys: [Key], _ request: Request) async throws -> [Key: Entry<Value>] {
        try await base.read(batch: keys, request)
    }

    package func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]?
    {
        try await base.apply(mutations, request)
    }

    package func update(
        _ key: Key, _ request: Request, _ transform: @escaping Transform<Value>
    ) async throws -> Entry<Value>? {
        try await base.update(key, request, transform)
    }

    package func observe(_ key: Key?, _ observer: Observer<Key, Value>) -> [Registration] {
        base.observe(key, observer)
    }
}
