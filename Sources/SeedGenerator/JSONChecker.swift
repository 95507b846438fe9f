import Foundation

/// Checks JSON against RFC 8259. Foundation's parsers let trailing commas pass, and do not always give the line.
struct JSONChecker {
    /// Foundation's decoder goes no deeper.
    private static let depthLimit = 512

    private let path: String
    private var rest: ArraySlice<UInt8>
    private var line = 1

    static func check(_ contents: Data, path: String) throws {
        var checker = JSONChecker(path: path, rest: Array(inUTF8(contents))[...])
        _ = checker.take("\u{FEFF}")
        try checker.value(depth: 0)
        guard checker.rest.isEmpty else { throw checker.expected("the end of the file") }
    }

    /// JSON starts with ASCII and holds no zero, which is only so when Foundation reads it in the right encoding.
    ///
    /// Larder can tell the encoding outright, but a plugin's tool that used it would have each user build it twice.
    private static func inUTF8(_ contents: Data) -> Data {
        guard contents.contains(0) else { return contents }
        let encodings: [String.Encoding] = [.utf16LittleEndian, .utf16BigEndian, .utf32LittleEndian, .utf32BigEndian]
        let text = encodings.lazy.compactMap { String(data: contents, encoding: $0) }.first { text in
            text.unicodeScalars.first { $0 != "\u{FEFF}" }?.isASCII == true && !text.utf8.contains(0)
        }
        return text.map { Data($0.utf8) } ?? contents
    }

    private mutating func value(depth: Int) throws {
        guard depth <= Self.depthLimit else { throw expected("at most \(Self.depthLimit) levels of nesting") }
        skipSpace()
        if take("{") {
            try members(until: "}") { checker in
                checker.skipSpace()
                guard checker.take("\"") else { throw checker.expected("a name in double quotes") }
                try checker.restOfString()
                checker.skipSpace()
                guard checker.take(":") else { throw checker.expected("':'") }
                try checker.value(depth: depth + 1)
            }
        } else if take("[") {
            try members(until: "]") { try $0.value(depth: depth + 1) }
        } else if take("\"") {
            try restOfString()
        } else if !(take("true") || take("false") || take("null")) {
            try number()
        }
        skipSpace()
    }

    private mutating func members(until end: String, _ member: (inout Self) throws -> Void) throws {
        skipSpace()
        if take(end) { return }
        repeat { try member(&self) } while take(",")
        guard take(end) else { throw expected("',' or '\(end)'") }
    }

    private mutating func restOfString() throws {
        while true {
            let plain = rest.prefix { $0 >= 0x20 && $0 != UInt8(ascii: "\"") && $0 != UInt8(ascii: "\\") }
            rest.removeFirst(plain.count)
            if take("\"") { return }
            guard take("\\") else { throw expected("a closing quote") }
            let isValid =
                take("u") ? take(upTo: 4, of: "0123456789abcdefABCDEF") == 4 : take(upTo: 1, of: #""\/bfnrt"#) == 1
            guard isValid else { throw expected("a valid escape") }
        }
    }

    private mutating func number() throws {
        let digits = "0123456789"
        _ = take("-")
        guard take("0") || take(of: digits) > 0 else { throw expected("a value") }
        if take("."), take(of: digits) == 0 { throw expected("a digit") }
        guard take(upTo: 1, of: "eE") == 1 else { return }
        take(upTo: 1, of: "+-")
        guard take(of: digits) > 0 else { throw expected("a digit") }
    }

    private mutating func skipSpace() {
        repeat {
            take(of: " \t")
            guard take("\r\n") || take("\n") || take("\r") else { return }
            line += 1
        } while true
    }

    private mutating func take(_ text: String) -> Bool {
        guard rest.starts(with: text.utf8) else { return false }
        rest.removeFirst(text.utf8.count)
        return true
    }

    @discardableResult
    private mutating func take(upTo limit: Int = .max, of allowed: String) -> Int {
        let count = rest.prefix(limit).prefix(while: allowed.utf8.contains).count
        rest.removeFirst(count)
        return count
    }

    private func expected(_ what: String) -> SeedError {
        SeedError(path: path, line: line, "malformed JSON: expected \(what).")
    }
}
