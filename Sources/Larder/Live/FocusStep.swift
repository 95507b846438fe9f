/// The way from a value to one of its parts.
package struct FocusStep<Whole: Sendable, Part: Sendable>: Sendable {
    package let get: @Sendable (Whole) -> Part
    package let set: @Sendable (inout Whole, Part) throws -> Void
    /// What to set in order to remove the part. Without it, a removal sets the default.
    package let absent: Part?

    package init(
        absent: Part?, get: @escaping @Sendable (Whole) -> Part,
        set: @escaping @Sendable (inout Whole, Part) throws -> Void
    ) {
        self.absent = absent
        self.get = get
        self.set = set
    }

    package init(_ keyPath: WritableKeyPath<Whole, Part> & Sendable) {
        self.init(absent: nilValue(of: Part.self), get: { $0[keyPath: keyPath] }, set: { $0[keyPath: keyPath] = $1 })
    }
}

/// Lets generic code tell an optional from any other type.
private protocol AnyOptional {
    static var absent: Self { get }
    var isAbsent: Bool { get }
}

extension Optional: AnyOptional {
    fileprivate static var absent: Self { .none }
    fileprivate var isAbsent: Bool { self == nil }
}

/// The type's own nil, if it is an optional.
private func nilValue<Value>(of type: Value.Type) -> Value? {
    guard let optional = type as? any AnyOptional.Type else { return .none }
    return optional.absent as? Value
}

func isNil<Value>(_ value: Value) -> Bool {
    Value.self is any AnyOptional.Type && (value as? any AnyOptional)?.isAbsent == true
}
