import Foundation

/// A property list of any shape.
///
///     var window: PropertyListValue = ["title": "Inbox", "opened": .date(.now)]
///     window["frame"]["width"] = 640
///
/// Integers of up to 64 bits stay exact.
public enum PropertyListValue: ValueTree {
    /// `true` or `false`.
    case bool(Bool)
    /// An integer or a real number.
    case number(ExactNumber)
    /// A string.
    case string(String)
    /// A date.
    case date(Date)
    /// Bytes.
    case data(Data)
    /// An array.
    case array([PropertyListValue])
    /// A dictionary.
    case dictionary([String: PropertyListValue])

    /// The Boolean, if this is one.
    public var bool: Bool? { if case .bool(let value) = self { value } else { nil } }

    /// The number, if this is one.
    public var number: ExactNumber? { if case .number(let value) = self { value } else { nil } }

    /// The string, if this is one.
    public var string: String? { if case .string(let value) = self { value } else { nil } }

    /// The date, if this is one.
    public var date: Date? { if case .date(let value) = self { value } else { nil } }

    /// The bytes, if this is data.
    public var data: Data? { if case .data(let value) = self { value } else { nil } }

    /// The elements, if this is an array.
    public var array: [PropertyListValue]? { if case .array(let value) = self { value } else { nil } }

    /// The members, if this is a dictionary.
    public var dictionary: [String: PropertyListValue]? { if case .dictionary(let value) = self { value } else { nil } }
}

extension PropertyListValue {
    /// Decodes whatever the decoder holds, up to 128 levels deep.
    ///
    /// Dates and data come back as such only from a format that has them. From JSON they are numbers and strings.
    public init(from decoder: any Decoder) throws {
        do {
            // Property lists have no null. Their decoder takes this string for one.
            self = try decoder.singleValueContainer().decodeNil() ? .string("$null") : Self(commonCasesFrom: decoder)
        } catch {
            let container = try decoder.singleValueContainer()
            let date = (try? container.decode(Date.self)).map(Self.date)
            guard let value = date ?? (try? container.decode(Data.self)).map(Self.data) else { throw error }
            self = value
        }
    }

    /// Encodes the value as itself, with no wrapper for its case.
    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch self {
        case .bool(let value): try container.encode(value)
        case .number(let value): try container.encode(value)
        case .string(let value): try container.encode(value)
        case .date(let value): try container.encode(value)
        case .data(let value): try container.encode(value)
        case .array(let elements): try Self.descend(from: encoder.codingPath.count) { try container.encode(elements) }
        case .dictionary(let members):
            try Self.descend(from: encoder.codingPath.count) { try container.encode(members) }
        }
    }
}
