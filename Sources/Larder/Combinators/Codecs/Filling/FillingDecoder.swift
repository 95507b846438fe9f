import Foundation

/// What to ask a JSON decoder for, so that a value and all within it are filled from the current ``FieldDefaults``.
struct Filled<Value: Decodable>: Decodable {
    let value: Value

    init(from decoder: any Decoder) throws {
        if isJSONLeaf(Value.self) {
            value = try decoder.singleValueContainer().decode(Value.self)
        } else if let type = Value.self as? any FilledDictionary.Type,
            let entries = try type.init(filling: decoder) as? Value
        {
            value = entries
        } else {
            value = try Value(from: FillingDecoder(base: decoder))
        }
    }
}

/// `JSONDecoder` spares a dictionary's keys its key strategy, but only if it is asked for a dictionary.
private protocol FilledDictionary {
    init(filling decoder: any Decoder) throws
}

extension Dictionary: FilledDictionary where Key: Decodable, Value: Decodable {
    fileprivate init(filling decoder: any Decoder) throws {
        self = try decoder.singleValueContainer().decode([Key: Filled<Value>].self).mapValues(\.value)
    }
}

private struct FillingDecoder: Decoder {
    let base: any Decoder

    var codingPath: [any CodingKey] { base.codingPath }
    var userInfo: [CodingUserInfoKey: Any] { base.userInfo }

    func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
        KeyedDecodingContainer(Members(base: try base.container(keyedBy: type)))
    }

    func unkeyedContainer() throws -> any UnkeyedDecodingContainer { Elements(base: try base.unkeyedContainer()) }

    func singleValueContainer() throws -> any SingleValueDecodingContainer {
        Single(base: try base.singleValueContainer())
    }
}

/// `allKeys` and `contains` tell what is stored, since enums and hand-written decoders choose a form by them.
private struct Members<Key: CodingKey>: UniformKeyedContainer {
    let base: KeyedDecodingContainer<Key>

    var codingPath: [any CodingKey] { base.codingPath }
    var allKeys: [Key] { base.allKeys }

    func contains(_ key: Key) -> Bool { base.contains(key) }

    func decodeNil(forKey key: Key) throws -> Bool { try standIn(for: key)?.decodeNil() ?? base.decodeNil(forKey: key) }

    func nestedContainer<Name>(keyedBy type: Name.Type, forKey key: Key) throws -> KeyedDecodingContainer<Name> {
        try standIn(for: key)?.container(keyedBy: type)
            ?? KeyedDecodingContainer(Members<Name>(base: base.nestedContainer(keyedBy: type, forKey: key)))
    }

    func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
        try standIn(for: key)?.unkeyedContainer() ?? Elements(base: base.nestedUnkeyedContainer(forKey: key))
    }

    func superDecoder() throws -> any Decoder { FillingDecoder(base: try base.superDecoder()) }

    func superDecoder(forKey key: Key) throws -> any Decoder {
        if let standIn = try standIn(for: key) { return standIn }
        return FillingDecoder(base: try base.superDecoder(forKey: key))
    }

    func required<Value: Decodable>(_ key: Key) throws -> Value {
        if let json = try defaultJSON(for: key) { return try FieldDefaults.decodeDefault(Value.self, from: json) }
        return try base.decode(Filled<Value>.self, forKey: key).value
    }

    func optional<Value: Decodable>(_ key: Key) throws -> Value? {
        if base.contains(key) { return try base.decodeIfPresent(Filled<Value>.self, forKey: key)?.value }
        guard FieldDefaults.current?.fillsOptionals == true, let json = try defaultJSON(for: key) else { return nil }
        return try FieldDefaults.decodeDefault(Value?.self, from: json)
    }

    private func standIn(for key: Key) throws -> ExactJSONDecoder? {
        try defaultJSON(for: key).map { ExactJSONDecoder(try JSONText($0)) }
    }

    /// Nil if the member is stored, or has no default.
    private func defaultJSON(for key: Key) throws -> Data? {
        base.contains(key) ? nil : try FieldDefaults.current?.json(for: key, at: codingPath)
    }
}

private struct Elements: UnkeyedDecodingContainer {
    var base: any UnkeyedDecodingContainer

    var codingPath: [any CodingKey] { base.codingPath }
    var count: Int? { base.count }
    var isAtEnd: Bool { base.isAtEnd }
    var currentIndex: Int { base.currentIndex }

    mutating func decodeNil() throws -> Bool { try base.decodeNil() }

    mutating func decode<Value: Decodable>(_: Value.Type) throws -> Value { try base.decode(Filled<Value>.self).value }
    mutating func decode(_ type: Int128.Type) throws -> Int128 { try base.decode(type) }
    mutating func decode(_ type: UInt128.Type) throws -> UInt128 { try base.decode(type) }

    mutating func nestedContainer<Name>(keyedBy type: Name.Type) throws -> KeyedDecodingContainer<Name> {
        KeyedDecodingContainer(Members(base: try base.nestedContainer(keyedBy: type)))
    }

    mutating func nestedUnkeyedContainer() throws -> any UnkeyedDecodingContainer {
        Elements(base: try base.nestedUnkeyedContainer())
    }

    mutating func superDecoder() throws -> any Decoder { FillingDecoder(base: try base.superDecoder()) }
}

private struct Single: SingleValueDecodingContainer {
    let base: any SingleValueDecodingContainer

    var codingPath: [any CodingKey] { base.codingPath }

    func decodeNil() -> Bool { base.decodeNil() }

    func decode<Value: Decodable>(_: Value.Type) throws -> Value { try base.decode(Filled<Value>.self).value }
    func decode(_ type: Int128.Type) throws -> Int128 { try base.decode(type) }
    func decode(_ type: UInt128.Type) throws -> UInt128 { try base.decode(type) }
}
