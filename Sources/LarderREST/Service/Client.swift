import Foundation
import Larder

/// A service as one storage or source uses it. It takes a request through credentials, redirects and retries.
struct Client: Sendable {
    /// Adds to a request what depends on its final headers.
    typealias Finish = @Sendable (inout RESTRequest) -> Void

    let service: RESTService
    let options: RESTOptions
    let info: LayerInfo
    /// The media type that is asked for and sent, unless the options name another.
    let mediaType: MediaType
    /// The key that errors name.
    var key: String?

    private static let redirectLimit = 20

    init(
        _ service: RESTService, _ options: RESTOptions, mediaType: MediaType = .json,
        capabilities: StorageCapabilities = []
    ) {
        self.service = service
        self.options = options
        self.mediaType = mediaType
        info = LayerInfo(service.name, capabilities: capabilities, reachesOrigin: true)
        if let clock = service.clock { info.use(clock) }
    }

    var format: RESTFormat { options.format ?? service.options.format ?? RESTFormat() }
    var timeout: Duration { options.timeout ?? service.options.timeout ?? .seconds(60) }
    var bodyLimit: Int { options.bodyLimit ?? service.options.bodyLimit ?? StorageLimits().valueSize }
    var transformsRequests: Bool { !(options.requestTransformers + service.options.requestTransformers).isEmpty }

    func url(for path: RESTPath, query: [String: String] = [:]) throws -> URL {
        if let segment = path.refusedSegment {
            throw failure(
                .invalidArgument,
                "\"\(segment)\" cannot be a segment of a path, since it would name another resource. Nothing was sent.")
        }
        guard let url = service.baseURL?.appending(path)?.setting(query: query) else {
            throw failure(.invalidArgument, "a path needs a service with a base URL, such as https://example.com/api.")
        }
        return url
    }

    /// Returns the last reply, whatever its status.
    ///
    /// - Parameter home: The URL that the caller named, if `request` follows a link from there.
    func send(_ request: RESTRequest, linkedFrom home: URL? = nil, finish: Finish? = nil) async throws -> Exchange {
        let wasWritten = Locked(false)
        do {
            return try await service.account.run { grant in
                try await sendWithRetries(request, home, finish, grant: grant) { wasWritten.withLock { $0 = true } }
            }
        } catch {
            throw wasWritten.withLock { $0 } ? failure(followingUp: request, error) : failure(sending: request, error)
        }
    }

    private func sendWithRetries(
        _ request: RESTRequest, _ home: URL?, _ finish: Finish?, grant: Account.Grant,
        onFollowUp: @escaping @Sendable () -> Void
    ) async throws -> Exchange {
        var (grant, mayRefresh, retries) = (grant, true, 0)
        while true {
            let exchange = try await withDeadline(after: timeout) { [credential = grant.credential] in
                var prepared = try await prepare(request, home: home ?? request.url, credential)
                finish?(&prepared)
                return try await attempt(prepared, for: request.url, onFollowUp: onFollowUp)
            }
            guard !exchange.isFollowUpOfWrite else { return exchange }
            if exchange.response.status == 401, mayRefresh, exchange.stayedAtOrigin, isOwn(request.url) {
                guard let next = try await refresh(grant, after: exchange) else { return exchange }
                (grant, mayRefresh) = (next, false)
            } else if let wait = wait(after: exchange, retries: retries) {
                retries += 1
                try await info.clock.sleep(until: info.now.addingTimeInterval(wait))
            } else {
                return exchange
            }
        }
    }

    private func isOwn(_ url: URL) -> Bool { service.baseURL.map { $0.origin == url.origin } ?? true }

    private func prepare(_ bare: RESTRequest, home: URL, _ credential: RESTCredential?) async throws -> RESTRequest {
        var request = bare
        request.headers = ["Accept": mediaType.accepted]
        if bare.body != nil { request.headers["Content-Type"] = mediaType.sent }
        let applicable = (isOwn(bare.url) ? [service.options] : []) + (bare.url.origin == home.origin ? [options] : [])
        if isOwn(bare.url), let credential { request.headers.merge(credential.headers) }
        for options in applicable { request.headers.merge(options.headers) }
        request.headers.merge(bare.headers)
        for transform in applicable.flatMap(\.requestTransformers) {
            do { try await transform(&request) } catch { throw failure(transforming: bare, error) }
        }
        return request
    }

    /// Sends a request and follows its redirects. Calls `onFollowUp` when one turns a write into a GET.
    private func attempt(_ first: RESTRequest, for url: URL, onFollowUp: () -> Void) async throws -> Exchange {
        try check(first)
        var (request, stayedAtOrigin, sentAt) = (first, true, info.now)
        for _ in 0...Self.redirectLimit {
            try Task.checkCancellation()
            sentAt = info.now
            var response = try await service.transport.send(request, bodyLimit: bodyLimit)
            guard response.body.count <= bodyLimit else { throw URLError(.dataLengthExceedsMaximum) }
            if let next = request.redirected(by: response) {
                stayedAtOrigin = stayedAtOrigin && next.url.origin == first.url.origin
                if next.method != request.method { onFollowUp() }
                request = next
                continue
            }
            for transform in service.options.responseTransformers + options.responseTransformers {
                do { try await transform(&response) } catch { throw failure(transforming: first, error) }
            }
            return Exchange(
                client: self, requestedURL: url, request: first, sentAt: sentAt, finalURL: request.url,
                stayedAtOrigin: stayedAtOrigin, isFollowUpOfWrite: request.method != first.method,
                response: response)
        }
        throw failure(.rejected, "\(first) was redirected more than \(Self.redirectLimit) times. Check the server.")
    }

    private func refresh(_ grant: Account.Grant, after exchange: Exchange) async throws -> Account.Grant? {
        do {
            return try await service.account.grant(after: grant, timeout: timeout)
        } catch {
            throw error is Account.LoggedOut ? error : exchange.failure(refreshing: error)
        }
    }

    private func wait(after exchange: Exchange, retries: Int) -> TimeInterval? {
        let retry = options.retry ?? service.options.retry ?? RESTRetry()
        guard [429, 503].contains(exchange.response.status), retries + 1 < retry.attempts,
            exchange.request.method.isIdempotent || retry.includesPostAndPatch
        else { return nil }
        return exchange.response.headers.retryDelay(now: info.now).map { min($0, retry.maximumWait.timeInterval) }
    }
}

struct MediaType {
    let accepted: String
    let sent: String

    static let json = MediaType(accepted: "application/json", sent: "application/json")
    static let bytes = MediaType(accepted: "*/*", sent: "application/octet-stream")
}

extension RESTRequest {
    /// The request that follows a redirect, or nil if `response` is not one that can be followed.
    fileprivate func redirected(by response: RESTResponse) -> RESTRequest? {
        guard [301, 302, 303, 307, 308].contains(response.status),
            let target = response.headers["Location"].flatMap(url.following)
        else { return nil }
        var next = self
        next.url = target
        if target.origin != url.origin { next.headers = headers.keeping(RESTHeaders.harmlessNames) }
        if method != .get, response.status == 303 || (response.status < 303 && method == .post) {
            (next.method, next.body) = (.get, nil)
            // They were about the write, which has been done.
            for name in ["Content-Type", "If-Match", "If-None-Match", "If-Unmodified-Since"] {
                next.headers[name] = nil
            }
        }
        return next
    }
}
