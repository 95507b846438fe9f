#if os(Linux) && canImport(Glibc)
import Foundation

/// The transport over libcurl, which is the default on Linux. It keeps no cookies, credentials or cached replies.
///
/// It reuses connections, speaks HTTP/2 where TLS offers it, and honours `http_proxy`, `https_proxy`, `all_proxy` and
/// `no_proxy`. Its thread and its connections end with it, or after a minute without a request.
public final class CurlTransport: RESTTransport, StreamingTransport {
    /// The transport that services use unless they are given another, so that they share connections.
    static let shared = CurlTransport()

    /// As many as HTTP/2 servers commonly allow on a connection. Each of libcurl's steps visits all that it holds.
    private static let requestLimit = 100

    let traffic: Traffic
    private let thread: CurlThread

    /// Creates a transport with connections of its own.
    ///
    /// - Parameters:
    ///   - connectionLimit: The most connections to one origin. There is always at least one.
    ///   - trustedCertificates: A PEM file of the certificates to trust, in place of the system's.
    public convenience init(connectionLimit: Int = 32, trustedCertificates: URL? = nil) {
        self.init(CurlSettings(connectionLimit: connectionLimit, trustedCertificates: trustedCertificates))
    }

    init(_ settings: CurlSettings) {
        var settings = settings
        settings.connectionLimit = min(max(settings.connectionLimit, 1), Int(UInt16.max))
        traffic = Traffic(
            connectionLimit: settings.connectionLimit, requestLimit: max(settings.connectionLimit, Self.requestLimit))
        thread = CurlThread(settings)
    }

    deinit { thread.close() }

    /// Sends the request once, or throws a `URLError`: `dataLengthExceedsMaximum` if the body passes `bodyLimit`.
    public func send(_ request: RESTRequest, bodyLimit: Int) async throws -> RESTResponse {
        try await gather(request, bodyLimit: bodyLimit)
    }

    func start(_ transfer: Transfer) -> TransferControl {
        thread.post(.start, transfer)
        return TransferControl(
            resume: { [thread] in thread.post(.resume, transfer) }, stop: { [thread] in thread.post(.stop, transfer) })
    }
}

struct CurlSettings: Sendable {
    var connectionLimit = 32
    var trustedCertificates: URL?
    /// How long the thread and the connections outlast the last request.
    var idleTime = Duration.seconds(60)
    /// False acts as libcurl before 7.80 does, which cannot tell when it is about to send.
    var hearsOfRequests = true
}
#endif
