import Foundation

extension StorageProtocol where Value == Data {
    /// Stores a `Codable` type as a property list.
    ///
    ///     let cities = disk.mapPlistObject(City.self)
    ///
    /// The default encoder writes the binary format, in which dates are exact; XML keeps whole seconds. Either is
    /// read. Any type can stand at the top level. Do not change a coder after passing it in.
    public func mapPlistObject<Object: Codable & Sendable>(
        _ type: Object.Type, decoder: PropertyListDecoder = PropertyListDecoder(),
        encoder: PropertyListEncoder = PropertyListEncoder()
    ) -> Storage<Key, Object> {
        mapValues(with: Codec(reading: .plist(decoder), writing: .plist(encoder)))
    }

    /// Shows property lists of any shape as a tree. It writes `format`, and reads every format.
    public func mapPlist(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> Storage<Key, PropertyListValue> {
        mapValues(with: .plistTree(format))
    }

    /// Shows property lists as dictionaries. One with anything else at its top level is `.undecodable`.
    public func mapPlistDictionary(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> Storage<Key, [String: PropertyListValue]> {
        mapValues(with: .plistDictionary(format))
    }
}

extension ReadOnlyStorageProtocol where Value == Data {
    /// Decodes property lists as a `Decodable` type.
    public func mapPlistObject<Object: Decodable & Sendable>(
        _ type: Object.Type, decoder: PropertyListDecoder = PropertyListDecoder()
    ) -> ReadOnlyStorage<Key, Object> {
        mapReadValues(with: .plist(decoder))
    }

    /// Shows property lists of any shape as a tree. It reads every format, whichever is given.
    public func mapPlist(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> ReadOnlyStorage<Key, PropertyListValue> {
        mapReadValues(with: .plistTree(format))
    }

    /// Shows property lists as dictionaries. It reads every format, whichever is given.
    public func mapPlistDictionary(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> ReadOnlyStorage<Key, [String: PropertyListValue]> {
        mapReadValues(with: .plistDictionary(format))
    }
}

extension WriteOnlyStorageProtocol where Value == Data {
    /// Writes an `Encodable` type as a property list.
    public func mapPlistObject<Object: Encodable & Sendable>(
        _ type: Object.Type, encoder: PropertyListEncoder = PropertyListEncoder()
    ) -> WriteOnlyStorage<Key, Object> {
        mapWrittenValues(with: .plist(encoder))
    }

    /// Writes trees as property lists.
    public func mapPlist(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> WriteOnlyStorage<Key, PropertyListValue> {
        mapWrittenValues(with: .plistTree(format))
    }

    /// Writes dictionaries as property lists.
    public func mapPlistDictionary(
        format: PropertyListSerialization.PropertyListFormat = .binary
    ) -> WriteOnlyStorage<Key, [String: PropertyListValue]> {
        mapWrittenValues(with: .plistDictionary(format))
    }
}

extension Codec where Stored == Data {
    private static var plistName: String { "mapPlistObject(\(Value.self))" }

    fileprivate static func plist(_ decoder: PropertyListDecoder) -> Self where Value: Decodable {
        Codec(plistName, decode: { data, _ in try decoder.decodeStored(Value.self, from: data) })
    }

    fileprivate static func plist(_ encoder: PropertyListEncoder) -> Self where Value: Encodable {
        Codec(plistName, encode: { value, _ in try encoder.encodeAllowingScalars(value) })
    }

    fileprivate static func plistTree(_ format: PropertyListSerialization.PropertyListFormat) -> Self
    where Value == PropertyListValue {
        Codec("mapPlist") { data, _ in
            try PropertyListValue(stored: data)
        } encode: { tree, _ in
            try tree.serialized(as: format)
        }
    }

    fileprivate static func plistDictionary(_ format: PropertyListSerialization.PropertyListFormat) -> Self
    where Value == [String: PropertyListValue] {
        Codec("mapPlistDictionary") { data, _ in
            guard let members = try PropertyListValue(stored: data).dictionary else {
                throw MalformedBytes("its top level is not a dictionary")
            }
            return members
        } encode: { members, _ in
            try PropertyListValue.dictionary(members).serialized(as: format)
        }
    }
}

extension PropertyListDecoder {
    func decodeStored<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value {
        try Nesting.decode(depth: data.propertyListDepth()) { try decode(type, from: data) }
    }
}

extension PropertyListEncoder {
    /// The format allows a scalar at the top level and the decoder reads one, but the encoder only writes it nested.
    func encodeAllowingScalars<Value: Encodable>(_ value: Value) throws -> Data {
        do {
            return try Nesting.walk(Value.self) { try encode(value) }
        } catch EncodingError.invalidValue(_, let context) where context.codingPath.isEmpty {
            // The encoder wraps what a value throws.
            if let failure = context.underlyingError as? CodecFailure { throw failure }
            guard let scalar = try PropertyListValue(serialized: encode([value]))[0] else {
                throw EncodingError.invalidValue(value, context)
            }
            return try scalar.serialized(as: outputFormat)
        }
    }
}
