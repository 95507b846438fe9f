/// The value of a number that is written in decimal, whatever its spelling: `1.50`, `15e-1` and `1.5` are equal.
struct DecimalDigits: Hashable {
    private let isNegative: Bool
    /// Without zeros at either end, and so empty for zero.
    private let significand: Substring
    /// The power of ten of the last digit.
    private let exponent: Int64

    /// Reads a number in JSON's syntax. Nil if its exponent does not fit 32 bits.
    init?(_ text: String) {
        let parts = text.split { $0 == "e" || $0 == "E" }
        guard let mantissa = parts.first, let power = parts.count > 1 ? Int32(parts[1]) : 0 else { return nil }
        let digits = mantissa.filter(\.isNumber).drop { $0 == "0" }
        let trailingZeros = digits.reversed().prefix { $0 == "0" }.count
        let places = mantissa.drop { $0 != "." }.dropFirst().count
        significand = digits.dropLast(trailingZeros)
        isNegative = !digits.isEmpty && mantissa.first == "-"
        exponent = digits.isEmpty ? 0 : Int64(power) + Int64(trailingZeros - places)
    }

    /// How many digits follow the point.
    var decimalPlaces: Int64 { max(-exponent, 0) }

    /// The number as an integer of up to 128 bits, or nil if it has a fraction or does not fit.
    func exactly<Integer: BinaryInteger>(_ type: Integer.Type) -> Integer? {
        guard (0...38).contains(exponent) else { return nil }
        let text = (isNegative ? "-0" : "0") + significand + String(repeating: "0", count: Int(exponent))
        return isNegative ? Int128(text).flatMap(Integer.init(exactly:)) : UInt128(text).flatMap(Integer.init(exactly:))
    }
}
