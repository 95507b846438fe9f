/// A layer that does no work of its own. It states something about its base: a capability, a choice, a handler.
package final class AnnotatingLayer: ForwardingLayer {
    package let info: LayerInfo
    package let base: AnyLayer
    package let shortcuts: Shortcuts

    private let kept: (any Sendable)?

    /// - Parameter kept: Lives as long as this layer.
    init(_ base: AnyLayer, _ info: LayerInfo, shortcuts: Shortcuts? = nil, keeping kept: (any Sendable)? = nil) {
        self.info = info
        self.base = base
        self.shortcuts = shortcuts ?? base.shortcuts
        self.kept = kept
    }

    /// Says that a tier is watched, for a storage that asked for that. Others on the same tier may not have.
    package convenience init(watching base: AnyLayer, keeping watch: (any Sendable)? = nil) {
        let capabilities = base.info.capabilities.union(.watching)
        let info = LayerInfo("watching", over: [base.info], capabilities: capabilities, pace: base.info.pace)
        self.init(base, info, keeping: watch)
    }

    package func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    package func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await base.read(keys, marked(request))
    }

    package func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        try await base.apply(mutations, marked(request))
    }

    package func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await base.edit(key, marked(request), editor)
    }

    package func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }

    /// A choice of stale reads is acted on by ``ReadThrough``, wherever beneath a load happens.
    private func marked(_ request: Request) -> Request {
        var request = request
        request.allow(info.staleness)
        return request
    }
}
