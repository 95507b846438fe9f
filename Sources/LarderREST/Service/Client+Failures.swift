import Foundation
import Larder

// No message repeats another error's text, which often holds the whole URL.
extension Client {
    func failure(_ code: StorageError.Code, _ message: String, cause: (any Error)? = nil) -> StorageError {
        StorageError(code, layer: info.name, key: key, message: message, underlyingError: cause)
    }

    /// Throws for a request that must not be sent.
    func check(_ request: RESTRequest) throws {
        guard request.url.origin != nil, request.method.rawValue.isHTTPToken else {
            throw failure(
                .invalidArgument, "\(StorageError.quote(request)) is not an HTTP or HTTPS request. Nothing was sent.")
        }
        if let name = request.headers.unsendableName {
            throw failure(
                .invalidArgument,
                """
                the header \(StorageError.quote(name)) has a line break or another character that it cannot hold, or \
                is the transport's to set. Nothing was sent.
                """)
        }
        guard let size = request.body?.count else { return }
        guard request.method != .get else {
            throw failure(.invalidArgument, "\(request) cannot have a payload. Use a query, or another method.")
        }
        guard size <= bodyLimit else {
            throw failure(
                .limitExceeded,
                "the payload of \(request) has \(size) bytes, and the limit is \(bodyLimit). Send less, or raise it.")
        }
    }

    func loggedOut(_ subject: String) -> StorageError {
        failure(.accessDenied, "\(subject) was dropped, because its account has logged out.")
    }

    func failure(erasingSkippedParts request: RESTRequest) -> StorageError {
        failure(.undecodable, "\(request) would erase the parts that lenient decoding skipped. Nothing was written.")
    }

    func failure(transforming request: RESTRequest, _ error: any Error) -> any Error {
        if error is StorageError || error is URLError || error is CancellationError { return error }
        return failure(.rejected, "a transformer threw \(type(of: error)) for \(request).", cause: error)
    }

    /// The server has answered the write, so the error must not be one that a retry or an update acts on.
    func failure(followingUp write: RESTRequest, _ error: any Error) -> any Error {
        let cause = failure(sending: write, error)
        if cause is CancellationError || error is Account.LoggedOut { return cause }
        return failure(
            .rejected, "\(write) was redirected to a GET, which failed. Check for the write before repeating it.",
            cause: cause)
    }

    func failure(sending request: RESTRequest, _ error: any Error) -> any Error {
        if error is StorageError { return error }
        if Task.isCancelled { return CancellationError() }
        let code = (error as? URLError)?.code
        var explained =
            if let code {
                failure(of: request, code)
            } else if error is Account.LoggedOut {
                loggedOut(request.description)
            } else {
                failure(.unavailable, "\(request) failed with \(type(of: error)). Try again later.", cause: error)
            }
        explained.isOutcomeUnknown = request.method != .get && !Self.failuresToConnect.contains { $0 == code }
        return explained
    }

    private static let failuresToConnect: [URLError.Code] = [
        .cannotFindHost, .dnsLookupFailed, .cannotConnectToHost, .notConnectedToInternet,
    ]

    private func failure(of request: RESTRequest, _ code: URLError.Code) -> StorageError {
        let (kind, outcome): (StorageError.Code, String) =
            switch code {
            case .dataLengthExceedsMaximum:
                (.limitExceeded, "has a reply of more than \(bodyLimit) bytes. Ask for less, or raise the body limit.")
            case .timedOut: (.unavailable, "got no whole reply within \(timeout). Try again, or raise the timeout.")
            case .cannotFindHost, .dnsLookupFailed: (.unavailable, "found no such host. Check the URL and the network.")
            case .cannotConnectToHost, .notConnectedToInternet: (.unavailable, "could not connect. Try again later.")
            default: (.unavailable, "failed on its way (URLError \(code.rawValue)). Try again later.")
            }
        return failure(kind, "\(request) \(outcome)", cause: URLError(code))
    }
}
