import Foundation

extension Data {
    /// Whether a glance shows that this JSON can be decoded as it is, on any thread. That holds for most.
    var isShallowUTF8: Bool {
        // The pointer does not leave the closure. Any other encoding has a zero or a mark in its first two bytes.
        withUnsafeBytes {
            $0.count > 1 && (1..<0xFE).contains($0[0]) && $0[1] != 0 && $0.openingBrackets <= Nesting.safeDepth
        }
    }

    /// At least as many levels as these bytes nest, if they are JSON.
    package var jsonDepth: Int {
        // The pointer does not leave the closure. Iterating over `Data` itself is several times slower.
        withUnsafeBytes { bytes in
            let brackets = bytes.openingBrackets
            // In UTF-16 and UTF-32, which have a zero near the start, any byte may look like a quote.
            guard brackets > Nesting.safeDepth, !bytes.prefix(4).contains(0) else { return brackets }
            var (depth, deepest, isInString, isEscaped) = (0, 0, false, false)
            for byte in bytes where !exchange(&isEscaped, with: false) {
                switch Unicode.Scalar(byte) {
                case "\"": isInString.toggle()
                case "\\": isEscaped = true
                case _ where isInString: continue
                case "[", "{": (depth, deepest) = (depth + 1, Swift.max(deepest, depth + 1))
                case "]", "}": depth -= 1
                default: continue
                }
            }
            return deepest
        }
    }
}

extension UnsafeRawBufferPointer {
    fileprivate var openingBrackets: Int { occurrences(of: "[") + occurrences(of: "{") }

    /// `memchr` takes many bytes at a time, and is only given the rest of this buffer.
    private func occurrences(of character: Unicode.Scalar) -> Int {
        guard var rest = baseAddress else { return 0 }
        let end = rest + count
        var found = 0
        while let next = memchr(rest, Int32(character.value), end - rest) {
            (rest, found) = (UnsafeRawPointer(next) + 1, found + 1)
        }
        return found
    }
}
