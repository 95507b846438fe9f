/// A call that reached a ``ScriptedStorage``.
///
///     #expect(back.calls == [.retrieve("a"), .set(1, forKey: "a")])
///
/// A batch appears as one call for each key.
public struct ScriptedCall<Key: Hashable & Sendable, Value: Sendable>: Sendable, CustomStringConvertible {
    /// What was asked for.
    public let operation: ScriptedOperation
    /// The key, if the call had one.
    public let key: Key?
    /// The value of a `set`.
    public let value: Value?

    /// A read of `key`.
    public static func retrieve(_ key: Key) -> Self { Self(operation: .retrieve, key: key, value: nil) }

    /// A write of `value`.
    public static func set(_ value: Value, forKey key: Key) -> Self { Self(operation: .set, key: key, value: value) }

    /// A removal of `key`.
    public static func remove(_ key: Key) -> Self { Self(operation: .remove, key: key, value: nil) }

    /// A clearing: of everything, of a namespace or of a tag.
    public static var removeAll: Self { Self(operation: .removeAll, key: nil, value: nil) }

    /// A listing.
    public static var keys: Self { Self(operation: .keys, key: nil, value: nil) }

    /// The operation with its arguments.
    public var description: String {
        let arguments = [value.map { "\($0)" }, key.map { "forKey: \($0)" }].compactMap(\.self)
        return "\(operation)(\(arguments.joined(separator: ", ")))"
    }
}

extension ScriptedCall: Equatable where Value: Equatable {}

/// The kind of a ``ScriptedCall``. Later versions may add more.
public struct ScriptedOperation: Hashable, Sendable, CustomStringConvertible {
    /// The operation's name.
    public let description: String

    /// A read.
    public static let retrieve: Self = Self(description: "retrieve")
    /// A write of a value.
    public static let set: Self = Self(description: "set")
    /// A removal.
    public static let remove: Self = Self(description: "remove")
    /// A clearing.
    public static let removeAll: Self = Self(description: "removeAll")
    /// A listing.
    public static let keys: Self = Self(description: "keys")
}
