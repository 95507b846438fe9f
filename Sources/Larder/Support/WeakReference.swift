/// Refers to an object without keeping it alive.
///
/// A class, because Swift 6.3 can mistake a missing struct with a weak field for a present one.
/// Unchecked: `object` is only written once, and loading a weak reference is atomic.
package final class WeakReference<Object: AnyObject>: @unchecked Sendable {
    package private(set) weak var object: Object?

    package init(_ object: Object) { self.object = object }
}
