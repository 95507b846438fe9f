import Foundation

extension StorageProtocol where Value == Data {
    /// Shows the bytes as text.
    ///
    ///     let notes = disk.mapString()
    ///
    /// Nothing is replaced or dropped: bytes that are not valid in `encoding` are `.undecodable`, and text that it
    /// cannot hold is `.unencodable`. A byte-order mark is not part of the text.
    public func mapString(withEncoding encoding: String.Encoding = .utf8) -> Storage<Key, String> {
        mapValues(with: .string(encoding))
    }
}

extension ReadOnlyStorageProtocol where Value == Data {
    /// Shows the bytes as text. Bytes that are not valid in `encoding` are `.undecodable`.
    public func mapString(withEncoding encoding: String.Encoding = .utf8) -> ReadOnlyStorage<Key, String> {
        mapReadValues(with: .string(encoding))
    }
}

extension WriteOnlyStorageProtocol where Value == Data {
    /// Takes text. Text that `encoding` cannot hold is `.unencodable`.
    public func mapString(withEncoding encoding: String.Encoding = .utf8) -> WriteOnlyStorage<Key, String> {
        mapWrittenValues(with: .string(encoding))
    }
}

extension Codec where Stored == Data, Value == String {
    fileprivate static func string(_ encoding: String.Encoding) -> Self {
        let (unitSize, mark) = encoding.layout
        return Codec("mapString") { data, _ in
            let bytes = data.dropFirst(data.starts(with: mark) ? mark.count : 0)
            // Foundation would drop a second mark from UTF-8, and half a code unit from the end of wider text.
            let text =
                encoding == .utf8 ? String(validating: bytes, as: UTF8.self) : String(data: bytes, encoding: encoding)
            guard let text, bytes.count.isMultiple(of: unitSize) else {
                throw MalformedBytes("it is not text in the given encoding")
            }
            return text
        } encode: { text, _ in
            guard let data = text.data(using: encoding) else {
                throw MalformedBytes("it has characters that the given encoding lacks")
            }
            // Reading drops one mark, so text that starts with U+FEFF needs another in front.
            return !mark.isEmpty && data.starts(with: mark) ? Data(mark) + data : data
        }
    }
}

extension String.Encoding {
    /// The bytes in a code unit, and the byte-order mark unless Foundation reads and writes it by itself.
    fileprivate var layout: (unitSize: Int, mark: [UInt8]) {
        switch self {
        case .utf8: (1, [0xEF, 0xBB, 0xBF])
        case .utf16: (2, [])
        case .utf16BigEndian: (2, [0xFE, 0xFF])
        case .utf16LittleEndian: (2, [0xFF, 0xFE])
        case .utf32: (4, [])
        case .utf32BigEndian: (4, [0, 0, 0xFE, 0xFF])
        case .utf32LittleEndian: (4, [0xFF, 0xFE, 0, 0])
        default: (1, [])
        }
    }
}
