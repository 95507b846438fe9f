import Foundation

extension JSONValue {
    /// The tree of what a `JSONEncoder` would write for `value`, except that equal values give equal trees.
    ///
    /// `JSONEncoder` writes a set, and a dictionary whose keys are not strings, in the order of this process's hashes.
    /// Here they are sorted.
    ///
    /// - Parameter date: Gives the tree for a date.
    package init(encoding value: some Encodable, date: @escaping (Date) -> JSONValue) throws {
        let encoder = TreeEncoder(date: date)
        try encoder.encode(value)
        self = try encoder.tree()
    }
}

/// Collects what is encoded at one place of a tree. It keeps no coding path, since it refuses no value.
final class TreeEncoder: Encoder, SingleValueEncodingContainer {
    private let date: (Date) -> JSONValue
    private var finished: JSONValue?
    private var elements: [TreeEncoder]?
    private var members: [String: TreeEncoder] = [:]

    fileprivate init(date: @escaping (Date) -> JSONValue) { self.date = date }

    var codingPath: [any CodingKey] { [] }
    var userInfo: [CodingUserInfoKey: Any] { [:] }

    func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
        KeyedEncodingContainer(Members(parent: self))
    }

    func unkeyedContainer() -> any UnkeyedEncodingContainer {
        if elements == nil { elements = [] }
        return Elements(parent: self)
    }

    func singleValueContainer() -> any SingleValueEncodingContainer { self }

    func encodeNil() { finished = .null }

    func encode<Value: Encodable>(_ value: Value) throws {
        finished = leaf(for: value)
        guard finished == .none else { return }
        try value.encode(to: self)
        if let unordered = Value.self as? any Unordered.Type { try sortElements(inRunsOf: unordered.encodedRun) }
    }

    // Here and in the containers, the protocol's defaults for 128 bits would throw.
    func encode(_ value: Int128) { finished = leaf(for: value) }
    func encode(_ value: UInt128) { finished = leaf(for: value) }

    fileprivate func tree() throws -> JSONValue {
        if let finished { return finished }
        if let elements { return .array(try elements.map { try $0.tree() }) }
        return .dictionary(try members.mapValues { try $0.tree() })
    }

    /// By exact type, since a cast would also let an optional or a bridged type through.
    private func leaf<Value>(for value: Value) -> JSONValue? {
        switch Value.self {
        case is String.Type: (value as? String).map(JSONValue.string)
        case is Bool.Type: (value as? Bool).map(JSONValue.bool)
        case is Double.Type, is Float.Type: Double("\(value)").map(Self.leaf(forReal:))
        case is Decimal.Type: (value as? Decimal).map { .number(ExactNumber(decimal: $0)) }
        case is Date.Type: (value as? Date).map(date)
        case is URL.Type: (value as? URL).map { .string($0.absoluteString) }
        case is Data.Type: (value as? Data).map { .string($0.base64EncodedString()) }
        case is any FixedWidthInteger.Type: (value as? any BinaryInteger).map { .number(ExactNumber($0)) }
        default: .none
        }
    }

    /// As a number, NaN would differ from itself.
    private static func leaf(forReal real: Double) -> JSONValue {
        real.isFinite ? .number(ExactNumber(real)) : .string(real.description)
    }

    private func sortElements(inRunsOf length: Int) throws {
        guard let trees = try elements?.map({ try $0.tree() }) else { return }
        let runs = try stride(from: 0, to: trees.count, by: length).map { start in
            (
                text: String(decoding: try trees[start].serialized(), as: UTF8.self),
                trees: trees[start...].prefix(length)
            )
        }
        finished = .array(runs.sorted { $0.text < $1.text }.flatMap(\.trees))
    }

    private func member(_ name: String) -> TreeEncoder {
        let member = members[name] ?? TreeEncoder(date: date)
        members[name] = member
        return member
    }

    private func nextElement() -> TreeEncoder {
        let element = TreeEncoder(date: date)
        elements?.append(element)
        return element
    }
}

extension TreeEncoder {
    private struct Members<Key: CodingKey>: KeyedEncodingContainerProtocol {
        let parent: TreeEncoder

        var codingPath: [any CodingKey] { [] }

        func encodeNil(forKey key: Key) { parent.member(key.stringValue).encodeNil() }

        func encode(_ value: some Encodable, forKey key: Key) throws {
            try parent.member(key.stringValue).encode(value)
        }

        func encode(_ value: Int128, forKey key: Key) { parent.member(key.stringValue).encode(value) }
        func encode(_ value: UInt128, forKey key: Key) { parent.member(key.stringValue).encode(value) }

        func nestedContainer<Name>(keyedBy type: Name.Type, forKey key: Key) -> KeyedEncodingContainer<Name> {
            parent.member(key.stringValue).container(keyedBy: type)
        }

        func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
            parent.member(key.stringValue).unkeyedContainer()
        }

        func superEncoder() -> any Encoder { parent.member("super") }

        func superEncoder(forKey key: Key) -> any Encoder { parent.member(key.stringValue) }
    }

    private struct Elements: UnkeyedEncodingContainer {
        let parent: TreeEncoder

        var codingPath: [any CodingKey] { [] }
        var count: Int { parent.elements?.count ?? 0 }

        func encodeNil() { parent.nextElement().encodeNil() }

        func encode(_ value: some Encodable) throws { try parent.nextElement().encode(value) }

        func encode(_ value: Int128) { parent.nextElement().encode(value) }
        func encode(_ value: UInt128) { parent.nextElement().encode(value) }

        func nestedContainer<Name>(keyedBy type: Name.Type) -> KeyedEncodingContainer<Name> {
            parent.nextElement().container(keyedBy: type)
        }

        func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { parent.nextElement().unkeyedContainer() }

        func superEncoder() -> any Encoder { parent.nextElement() }
    }
}

/// A collection that is encoded as an array whose order means nothing.
private protocol Unordered {
    /// How many elements of that array belong together.
    static var encodedRun: Int { get }
}

extension Set: Unordered {
    fileprivate static var encodedRun: Int { 1 }
}

extension Dictionary: Unordered {
    fileprivate static var encodedRun: Int { 2 }
}
