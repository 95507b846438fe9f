import Foundation
import Larder

/// A value from a reply, with what lenient decoding left out of it.
struct Decoded<Value> {
    var value: Value
    var skipped: [StorageError] = []
}

extension Decoded: Sendable where Value: Sendable {}

/// Turns the body of a reply into values, and what goes wrong into errors that do not quote it.
struct ReplyReader {
    private let response: RESTResponse
    private let subject: String
    private let format: RESTFormat
    private let info: LayerInfo
    private let key: String?

    init(
        _ response: RESTResponse, subject: String, format: RESTFormat = RESTFormat(),
        info: LayerInfo = LayerInfo("rest"), key: String? = nil
    ) {
        self.response = response
        self.subject = subject
        self.format = format
        self.info = info
        self.key = key
    }

    /// Whether the reply has nothing to decode, whatever its `Content-Type` says.
    var isEmpty: Bool { response.body.allSatisfy { $0 <= UInt8(ascii: " ") } }

    /// - Parameters:
    ///   - path: Where the value is, if not in the format's envelope.
    ///   - previous: What fills the fields that the reply leaves out.
    func read<Value: Decodable>(
        _ type: Value.Type, at path: String? = nil, updating previous: (any Encodable)? = nil
    ) throws -> Decoded<Value> {
        let skips = format.isLenient ? ReplyDecoder.Skips() : nil
        let value: Value
        do {
            let old = try previous.map { try Self.open(JSONEncoder().encode($0)) }
            value = try Nesting.decode(depth: response.body.jsonDepth) {
                try ReplyDecoder(json: content(of: response.body, at: path), previous: old, skips: skips).decode(type)
            }
        } catch {
            throw failure(error, "cannot be decoded as \(type)", "Nothing was replaced. Check the type and the format.")
        }
        let skipped = (skips?.errors ?? []).map { failure($0, "has a bad part", "That part was skipped.") }
        for error in skipped { info.report(error) }
        return Decoded(value: value, skipped: skipped)
    }

    /// The string or the whole number at `path`, or nil if there is nothing or null.
    func text(at path: String) throws -> String? {
        guard !isEmpty else { return nil }
        do {
            guard let field = try Self.open(response.body).field(at: path), !field.isNull else { return nil }
            return try field.text ?? field.singleValueContainer().decode(String.self)
        } catch {
            throw failure(error, "does not name a next page", "Check the paging.")
        }
    }

    /// The value in the reply to a write, if the reply has every field that was sent.
    ///
    /// The write has succeeded by now. Any other reply is a receipt, such as `{"ok": true}`, and not a failure.
    func revision<Value: Decodable>(of payload: Data?) -> Value? {
        guard let payload, let sent = try? content(of: payload).fields?.allKeys, !sent.isEmpty,
            let replied = try? content(of: response.body).fields, sent.allSatisfy(replied.contains)
        else { return nil }
        return try? Nesting.decode(depth: response.body.jsonDepth) {
            try ReplyDecoder(json: content(of: response.body)).decode(Value.self)
        }
    }

    private func content(of body: Data, at path: String? = nil) throws -> any Decoder {
        let root = try Self.open(body)
        guard let path = path ?? format.envelope else { return root }
        guard let content = root.fields?.field(FieldName(path)) ?? root.field(at: path) else {
            throw DecodingError.keyNotFound(FieldName(path), .init(codingPath: [], debugDescription: "It is missing."))
        }
        return content
    }

    private static func open(_ json: Data) throws -> any Decoder {
        struct Root: Decodable {
            let decoder: any Decoder
            init(from decoder: any Decoder) { self.decoder = decoder }
        }
        return try JSONDecoder().decode(Root.self, from: json).decoder
    }

    private func failure(_ error: any Error, _ what: String, _ advice: String) -> StorageError {
        let reason = isEmpty ? "it is empty" : StorageError.summary(of: error)
        return StorageError(
            .undecodable, layer: info.name, key: key, message: "\(subject) \(what): \(reason). \(advice)",
            underlyingError: Refusal(response: response, cause: error))
    }
}
