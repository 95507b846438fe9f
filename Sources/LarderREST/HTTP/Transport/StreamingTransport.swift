import Foundation
import Larder

/// A transport of Larder's own, which can also stream a body in either direction.
protocol StreamingTransport: RESTTransport {
    var traffic: Traffic { get }

    /// Puts a transfer on its way. It must ask the transfer's deadline before the first byte leaves.
    func start(_ transfer: Transfer) throws -> TransferControl
}

struct TransferControl {
    /// Goes on reading after ``Transfer/pauseIfFull()``.
    let resume: () -> Void
    /// Abandons the transfer, if it is still under way.
    let stop: () -> Void
}

/// A reply whose body has yet to be read.
struct StreamedReply {
    typealias Chunks = () async throws -> Data?

    /// The status and the header fields, with an empty body.
    let head: RESTResponse
    /// Gives the next part of the body, inflated, or nil at its end. A body that is cut short throws.
    let nextChunk: Chunks

    func collected(limit: Int) async throws -> RESTResponse {
        var response = head
        while let chunk = try await nextChunk() {
            guard response.body.count + chunk.count <= limit else { throw URLError(.dataLengthExceedsMaximum) }
            if response.body.isEmpty { response.body = chunk } else { response.body += chunk }
        }
        return response
    }
}

extension StreamingTransport {
    func gather(_ request: RESTRequest, bodyLimit: Int) async throws -> RESTResponse {
        try await run(Transfer(request, intake: .whole(limit: bodyLimit))) { try await $0.collected(limit: bodyLimit) }
    }

    /// Lends the reply to `read`. The transfer ends when that returns, however much it has read.
    func run<Success>(_ transfer: Transfer, _ read: (StreamedReply) async throws -> Success) async throws -> Success {
        let request = transfer.request
        // The service has checked this, but a transport can also be called directly.
        guard let origin = request.url.origin, request.method.rawValue.isHTTPToken,
            request.headers.unsendableName == nil
        else { throw URLError(.badURL, reason: "it is not HTTP or HTTPS, or has a header that cannot be sent") }

        return try await traffic.run(to: origin, under: transfer.deadline) { didStart in
            try Task.checkCancellation()
            let control = try start(transfer)
            didStart()
            defer {
                transfer.end(.failure(CancellationError()))
                control.stop()
            }
            let head = try await transfer.head()
            let stall = transfer.intake == .paced ? transfer.deadline : nil
            let raw: StreamedReply.Chunks = {
                stall?.restart()
                defer { stall?.restart() }
                return try await transfer.nextChunk(resuming: control.resume)
            }
            let codings = head.isEncoded ? ContentCoding.names(in: head.response.headers["Content-Encoding"]) : []
            return try await read(StreamedReply(head: head.response, nextChunk: ContentCoding.undo(codings, in: raw)))
        }
    }
}
