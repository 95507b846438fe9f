/// A conversion between stored values and the ones that callers see, written once for all three storage types.
package struct Codec<Key: Hashable & Sendable, Stored: Sendable, Value: Sendable>: Sendable {
    package typealias Decode = @Sendable (Stored, Key) throws -> Value
    package typealias Encode = @Sendable (Value, Key) throws -> Stored

    private let name: String
    private let isCheap: Bool
    private let decode: Decode?
    private let encode: Encode?

    /// A codec for a read-only or a write-only storage leaves out the other half.
    package init(_ name: String, isCheap: Bool = false, decode: Decode? = nil, encode: Encode? = nil) {
        self.name = name
        self.isCheap = isCheap
        self.decode = decode
        self.encode = encode
    }

    /// Joins two halves.
    init(reading: Self, writing: Self) {
        self.init(reading.name, decode: reading.decode, encode: writing.encode)
    }

    fileprivate func layer(over base: Stack<Key, Stored>) -> AnyLayer {
        MapValuesLayer(base, name: name, isCheap: isCheap, decode: decode, encode: encode)
    }
}

/// A codec's failure with a code and advice of its own. It gains the key and the tier's name on its way out.
package struct CodecFailure: Error {
    package let code: StorageError.Code
    /// Continues the sentence "the value for this key …".
    package let explanation: String

    package init(_ code: StorageError.Code, _ explanation: String) {
        self.code = code
        self.explanation = explanation
    }

    package func error(forKey key: some Sendable, layer: String) -> StorageError {
        StorageError(code, layer: layer, key: key, message: "the value for \(StorageError.quote(key)) \(explanation)")
    }

    /// The bytes are in the codec's format, but damaged.
    package static func corrupt(_ problem: String) -> Self {
        Self(.corrupt, "is damaged: \(problem). Restore it, remove it, or treat undecodable values as misses.")
    }

    static func nestsDeeper(than limit: Int) -> Self {
        Self(.limitExceeded, "nests more than \(limit) levels deep. Flatten it, or keep it as bytes.")
    }

    static func unknownFormat(_ version: Int, of codec: String) -> Self {
        Self(.undecodable, "is in format \(version) of \(codec). It is unchanged. Read it with a newer Larder.")
    }
}

extension StorageProtocol {
    package func mapValues<NewValue>(with codec: Codec<Key, Value, NewValue>) -> Storage<Key, NewValue> {
        Storage(codec.layer(over: asStorage().stack))
    }
}

extension ReadOnlyStorageProtocol {
    package func mapReadValues<NewValue>(with codec: Codec<Key, Value, NewValue>) -> ReadOnlyStorage<Key, NewValue> {
        ReadOnlyStorage(codec.layer(over: asReadOnlyStorage().stack))
    }
}

extension WriteOnlyStorageProtocol {
    package func mapWrittenValues<NewValue>(
        with codec: Codec<Key, Value, NewValue>
    ) -> WriteOnlyStorage<Key, NewValue> {
        WriteOnlyStorage(codec.layer(over: asWriteOnlyStorage().stack))
    }
}
