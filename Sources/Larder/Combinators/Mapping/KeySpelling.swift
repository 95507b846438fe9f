import Foundation

/// A key, or a part of one, on its way to being spelled as canonical JSON.
///
/// `JSONEncoder` will not do: it writes a set in the order of this process's hashes, tells `0.0` from `-0.0`, and does
/// not promise the same text from one release to the next.
final class KeySpelling {
    private enum Order {
        case given
        /// The elements of a set.
        case sorted
        /// The alternating keys and values of a dictionary.
        case sortedInPairs
    }

    var scalar: String?
    var elements: [KeySpelling]?
    var members: [String: KeySpelling] = [:]
    private var order = Order.given

    static func text(of key: some Encodable) -> String {
        let spelling = KeySpelling()
        do {
            try spelling.write(key)
        } catch {
            preconditionFailure("\(type(of: key)) is used as a key, so its encode(to:) must not throw.")
        }
        return spelling.text
    }

    /// A decoder that reads what ``text(of:)`` writes.
    static func makeDecoder() -> JSONDecoder {
        let decoder = JSONDecoder()
        decoder.nonConformingFloatDecodingStrategy = .convertFromString(
            positiveInfinity: "inf", negativeInfinity: "-inf", nan: "nan")
        return decoder
    }

    func write(_ value: some Encodable) throws {
        // By exact type, since a cast would also let an optional or a bridged type through.
        switch type(of: value) {
        case is String.Type: scalar = Self.quoted("\(value)")
        case is Bool.Type, is Decimal.Type, is any BinaryInteger.Type: scalar = "\(value)"
        case is Double.Type, is Float.Type: scalar = Self.spelled(real: "\(value)")
        case is URL.Type: scalar = (value as? URL).map { Self.quoted($0.absoluteString) }
        case is Data.Type: scalar = (value as? Data).map { Self.quoted($0.base64EncodedString()) }
        case let type:
            if type is any UnorderedElements.Type { order = .sorted }
            if type is any UnorderedPairs.Type { order = .sortedInPairs }
            try value.encode(to: KeyEncoder(spelling: self))
        }
    }

    private var text: String {
        if let scalar { return scalar }
        guard var parts = elements?.map(\.text) else {
            return "{" + members.map { "\(Self.quoted($0)):\($1.text)" }.sorted().joined(separator: ",") + "}"
        }
        if order == .sortedInPairs {
            parts = stride(from: 1, to: parts.count, by: 2).map { "\(parts[$0 - 1]),\(parts[$0])" }
        }
        return "[" + (order == .given ? parts : parts.sorted()).joined(separator: ",") + "]"
    }

    private static func spelled(real description: String) -> String {
        if description == "-0.0" { return "0.0" }
        return description.last?.isNumber == true ? description : quoted(description)
    }

    /// The result is ASCII, so a tier that normalizes it cannot merge an escape with a combining mark after it.
    private static func quoted(_ string: String) -> String {
        var text = "\""
        for unit in string.nfc.utf16 {
            switch unit {
            case 0x22: text += "\\\""
            case 0x5C: text += "\\\\"
            case 0x20..<0x7F: text.unicodeScalars.append(Unicode.Scalar(UInt8(unit)))
            default: text += "\\u" + String(0x10000 + Int(unit), radix: 16).dropFirst()
            }
        }
        return text + "\""
    }
}

private protocol UnorderedElements {}
private protocol UnorderedPairs {}

extension Set: UnorderedElements {}
extension Dictionary: UnorderedPairs {}
