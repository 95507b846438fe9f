/// A keyed container that decodes members of every type in the same two ways.
///
/// `KeyedDecodingContainerProtocol` has defaults for some types, which would win over a container's generic methods.
@usableFromInline
package protocol UniformKeyedContainer: KeyedDecodingContainerProtocol {
    func required<Value: Decodable>(_ key: Key) throws -> Value
    func optional<Value: Decodable>(_ key: Key) throws -> Value?
}

// Inlinable, so that a container of another module is still specialized for each type.
extension UniformKeyedContainer {
    @inlinable package func decode<Value: Decodable>(_: Value.Type, forKey key: Key) throws -> Value {
        try required(key)
    }
    @inlinable package func decode(_: Int128.Type, forKey key: Key) throws -> Int128 { try required(key) }
    @inlinable package func decode(_: UInt128.Type, forKey key: Key) throws -> UInt128 { try required(key) }

    @inlinable package func decodeIfPresent<Value: Decodable>(_: Value.Type, forKey key: Key) throws -> Value? {
        try optional(key)
    }

    @inlinable package func decodeIfPresent(_: Bool.Type, forKey key: Key) throws -> Bool? { try optional(key) }
    @inlinable package func decodeIfPresent(_: String.Type, forKey key: Key) throws -> String? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Double.Type, forKey key: Key) throws -> Double? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Float.Type, forKey key: Key) throws -> Float? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int.Type, forKey key: Key) throws -> Int? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int8.Type, forKey key: Key) throws -> Int8? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int16.Type, forKey key: Key) throws -> Int16? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int32.Type, forKey key: Key) throws -> Int32? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int64.Type, forKey key: Key) throws -> Int64? { try optional(key) }
    @inlinable package func decodeIfPresent(_: Int128.Type, forKey key: Key) throws -> Int128? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt.Type, forKey key: Key) throws -> UInt? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt8.Type, forKey key: Key) throws -> UInt8? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt16.Type, forKey key: Key) throws -> UInt16? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt32.Type, forKey key: Key) throws -> UInt32? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt64.Type, forKey key: Key) throws -> UInt64? { try optional(key) }
    @inlinable package func decodeIfPresent(_: UInt128.Type, forKey key: Key) throws -> UInt128? { try optional(key) }
}
