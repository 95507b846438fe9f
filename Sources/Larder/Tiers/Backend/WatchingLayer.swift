/// Says that a tier is watched, for a storage that asked for that. Others on the same tier may not have.
package final class WatchingLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    package let info: LayerInfo
    package let base: any Layer<Key, Value>

    private let watch: (any Sendable)?

    /// - Parameter watch: Is kept alive with this layer.
    package init(_ base: any Layer<Key, Value>, keeping watch: (any Sendable)? = nil) {
        info = LayerInfo("watching", over: [base.info], capabilities: base.info.capabilities.union(.watching))
        self.base = base
        self.watch = watch
    }
}
