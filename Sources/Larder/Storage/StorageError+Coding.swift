import Foundation

extension StorageError {
    /// A stored value could not be turned into `type`.
    package static func undecodable(_ cause: any Error, as type: Any.Type, layer: String, key: any Sendable) -> Self {
        StorageError(
            .undecodable, layer: layer, key: key,
            message: """
                the value for \(quote(key)) cannot be decoded as \(type): \(summary(of: cause)). \
                The stored bytes are unchanged. Add a migration, or treat undecodable values as misses.
                """,
            underlyingError: cause)
    }

    /// A value of `type` could not be turned into its stored form.
    package static func unencodable(_ cause: any Error, from type: Any.Type, layer: String, key: any Sendable) -> Self {
        StorageError(
            .unencodable, layer: layer, key: key,
            message: "the \(type) for \(quote(key)) cannot be encoded: \(summary(of: cause)). Nothing was written.",
            underlyingError: cause)
    }

    /// Says what is wrong without repeating the error's own text, which often quotes the value.
    package static func summary(of error: any Error) -> String {
        func name(_ path: [any CodingKey]) -> String {
            path.isEmpty
                ? "the value" : quote(path.map { $0.intValue?.description ?? $0.stringValue }.joined(separator: "."))
        }
        switch error {
        case DecodingError.keyNotFound(let key, let context): return "\(name(context.codingPath + [key])) is missing"
        case DecodingError.valueNotFound(_, let context): return "\(name(context.codingPath)) is null"
        case DecodingError.typeMismatch(let type, let context): return "\(name(context.codingPath)) is not \(type)"
        case DecodingError.dataCorrupted(let context): return "\(name(context.codingPath)) is malformed"
        case EncodingError.invalidValue(_, let context): return "\(name(context.codingPath)) does not fit the format"
        case let error as MalformedBytes: return error.description
        default: return "the transform threw \(type(of: error))"
        }
    }
}
