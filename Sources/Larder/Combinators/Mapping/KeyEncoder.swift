/// Collects what a key encodes into a ``KeySpelling``. It never fails, so it keeps no coding path.
struct KeyEncoder: Encoder, SingleValueEncodingContainer {
    let spelling: KeySpelling

    var codingPath: [any CodingKey] { [] }
    var userInfo: [CodingUserInfoKey: Any] { [:] }

    func container<Name: CodingKey>(keyedBy type: Name.Type) -> KeyedEncodingContainer<Name> {
        KeyedEncodingContainer(Members(spelling: spelling))
    }

    func unkeyedContainer() -> any UnkeyedEncodingContainer {
        spelling.elements = spelling.elements ?? []
        return Elements(spelling: spelling)
    }

    func singleValueContainer() -> any SingleValueEncodingContainer { self }

    func encodeNil() { spelling.scalar = "null" }

    func encode(_ value: some Encodable) throws { try spelling.write(value) }
}

private struct Members<Key: CodingKey>: KeyedEncodingContainerProtocol {
    let spelling: KeySpelling

    var codingPath: [any CodingKey] { [] }

    func encodeNil(forKey key: Key) { member(key.stringValue).encodeNil() }

    func encode(_ value: some Encodable, forKey key: Key) throws { try member(key.stringValue).encode(value) }

    func nestedContainer<Name: CodingKey>(keyedBy type: Name.Type, forKey key: Key) -> KeyedEncodingContainer<Name> {
        member(key.stringValue).container(keyedBy: type)
    }

    func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
        member(key.stringValue).unkeyedContainer()
    }

    func superEncoder() -> any Encoder { member("super") }

    func superEncoder(forKey key: Key) -> any Encoder { member(key.stringValue) }

    private func member(_ name: String) -> KeyEncoder {
        let member = spelling.members[name] ?? KeySpelling()
        spelling.members[name] = member
        return KeyEncoder(spelling: member)
    }
}

private struct Elements: UnkeyedEncodingContainer {
    let spelling: KeySpelling

    var codingPath: [any CodingKey] { [] }
    var count: Int { spelling.elements?.count ?? 0 }

    func encodeNil() { next().encodeNil() }

    func encode(_ value: some Encodable) throws { try next().encode(value) }

    func nestedContainer<Name: CodingKey>(keyedBy type: Name.Type) -> KeyedEncodingContainer<Name> {
        next().container(keyedBy: type)
    }

    func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { next().unkeyedContainer() }

    func superEncoder() -> any Encoder { next() }

    private func next() -> KeyEncoder {
        let element = KeySpelling()
        spelling.elements?.append(element)
        return KeyEncoder(spelling: element)
    }
}
