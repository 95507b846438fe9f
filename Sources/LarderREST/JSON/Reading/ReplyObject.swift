import Larder

/// An object in a reply. A field that it lacks is taken from the previous value, unless that has another id.
final class ReplyObject<Key: CodingKey>: UniformKeyedContainer {
    private let decoder: ReplyDecoder
    private let previous: [String: EncodedTree]?
    private var names: MemberNames
    /// Whether the model has asked which names there are, as a dictionary does. They then show no habit of the server's.
    private var hasListedNames = false

    init(_ decoder: ReplyDecoder) throws {
        var names = MemberNames(try decoder.members())
        var previous = decoder.previous
        if let name = previous?.idName, let old = previous.flatMap(Identity.init),
            let new = Identity(names.member(for: name)?.value), new != old
        {
            previous = nil
        }
        (self.decoder, self.names, self.previous) = (decoder, names, previous?.members)
    }

    var codingPath: [any CodingKey] { decoder.codingPath }

    /// Only the reply's own, so that it replaces the keys of a dictionary and the case of an enumeration.
    var allKeys: [Key] {
        hasListedNames = true
        return names.all.compactMap { Key(stringValue: $0) }
    }

    func contains(_ key: Key) -> Bool { names.member(for: key.stringValue) != nil || previous?[key.stringValue] != nil }

    func decodeNil(forKey key: Key) throws -> Bool { try place(of: key).decodeNil() }

    func required<Value: Decodable>(_ key: Key) throws -> Value { try decode(Value.self, at: place(of: key)) }

    private func decode<Value: Decodable>(_ type: Value.Type, at member: ReplyDecoder) throws -> Value {
        do {
            return try member.decode(type)
        } catch {
            guard decoder.session.isLenient, let old = member.previous else { throw error }
            let kept = try decoder.borrowing(old, at: member.place).decode(type)
            decoder.session.skip(error)
            return kept
        }
    }

    func optional<Value: Decodable>(_ key: Key) throws -> Value? {
        guard contains(key) else { return nil }
        let member = try place(of: key)
        if member.decodeNil() || member.isBlank(for: Value.self) { return nil }
        do {
            return try decode(Value.self, at: member)
        } catch {
            guard decoder.session.isLenient else { throw error }
            decoder.session.skip(error)
            return nil
        }
    }

    func nestedContainer<Nested>(keyedBy type: Nested.Type, forKey key: Key) throws -> KeyedDecodingContainer<Nested> {
        try place(of: key).container(keyedBy: type)
    }

    func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
        try place(of: key).unkeyedContainer()
    }

    func superDecoder() throws -> any Decoder { try place(of: JSONKey("super")) }

    func superDecoder(forKey key: Key) throws -> any Decoder { try place(of: key) }

    private func place(of key: some CodingKey) throws -> ReplyDecoder {
        let name = key.stringValue
        guard let member = names.member(for: name) else {
            guard let old = previous?[name] else { throw decoder.missing(key) }
            return try decoder.borrowing(old, at: .member(key, of: decoder.place))
        }
        if !hasListedNames { decoder.session.notes?.note(name, spelledAs: member.name) }
        return try decoder.inner(
            member.value, at: .member(JSONKey(member.name), of: decoder.place), previous: previous?[name])
    }
}
