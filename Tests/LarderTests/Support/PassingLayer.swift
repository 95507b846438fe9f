import Larder

/// A layer for tests that passes values on unchanged, so that it need only say what it does differently.
protocol PassingLayer: ForwardingLayer where BaseValue == Value {}

extension PassingLayer {
    var shortcuts: Shortcuts { Shortcuts() }

    func peek(_ key: Key) -> Entry<Value>? { base.peek(key) }

    func read(_ keys: Batch<Key>, _ request: Request) async -> Batch<Reading<Value>> { await base.read(keys, request) }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        try await base.apply(mutations, request)
    }

    func edit(_ key: Key, _ request: Request, _ editor: @escaping Editor<Value>) async throws -> Steps<Value> {
        try await base.edit(key, request, editor)
    }
}
