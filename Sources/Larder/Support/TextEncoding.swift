import Foundation

extension String.Encoding {
    /// The Unicode encoding of text that starts with a byte-order mark or an ASCII character, as JSON always does.
    ///
    /// Foundation does the decoding, but tells encodings apart only in a whole file that has a mark.
    package init(ofTextStartingWith bytes: some Sequence<UInt8>) {
        var start = bytes.makeIterator()
        self =
            switch (start.next(), start.next(), start.next(), start.next()) {
            case (0, 0, _, _): .utf32BigEndian
            case (_, 0, 0, 0), (0xFF, 0xFE, 0, 0): .utf32LittleEndian
            case (0, _?, _, _), (0xFE, 0xFF, _, _): .utf16BigEndian
            case (_, 0, _, _), (0xFF, 0xFE, _, _): .utf16LittleEndian
            default: .utf8
            }
    }
}

extension Data {
    /// This JSON in UTF-8.
    func jsonInUTF8() throws(MalformedBytes) -> Data {
        guard !isEmpty else { throw MalformedBytes("it is empty") }
        // The pointer does not leave the closure.
        let encoding = withUnsafeBytes { String.Encoding(ofTextStartingWith: $0) }
        guard encoding != .utf8 else { return self }
        guard let text = String(data: self, encoding: encoding) else { throw MalformedBytes("it is not valid JSON") }
        return Data(text.utf8)
    }
}
