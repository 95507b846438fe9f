/// A number in a ``JSONValue`` or a ``PropertyListValue``: a signed or unsigned 64-bit integer, or a `Double`.
///
/// Numbers are equal if their values are, so `1` equals `1.0`.
public struct ExactNumber: Sendable {
    enum Form: Hashable {
        /// Always within the range of `Int64` or of `UInt64`.
        case integer(Int128)
        case real(Double)
    }

    let form: Form

    /// Creates a number from an integer. One that needs more than 64 bits is rounded to a `Double`.
    public init(_ value: some BinaryInteger) {
        form = value >= Int64.min && value <= UInt64.max ? .integer(Int128(value)) : .real(Double(value))
    }

    /// Creates a number from a `Double`.
    public init(_ value: Double) { form = .real(value) }

    /// The nearest `Double`.
    public var double: Double {
        switch form {
        case .integer(let value): Double(value)
        case .real(let value): value
        }
    }

    /// The number as an integer, or nil if it has a fraction or does not fit.
    public func exactly<Integer: BinaryInteger>(_ type: Integer.Type) -> Integer? {
        switch form {
        case .integer(let value): Integer(exactly: value)
        case .real(let value): Integer(exactly: value)
        }
    }
}

extension ExactNumber: Hashable {
    private var comparedForm: Form { exactly(Int128.self).map(Form.integer) ?? form }

    /// Whether the two have the same value.
    public static func == (left: Self, right: Self) -> Bool { left.comparedForm == right.comparedForm }

    /// Hashes the value.
    public func hash(into hasher: inout Hasher) { hasher.combine(comparedForm) }
}

extension ExactNumber: Codable {
    /// Decodes an integer if the number is one, and otherwise a `Double`.
    public init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        let real = try container.decode(Double.self)
        if real.rounded() != real {
            self.init(real)
        } else if let integer = try? container.decode(Int64.self), Double(integer) == real {
            self.init(integer)
        } else if let integer = try? container.decode(UInt64.self), Double(integer) == real {
            self.init(integer)
        } else {
            self.init(real)
        }
    }

    /// Encodes a whole number as an integer, since a large `Double` would be printed with only its first digits.
    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        if let integer = exactly(Int64.self) {
            try container.encode(integer)
        } else if let integer = exactly(UInt64.self) {
            try container.encode(integer)
        } else {
            try container.encode(double)
        }
    }
}

extension ExactNumber: ExpressibleByIntegerLiteral, ExpressibleByFloatLiteral, CustomStringConvertible {
    /// Creates a number from a literal.
    public init(integerLiteral value: Int128) { self.init(value) }

    /// Creates a number from a literal.
    public init(floatLiteral value: Double) { self.init(value) }

    /// The number in decimal.
    public var description: String {
        switch form {
        case .integer(let value): value.description
        case .real(let value): value.description
        }
    }
}
