import Foundation
import Larder

/// A value that an index can sort or group by.
///
/// Numbers, strings, dates, UUIDs, Booleans and optionals conform. An enum with raw values only has to say so:
///
///     enum Priority: Int, Codable, IndexKey { case low, normal, urgent }
///
/// They sort as `<` has them. False comes before true, nil before any value, and NaN after every number.
public protocol IndexKey: Sendable {
    /// The value's place in the order. Values are the same to an index if these are equal.
    var indexValue: IndexValue { get }
}

/// One or more index keys, compared from left to right.
///
///     sortedBy: { IndexValue(IndexValue(descending: $0.priority), $0.dueDate) }
public struct IndexValue: IndexKey, Hashable, Comparable {
    /// ASCII from `!` to `~` that sorts as the value does. No value's text starts with that of another of its type,
    /// so texts can be joined, and turned around by mirroring each character.
    let text: String

    /// Combines keys. Each decides only where those before it are equal.
    public init(_ parts: any IndexKey...) { text = parts.map(\.indexValue.text).joined() }

    /// A key in the opposite order, to combine with others.
    public init(descending key: some IndexKey) {
        self.init(ascii: key.indexValue.text.utf8.map { UInt8(ascii: "!") + (UInt8(ascii: "~") - $0) })
    }

    /// The value itself.
    public var indexValue: IndexValue { self }

    /// Whether `left` comes first in an index.
    public static func < (left: Self, right: Self) -> Bool { left.text < right.text }
}

// The spellings are part of the stored format.
extension IndexValue {
    /// No other value starts with this character.
    static let none = IndexValue(ascii: [UInt8(ascii: "!")])
    static let aboveNone = "\""
    /// Higher than whatever can follow a value.
    static let ceiling = "\u{7F}"

    /// How much of a text an index keeps, so that no value makes a key too long for the storage.
    static let longestText = 1_024

    /// The text as a sort key, or as the start of groups.
    var shortText: String {
        text.utf8.count <= Self.longestText ? text : String(decoding: text.utf8.prefix(Self.longestText), as: UTF8.self)
    }

    /// The text as a group. A long one ends in its FNV-1a hash, which keeps it apart from others that start alike.
    var groupText: String {
        guard text.utf8.count > Self.longestText else { return text }
        let hash = text.utf8.reduce(0xCBF2_9CE4_8422_2325 as UInt64) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
        return shortText + IndexValue(integer: hash).text
    }

    init(ascii: [UInt8]) { text = String(decoding: ascii, as: UTF8.self) }

    /// A letter for the sign and the length, then digits of six bits. A negative number has both mirrored.
    init<Integer: FixedWidthInteger>(integer: Integer) {
        let isNegative = integer < 0
        let magnitude = isNegative ? ~integer : integer
        let length = (Integer.bitWidth - magnitude.leadingZeroBitCount + 5) / 6
        // Every byte of the buffer is written, and it does not outlive the closure.
        text = String(unsafeUninitializedCapacity: length + 1) { ascii in
            ascii[0] = isNegative ? UInt8(ascii: "O") - UInt8(length) : UInt8(ascii: "P") + UInt8(length)
            for place in 0..<length {
                ascii[length - place] = UInt8(ascii: "0") + UInt8(truncatingIfNeeded: integer >> (6 * place)) & 63
            }
            return length + 1
        }
    }

    /// The number whose text this is, if there is one.
    static func integer(spelled text: String) -> Int? {
        guard let letter = text.utf8.first else { return nil }
        let sign = letter < UInt8(ascii: "P") ? -1 : 0
        let number = text.utf8.dropFirst().reduce(sign) { $0 << 6 | Int($1 &- UInt8(ascii: "0")) }
        return IndexValue(integer: number).text == text ? number : nil
    }

    /// The normalized UTF-8, with two characters for each byte outside `$` to `{`, and without its closing `"`.
    init(start string: String) {
        var ascii: [UInt8] = []
        for byte in string.nfcBytes {
            switch byte {
            case ..<0x24: ascii += [UInt8(ascii: "#"), 0x30 + byte]
            case ..<0x7C: ascii.append(byte)
            case ..<0xC0: ascii += [UInt8(ascii: "|"), 0x30 + (byte - 0x7C)]
            default: ascii += [UInt8(ascii: "}"), 0x30 + (byte - 0xC0)]
            }
        }
        self.init(ascii: ascii)
    }

    init(string: String) { text = IndexValue(start: string).text + Self.aboveNone }
}
