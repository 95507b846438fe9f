// Generic code that the compiler cannot specialize looks up type metadata at every step, and that cost more than all
// the engine's work. So a call boxes its key and value once, and the layers in between are not generic.

/// A key of any type, hashed once.
package struct AnyKey: Hashable, Sendable, CustomStringConvertible, CustomDebugStringConvertible {
    private let box: AnyBox
    /// The `hashValue` of the key itself.
    let keyHash: Int

    package init<Key: Hashable & Sendable>(_ key: Key) {
        box = KeyBox(key)
        keyHash = key.hashValue
    }

    package func `as`<Key: Sendable>(_ type: Key.Type = Key.self) -> Key { box.contents(as: type) }

    var base: any Sendable { box.contents }
    package var description: String { String(describing: base) }
    package var debugDescription: String { String(reflecting: base) }

    package func hash(into hasher: inout Hasher) { hasher.combine(keyHash) }

    package static func == (first: AnyKey, second: AnyKey) -> Bool {
        first.box === second.box || (first.keyHash == second.keyHash && first.box.isEqual(to: second.box))
    }
}

/// A value of any type.
package struct AnyValue: Sendable {
    private let box: AnyBox

    package init<Value: Sendable>(_ value: Value) { box = Box(value) }

    package func `as`<Value: Sendable>(_ type: Value.Type = Value.self) -> Value { box.contents(as: type) }
}

/// Unchecked: a class that has subclasses cannot be checked. They only hold a constant that is `Sendable`.
private class AnyBox: @unchecked Sendable {
    var contents: any Sendable { () }

    func isEqual(to other: AnyBox) -> Bool { false }

    /// Safe, because the public combinators only join layers whose types match. A debug build checks it.
    final func contents<Contents: Sendable>(as _: Contents.Type) -> Contents {
        unsafeDowncast(self, to: Box<Contents>.self).value
    }
}

/// Unchecked: see ``AnyBox``.
private class Box<Value: Sendable>: AnyBox, @unchecked Sendable {
    final let value: Value

    init(_ value: Value) { self.value = value }

    override var contents: any Sendable { value }
}

/// Unchecked: see ``AnyBox``.
private final class KeyBox<Key: Hashable & Sendable>: Box<Key>, @unchecked Sendable {
    override func isEqual(to other: AnyBox) -> Bool { value == other.contents(as: Key.self) }
}

package typealias AnyLayer = any Layer<AnyKey, AnyValue>
package typealias AnyEntry = Entry<AnyValue>
package typealias AnyMutation = Mutation<AnyKey, AnyValue>
package typealias AnyEditor = Editor<AnyValue>
package typealias AnySteps = Steps<AnyValue>
package typealias AnyObserver = Observer<AnyKey, AnyValue>
package typealias Readings = Batch<Reading<AnyValue>>
