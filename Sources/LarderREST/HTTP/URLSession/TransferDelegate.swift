import Foundation
import Larder

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// Collects the replies of a session's tasks. On Linux only the session's own delegate can stop a redirect.
final class TransferDelegate: NSObject, URLSessionDataDelegate, Sendable {
    /// Whoever takes a transfer out of this table is the only one to end its task.
    private let transfers = Locked<[Int: Transfer]>([:])

    func run(_ transfer: Transfer, as task: URLSessionTask) -> URLSessionTask {
        let id = task.taskIdentifier
        transfers.withLock { $0[id] = transfer }
        task.resume()
        return task
    }

    func cancel(_ task: URLSessionTask) {
        if take(task) != nil { task.cancel() }
    }

    func urlSession(_ session: URLSession, dataTask: URLSessionDataTask, didReceive data: Data) {
        guard let transfer = transfer(of: dataTask) else { return }
        if !transfer.hasHead { begin(transfer, with: dataTask.response) }
        // The transfer copies the bytes.
        data.withUnsafeBytes(transfer.receive)
        #if canImport(Darwin)
        if transfer.pauseIfFull(), dataTask.state == .running { dataTask.suspend() }
        #endif
    }

    func urlSession(
        _ session: URLSession, task: URLSessionTask, didSendBodyData bytesSent: Int64, totalBytesSent: Int64,
        totalBytesExpectedToSend: Int64
    ) {
        transfer(of: task)?.didSend(total: totalBytesSent)
    }

    func urlSession(
        _ session: URLSession, task: URLSessionTask, willPerformHTTPRedirection response: HTTPURLResponse,
        newRequest request: URLRequest, completionHandler: @escaping @Sendable (URLRequest?) -> Void
    ) {
        guard let transfer = take(task) else {
            // Apple's URLSession expects an answer even for a task that has been cancelled. On Linux that traps.
            #if canImport(Darwin)
            completionHandler(nil)
            #endif
            return
        }
        completionHandler(nil)
        finish(transfer, with: response)
    }

    #if !canImport(Darwin)
    /// On Linux, default handling of a Basic challenge never ends. Apple's delivers the 401, with its body.
    func urlSession(
        _ session: URLSession, task: URLSessionTask, didReceive challenge: URLAuthenticationChallenge,
        completionHandler: @escaping @Sendable (URLSession.AuthChallengeDisposition, URLCredential?) -> Void
    ) {
        // Without a reply, the challenge is TLS asking whether to trust the server.
        guard let response = challenge.failureResponse else { return completionHandler(.performDefaultHandling, nil) }
        let transfer = take(task)
        completionHandler(.cancelAuthenticationChallenge, nil)
        if let transfer { finish(transfer, with: response) }
    }
    #endif

    func urlSession(_ session: URLSession, task: URLSessionTask, didCompleteWithError error: (any Error)?) {
        guard let transfer = take(task) else { return }
        if let error { transfer.end(.failure(error)) } else { finish(transfer, with: task.response) }
    }

    private func transfer(of task: URLSessionTask) -> Transfer? {
        let id = task.taskIdentifier
        return transfers.withLock { $0[id] }
    }

    private func take(_ task: URLSessionTask) -> Transfer? {
        let id = task.taskIdentifier
        return transfers.withLock { $0.removeValue(forKey: id) }
    }

    private func begin(_ transfer: Transfer, with response: URLResponse?) {
        guard let response = response as? HTTPURLResponse else {
            return transfer.end(.failure(URLError(.badServerResponse)))
        }
        var headers = RESTHeaders()
        for (name, value) in response.allHeaderFields { headers.append("\(value)", to: "\(name.base)") }
        transfer.receive(Transfer.Head(response: RESTResponse(status: response.statusCode, headers: headers)))
    }

    private func finish(_ transfer: Transfer, with response: URLResponse?) {
        if !transfer.hasHead { begin(transfer, with: response) }
        transfer.end(.success(()))
    }
}
