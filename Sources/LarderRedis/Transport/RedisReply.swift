import Foundation

/// A server's answer, in the shapes that versions 2 and 3 of its protocol have in common.
public enum RedisReply: Hashable, Sendable {
    /// No value.
    case null
    /// An integer, or a boolean as 0 or 1.
    case integer(Int64)
    /// A string of any kind.
    case bytes(Data)
    /// An array or a set, or a map as its keys and values in turn.
    case array([RedisReply])
    /// An error, starting with its code, such as `WRONGTYPE`.
    case error(String)
}

extension RedisReply {
    package var data: Data? {
        if case .bytes(let data) = self { data } else { nil }
    }

    package var text: String? { data.map { String(decoding: $0, as: UTF8.self) } }

    package var elements: [RedisReply]? {
        if case .array(let elements) = self { elements } else { nil }
    }

    var integer: Int? {
        if case .integer(let integer) = self { Int(exactly: integer) } else { nil }
    }

    var errorText: String? {
        if case .error(let text) = self { text } else { nil }
    }

    /// The reply itself, unless it is an error.
    @discardableResult
    package func accepted() throws -> RedisReply {
        if let errorText { throw RedisFailure(refusal: errorText) }
        return self
    }

    /// A part of an accepted reply that must be there.
    func expecting<Part>(_ part: (RedisReply) -> Part?) throws -> Part {
        guard let part = part(try accepted()) else { throw RedisFailure.unexpectedReply }
        return part
    }
}
