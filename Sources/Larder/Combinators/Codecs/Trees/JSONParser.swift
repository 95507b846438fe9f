import Foundation

extension JSONValue {
    /// Reads JSON in UTF-8, UTF-16 or UTF-32. Unlike `JSONDecoder`, it keeps each number as it was written.
    package init(parsing data: Data) throws {
        var parser = JSONParser(bytes: try Self.utf8(of: data))
        self = try parser.document()
    }

    /// JSON starts with an ASCII character, so without a byte-order mark its zero bytes tell the encoding.
    private static func utf8(of data: Data) throws -> [UInt8] {
        guard !data.isEmpty else { throw MalformedBytes("it is empty") }
        let start = (0..<4).map { data.dropFirst($0).first ?? 1 }
        let encoding: String.Encoding? =
            switch (start[0], start[1], start[2], start[3]) {
            case (0, 0, _, _): .utf32BigEndian
            case (_, 0, 0, 0), (0xFF, 0xFE, 0, 0): .utf32LittleEndian
            case (0, _, _, _), (0xFE, 0xFF, _, _): .utf16BigEndian
            case (_, 0, _, _), (0xFF, 0xFE, _, _): .utf16LittleEndian
            default: .none
            }
        guard let encoding else { return Array(data) }
        guard let text = String(data: data, encoding: encoding) else { throw MalformedBytes("it is not valid JSON") }
        return Array(text.utf8)
    }
}

/// Reads RFC 8259. Like `JSONDecoder`, it allows a trailing comma, and keeps the first of two members with one name.
private struct JSONParser {
    private static let escapes: [Unicode.Scalar: Unicode.Scalar] = [
        "\"": "\"", "\\": "\\", "/": "/", "b": "\u{8}", "f": "\u{C}", "n": "\n", "r": "\r", "t": "\t",
    ]

    private let bytes: [UInt8]
    private var offset = 0

    init(bytes: [UInt8]) { self.bytes = bytes }

    mutating func document() throws -> JSONValue {
        _ = skip(word: "\u{FEFF}")
        let root = try value(depth: 0)
        skipSpace()
        guard next == nil else { throw failure("there is more after its end") }
        return root
    }

    private mutating func value(depth: Int) throws -> JSONValue {
        skipSpace()
        if skip("{") { return .dictionary(try members(depth: depth)) }
        if skip("[") { return .array(try elements(depth: depth)) }
        return try scalar()
    }

    private mutating func members(depth: Int) throws -> [String: JSONValue] {
        try JSONValue.checkDepth(depth)
        var members: [String: JSONValue] = [:]
        var isFirst = true
        while try hasItem(before: "}", isFirst: exchange(&isFirst, with: false)) {
            guard skip("\"") else { throw failure("a member's name is missing") }
            let name = try string()
            skipSpace()
            guard skip(":") else { throw failure("a colon is missing") }
            let member = try value(depth: depth + 1)
            if members.index(forKey: name) == nil { members[name] = member }
        }
        return members
    }

    private mutating func elements(depth: Int) throws -> [JSONValue] {
        try JSONValue.checkDepth(depth)
        var elements: [JSONValue] = []
        while try hasItem(before: "]", isFirst: elements.isEmpty) { elements.append(try value(depth: depth + 1)) }
        return elements
    }

    /// Moves to the next element or member, or past the `bracket` that ends them.
    private mutating func hasItem(before bracket: Unicode.Scalar, isFirst: Bool) throws -> Bool {
        skipSpace()
        let isSeparated = isFirst || skip(",")
        skipSpace()
        if skip(bracket) { return false }
        guard isSeparated else { throw failure("a comma or a closing bracket is missing") }
        return true
    }

    private mutating func scalar() throws -> JSONValue {
        if skip("\"") { return .string(try string()) }
        if let next, next == "-" || ("0"..."9").contains(next) { return .number(try number()) }
        if skip(word: "true") { return .bool(true) }
        if skip(word: "false") { return .bool(false) }
        if skip(word: "null") { return .null }
        throw failure("a value is missing")
    }

    private mutating func number() throws -> ExactNumber {
        let start = offset
        _ = skip("-")
        var isValid = skip("0") ? !skipDigits() : skipDigits()
        if skip(".") { isValid = isValid && skipDigits() }
        let hasExponent = skip("e") || skip("E")
        if hasExponent {
            _ = skip("+") || skip("-")
            isValid = isValid && skipDigits()
        }
        guard isValid else { throw failure("a number is malformed") }
        let text = String(decoding: bytes[start..<offset], as: UTF8.self)
        if hasExponent, DecimalDigits(text) == nil { throw failure("a number's exponent is too large") }
        return ExactNumber(literal: text)
    }

    /// Reads from after the opening quote.
    private mutating func string() throws -> String {
        var text = ""
        while true {
            let start = offset
            while let next, next != "\"", next != "\\", next >= " " { offset += 1 }
            guard let run = String(validating: bytes[start..<offset], as: UTF8.self) else {
                throw failure("a string is not UTF-8")
            }
            text += run
            if skip("\"") { return text }
            guard skip("\\") else { throw failure("a string is cut off, or holds a control character") }
            guard let escaped = escape() else { throw failure("a string has a bad escape") }
            text.unicodeScalars.append(escaped)
        }
    }

    /// Reads from after the backslash.
    private mutating func escape() -> Unicode.Scalar? {
        if let letter = next, let escaped = Self.escapes[letter], skip(letter) { return escaped }
        guard let lead = codeUnit() else { return nil }
        guard UTF16.isLeadSurrogate(lead) else { return Unicode.Scalar(lead) }
        guard skip("\\"), let trail = codeUnit() else { return nil }
        return String(validating: [lead, trail], as: UTF16.self)?.unicodeScalars.first
    }

    private mutating func codeUnit() -> UInt16? {
        guard skip("u") else { return nil }
        let digits = String(decoding: bytes[offset...].prefix(4), as: UTF8.self)
        guard digits.count == 4, digits.allSatisfy(\.isHexDigit) else { return nil }
        offset += 4
        return UInt16(digits, radix: 16)
    }

    // MARK: Bytes

    private var next: Unicode.Scalar? { offset < bytes.count ? Unicode.Scalar(bytes[offset]) : nil }

    private mutating func skip(_ character: Unicode.Scalar) -> Bool {
        guard next == character else { return false }
        offset += 1
        return true
    }

    private mutating func skip(word: String) -> Bool {
        guard bytes[offset...].starts(with: word.utf8) else { return false }
        offset += word.utf8.count
        return true
    }

    private mutating func skipDigits() -> Bool {
        let start = offset
        while let next, ("0"..."9").contains(next) { offset += 1 }
        return offset > start
    }

    private mutating func skipSpace() {
        while let next, next == " " || next == "\n" || next == "\r" || next == "\t" { offset += 1 }
    }

    private func failure(_ problem: String) -> MalformedBytes {
        let line = 1 + bytes[..<offset].count { $0 == UInt8(ascii: "\n") }
        return MalformedBytes("it is not valid JSON: \(problem), at byte \(offset) (line \(line))")
    }
}
