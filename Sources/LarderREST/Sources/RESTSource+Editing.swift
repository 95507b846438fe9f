import Foundation
import Larder

extension RESTSource {
    /// Shows a change at once, and takes it back if the server does not accept it.
    ///
    ///     try await post.edit { $0.isLiked = true } sending: { try await api.send(.put, to: "posts/\(id)/like") }
    ///
    /// Edits are sent one at a time, in order, and one that fails leaves the others standing. A source without a value
    /// loads first. Only an accepted edit is written to where the value is kept.
    ///
    /// - Parameters:
    ///   - change: Runs again on each value that arrives meanwhile, which may already have the edit. So it should set
    ///     fields, rather than count them up.
    ///   - send: Tells the server, and throws if that fails.
    @discardableResult
    public func edit(
        _ change: @escaping @Sendable (inout Value) -> Void, sending send: @Sendable () async throws -> Void
    ) async throws -> Value {
        try await loader.edit(change) { _, _, _ in
            try await send()
            return SourceLoader.Receipt()
        }
    }
}

extension RESTSource where Value: Encodable {
    /// Makes an edit, and sends the fields that it changes as a PATCH to the source's URL.
    ///
    ///     try await me.patch { $0.bio = nil }  // sends {"bio": null}
    ///
    /// It is shown at once and taken back on failure, like ``edit(_:sending:)``. The reply updates the value in place.
    /// A changed array goes whole, with all that the server has in it and the model lacks. That may take a GET first.
    ///
    /// - Throws: `.undecodable`, having sent nothing, if the patch could erase what lenient decoding skipped and the
    ///   server's document cannot be fetched, as for a paged source. Otherwise what the requests throw.
    @discardableResult
    public func patch(_ change: @escaping @Sendable (inout Value) -> Void) async throws -> Value {
        let declaration = loader.declaration
        // A GET may come first, and the PATCH must not follow it into another account.
        let client = declaration.client.boundToAccount()
        return try await loader.edit(change) { old, new, document in
            let sent = try await client.patch(
                declaration.url(), from: old, to: new, over: document, mayFetch: declaration.isOneResource)
            guard let sent else { return SourceLoader.Receipt(document: document) }
            guard !sent.exchange.reader.isEmpty else { return SourceLoader.Receipt(document: sent.document) }
            return SourceLoader.Receipt(
                revise: { try sent.exchange.reader.read(Value.self, updating: $0) }, document: sent.document)
        }
    }
}
