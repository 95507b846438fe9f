import Foundation

extension StorageProtocol where Value == Data {
    /// Stores a `Codable` type as JSON.
    ///
    ///     let cities = disk.mapJSONObject(City.self)
    ///
    /// With the default coders, dates are exact. Any type can stand at the top level, and a stored nil is not a miss.
    /// JSON in UTF-16, or with a byte-order mark, is read too. Do not change a coder after passing it in.
    public func mapJSONObject<Object: Codable & Sendable>(
        _ type: Object.Type, decoder: JSONDecoder = JSONDecoder(), encoder: JSONEncoder = JSONEncoder()
    ) -> Storage<Key, Object> {
        mapValues(with: Codec(reading: .json(decoder), writing: .json(encoder)))
    }

    /// Shows JSON of any shape as a tree. Objects are written with their keys sorted.
    public func mapJSON() -> Storage<Key, JSONValue> { mapValues(with: .jsonTree) }

    /// Shows JSON objects as dictionaries. Any other JSON is `.undecodable`.
    public func mapJSONDictionary() -> Storage<Key, [String: JSONValue]> { mapValues(with: .jsonDictionary) }
}

extension ReadOnlyStorageProtocol where Value == Data {
    /// Decodes JSON as a `Decodable` type.
    public func mapJSONObject<Object: Decodable & Sendable>(
        _ type: Object.Type, decoder: JSONDecoder = JSONDecoder()
    ) -> ReadOnlyStorage<Key, Object> {
        mapReadValues(with: .json(decoder))
    }

    /// Shows JSON of any shape as a tree.
    public func mapJSON() -> ReadOnlyStorage<Key, JSONValue> { mapReadValues(with: .jsonTree) }

    /// Shows JSON objects as dictionaries. Any other JSON is `.undecodable`.
    public func mapJSONDictionary() -> ReadOnlyStorage<Key, [String: JSONValue]> {
        mapReadValues(with: .jsonDictionary)
    }
}

extension WriteOnlyStorageProtocol where Value == Data {
    /// Writes an `Encodable` type as JSON.
    public func mapJSONObject<Object: Encodable & Sendable>(
        _ type: Object.Type, encoder: JSONEncoder = JSONEncoder()
    ) -> WriteOnlyStorage<Key, Object> {
        mapWrittenValues(with: .json(encoder))
    }

    /// Writes trees as JSON, with the keys of objects sorted.
    public func mapJSON() -> WriteOnlyStorage<Key, JSONValue> { mapWrittenValues(with: .jsonTree) }

    /// Writes dictionaries as JSON objects, with their keys sorted.
    public func mapJSONDictionary() -> WriteOnlyStorage<Key, [String: JSONValue]> {
        mapWrittenValues(with: .jsonDictionary)
    }
}

extension Codec where Stored == Data {
    private static var jsonName: String { "mapJSONObject(\(Value.self))" }

    fileprivate static func json(_ decoder: JSONDecoder) -> Self where Value: Decodable {
        Codec(jsonName, decode: { data, _ in try data.parseJSON { try decoder.decode(Value.self, from: $0) } })
    }

    fileprivate static func json(_ encoder: JSONEncoder) -> Self where Value: Encodable {
        Codec(jsonName, encode: { value, _ in try Nesting.walk(Value.self) { try encoder.encode(value) } })
    }
}

extension Codec where Stored == Data, Value: Codable {
    /// The JSON of the default coders, in which the numbers of a ``JSONValue`` also keep more than 38 digits.
    static var exactJSON: Self {
        Codec(jsonName) { data, _ in
            try ExactJSONDecoder.decode(Value.self, from: data)
        } encode: { value, _ in
            try Nesting.walk(Value.self) {
                try EncodedTree(encoding: value).tree.serialized(depthLimit: Nesting.modelDepthLimit)
            }
        }
    }
}

extension Codec where Stored == Data, Value == JSONValue {
    fileprivate static var jsonTree: Self {
        Codec(jsonName) { data, _ in
            try JSONValue(parsing: data)
        } encode: { tree, _ in
            try tree.serialized()
        }
    }
}

extension Codec where Stored == Data, Value == [String: JSONValue] {
    fileprivate static var jsonDictionary: Self {
        Codec(jsonName) { data, _ in
            guard let members = try JSONValue(parsing: data).dictionary else {
                throw MalformedBytes("its top level is not an object")
            }
            return members
        } encode: { members, _ in
            try JSONValue.dictionary(members).serialized()
        }
    }
}

extension Data {
    /// Lets `decode` read these bytes, and tells a syntax error from JSON of the wrong shape.
    func parseJSON<Value>(with decode: (Data) throws -> Value) throws -> Value {
        do {
            if isShallowUTF8 { return try decode(self) }
            let json = try jsonInUTF8()
            return try Nesting.decode(depth: json.jsonDepth) { try decode(json) }
        } catch {
            throw syntaxError(behind: error) ?? error
        }
    }

    /// Where these bytes are not JSON, and why. Foundation's own account of that quotes them.
    @inline(never)
    private func syntaxError(behind error: any Error) -> MalformedBytes? {
        guard case DecodingError.dataCorrupted(let context) = error, context.debugDescription.contains("not valid JSON")
        else { return nil }
        return Result { try JSONValue(parsing: self) }.failure as? MalformedBytes
            ?? MalformedBytes("it is not valid JSON")
    }
}
