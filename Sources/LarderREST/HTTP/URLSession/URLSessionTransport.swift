import Foundation
import Larder

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// The transport over `URLSession`, the default on Apple's systems. It keeps no cookies, credentials or cached replies.
///
/// - Important: Linux's `URLSession` ends the process on some replies, and can send a POST twice. Use the default there.
public final class URLSessionTransport: RESTTransport, StreamingTransport {
    /// A transport for services that are to share connections.
    public static let shared: URLSessionTransport = URLSessionTransport(configuration: .ephemeral)

    /// URLSession counts its own limit in whole seconds on Linux, so it is put out of the way of the service's.
    private static let sessionTimeout: TimeInterval = 7 * 86_400

    let traffic: Traffic
    private let session: URLSession
    private let transfers = TransferDelegate()

    /// Creates a transport with a session of its own, for example to set a proxy or a limit on connections.
    ///
    /// Give secret headers to the service: those of `configuration` go to every origin.
    public init(configuration: URLSessionConfiguration) {
        #if os(Linux) && canImport(Glibc)
        Curl.keepOpenSSLAtExit()
        #endif
        let configuration = configuration.copy() as? URLSessionConfiguration ?? configuration
        configuration.urlCache = nil
        configuration.urlCredentialStorage = nil
        configuration.httpCookieStorage = nil
        configuration.httpShouldSetCookies = false
        configuration.timeoutIntervalForRequest = Self.sessionTimeout
        traffic = Traffic(connectionLimit: configuration.httpMaximumConnectionsPerHost)
        session = URLSession(configuration: configuration, delegate: transfers, delegateQueue: nil)
    }

    deinit { session.finishTasksAndInvalidate() }

    /// Sends the request. It throws `URLError.dataLengthExceedsMaximum` as soon as the body passes `bodyLimit`.
    public func send(_ request: RESTRequest, bodyLimit: Int) async throws -> RESTResponse {
        try await gather(request, bodyLimit: bodyLimit)
    }

    func start(_ transfer: Transfer) throws -> TransferControl {
        let request = try Self.request(for: transfer)
        guard transfer.deadline?.depart() != false else { throw CancellationError() }
        #if canImport(FoundationNetworking)
        if transfer.intake == .paced { return startInOwnSession(transfer, request) }
        #endif
        let task = transfers.run(transfer, as: task(for: request, sending: transfer.upload))
        return TransferControl(
            // The delegate suspends the task, so on its queue this comes after that.
            resume: { [session] in session.delegateQueue.addOperation { task.resume() } },
            stop: { [transfers] in transfers.cancel(task) })
    }

    #if canImport(FoundationNetworking)
    private func startInOwnSession(_ transfer: Transfer, _ request: URLRequest) -> TransferControl {
        let (delegate, queue) = (TransferDelegate(), PacedQueue(transfer))
        let session = URLSession(configuration: session.configuration, delegate: delegate, delegateQueue: queue)
        let task = delegate.run(transfer, as: session.dataTask(with: request))
        return TransferControl(resume: queue.wake) {
            queue.wake()
            delegate.cancel(task)
            session.finishTasksAndInvalidate()
        }
    }
    #endif

    private func task(for request: URLRequest, sending upload: Upload?) -> URLSessionTask {
        #if !canImport(FoundationNetworking)
        if let upload { return session.uploadTask(with: request, fromFile: upload.file) }
        #endif
        return session.dataTask(with: request)
    }

    private static func request(for transfer: Transfer) throws -> URLRequest {
        let request = transfer.request
        var native = URLRequest(
            url: request.url, cachePolicy: .reloadIgnoringLocalCacheData, timeoutInterval: sessionTimeout)
        native.httpMethod = request.method.rawValue
        for (name, value) in request.headers.fields { native.setValue(value, forHTTPHeaderField: name) }
        guard transfer.upload != nil else {
            native.httpBody = request.body
            return native
        }
        #if canImport(FoundationNetworking)
        try Payload(of: transfer).map(PayloadStream.init)?.attach(to: &native)
        #else
        // A file that cannot be sent is refused before the request leaves.
        _ = try transfer.upload?.open()
        #endif
        return native
    }
}
