#if canImport(SwiftUI)
import Foundation
import SwiftUI

extension Stored: DynamicProperty {
    /// A binding to the value, for a control: `Toggle("Muted", isOn: $isMuted.binding)`.
    public var binding: Binding<Value> { Bindable(slot).value }

    /// A binding that updates one part of the value, and leaves the others as they are stored.
    public func binding<Part: Sendable>(for keyPath: WritableKeyPath<Value, Part> & Sendable) -> Binding<Part> {
        Binding(get: { self[keyPath] }, set: { self[keyPath] = $0 })
    }

    /// SwiftUI calls this before it asks a view for its body.
    public nonisolated func update() {
        // SwiftUI does not promise the main thread here. Skipping the handover costs at most a second load.
        guard Thread.isMainThread else { return }
        MainActor.assumeIsolated { succeed(in: lineage.wrappedValue) }
    }
}

extension ObservedValue {
    /// A binding to ``subscript(default:)``. Unlike `$profile[default: x]`, it does not need a `Hashable` value.
    public func binding(default fallback: Value) -> Binding<Value> {
        Binding(get: { self[default: fallback] }, set: { self[default: fallback] = $0 })
    }
}
#endif
