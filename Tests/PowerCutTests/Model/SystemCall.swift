import Foundation
import TestSupport

/// A call that succeeded, as `strace` prints it with ``options``.
struct SystemCall {
    /// Every call that takes a path or a descriptor. Each descriptor comes with its path, and all text is in hex.
    static let options = [
        "--follow-forks", "--decode-fds=path", "--strings-in-hex=all", "--string-limit=16777216", "--quiet=all",
        "--signal=none", "--trace=%file,%desc,sync", "--raw=read,pread64",
    ]

    let name: String
    /// As printed. A structure is cut at its commas too.
    let arguments: [Data]
    let result: Data
    /// How many calls had returned when this one began.
    let start: Int

    /// The calls in the order in which they returned.
    static func parse(_ trace: Data) throws -> [SystemCall] {
        var calls: [SystemCall] = []
        var unfinished: [Data: (text: Data, start: Int)] = [:]
        for line in trace.pieces(between: "\n") where !line.isEmpty {
            let thread = line.prefix { $0 != UInt8(ascii: " ") }
            var call = (text: line.dropFirst(thread.count).drop { $0 == UInt8(ascii: " ") }, start: calls.count)
            if call.text.starts(with: "<... ".utf8), let first = unfinished.removeValue(forKey: thread) {
                call = (first.text + call.text.pieces(between: " resumed>")[1], first.start)
            }
            let parts = call.text.pieces(between: " <unfinished ...>")
            guard parts.count == 1 else {
                unfinished[thread] = (parts[0], call.start)
                continue
            }
            if let call = try SystemCall(call.text, start: call.start) { calls.append(call) }
        }
        return calls
    }

    /// Nil for a call that failed, or that never returned because the process ended.
    private init?(_ text: Data, start: Int) throws {
        let sides = text.pieces(between: " = ")
        guard sides.count > 1, let result = sides.last, !"-?".utf8.contains(result.first ?? 0) else { return nil }
        guard let open = sides[0].firstIndex(of: UInt8(ascii: "(")),
            let close = sides[0].lastIndex(of: UInt8(ascii: ")"))
        else { throw TestFailure("this is no call: \(text.prefix(200).text)") }
        name = text[..<open].text
        arguments = text[open + 1..<close].pieces(between: ", ")
        self.result = result
        self.start = start
    }
}

extension Data {
    var text: String { String(decoding: self, as: UTF8.self) }

    /// The number at the start, as in `3` or `3<path>`.
    var number: Int? { Int(prefix { $0 != UInt8(ascii: "<") }.text) }

    /// The bytes of the string or the descriptor's path in a printed argument, each of which is spelled as `\x2f`.
    var unescaped: Data {
        func digit(_ ascii: UInt8) -> UInt8 { ascii <= 57 ? ascii &- 48 : ascii &- 87 }

        guard let start = firstIndex(of: UInt8(ascii: "\\")) else { return Data() }
        let spelled = [UInt8](self[start...])
        var bytes: [UInt8] = []
        var index = 0
        while index + 3 < spelled.count, spelled[index] == 0x5C {
            bytes.append(digit(spelled[index + 2]) << 4 | digit(spelled[index + 3]))
            index += 4
        }
        return Data(bytes)
    }

    /// Unlike `split`, this is quick on megabytes in a debug build.
    fileprivate func pieces(between separator: String) -> [Data] {
        let (whole, separator) = (NSData(data: self), Data(separator.utf8))
        var (pieces, start) = ([Data](), 0)
        while let found = Range(whole.range(of: separator, options: [], in: NSRange(start..<count))) {
            pieces.append(prefix(found.lowerBound).dropFirst(start))
            start = found.upperBound
        }
        return pieces + [dropFirst(start)]
    }
}
