#if os(Linux) && canImport(Glibc)
internal import CLarderCurl
import Foundation
import Larder

/// libcurl's multi handle, with its transfers and its connections. Only one thread ever touches it.
final class CurlMulti {
    private static let globalStatus: Int32 = {
        Curl.keepOpenSSLAtExit()
        return larder_curl_global_init(Curl.globalDefault)
    }()
    /// The least number of idle connections that are kept, over all origins.
    private static let poolSize = 64

    private let handle: OpaquePointer
    private let settings: CurlSettings
    private let sockets = CurlSockets()
    private var running: [OpaquePointer: CurlTransfer] = [:]
    private var handles: [ObjectIdentifier: OpaquePointer] = [:]

    init(_ settings: CurlSettings) throws {
        guard Self.globalStatus == Curl.ok, let handle = larder_curl_multi_init() else { throw Curl.cannotStart }
        self.handle = handle
        self.settings = settings
        larder_curl_multi_set_number(handle, Curl.Multi.connectionsPerHost, settings.connectionLimit)
        larder_curl_multi_set_number(handle, Curl.Multi.poolSize, max(settings.connectionLimit, Self.poolSize))
    }

    deinit {
        // Closing the connections calls `sockets`.
        withExtendedLifetime(sockets) { _ = larder_curl_multi_cleanup(handle) }
    }

    var isIdle: Bool { running.isEmpty }

    /// Follows the commands, and takes every transfer as far as it goes without waiting.
    func perform(_ commands: [(CurlThread.Command, Transfer)]) {
        if commands.contains(where: { $0.0 == .start }) {
            sockets.dropStale(sparing: Set(running.values.compactMap(\.localPort)))
        }
        for (command, transfer) in commands {
            switch (command, handles[ObjectIdentifier(transfer)]) {
            case (.start, _): start(transfer)
            case (.resume, let easy?): resume(easy)
            case (.stop, let easy?): finish(easy, code: Curl.aborted)
            case (_, nil): break
            }
        }
        var count: Int32 = 0
        if larder_curl_multi_perform(handle, &count) != Curl.ok {
            for easy in running.keys { finish(easy, code: Curl.aborted) }
        }
        // A message is copied at once, since it is only valid until the next call.
        while let message = larder_curl_multi_read(handle, &count)?.pointee {
            finish(message.easy, code: message.result.code)
        }
    }

    /// Waits until libcurl has something to do, or `descriptor` can be read. Returns whether it can.
    func wait(for descriptor: Int32, atMost limit: Duration) -> Bool {
        var extra = larder_curl_wait(descriptor: descriptor, events: Curl.readable, returned_events: 0)
        larder_curl_multi_wait(handle, &extra, 1, Int32((limit / .milliseconds(1)).rounded(.up)), nil)
        return extra.returned_events != 0
    }

    private func start(_ transfer: Transfer) {
        guard !transfer.hasEnded else { return }
        do {
            let started = try CurlTransfer(transfer, settings: settings, sockets: sockets)
            guard larder_curl_multi_add(handle, started.easy.handle) == Curl.ok else { throw Curl.cannotStart }
            running[started.easy.handle] = started
            handles[ObjectIdentifier(transfer)] = started.easy.handle
        } catch {
            transfer.end(.failure(error))
        }
    }

    private func resume(_ easy: OpaquePointer) {
        let code = larder_curl_easy_pause(easy, Curl.unpaused)
        if code != Curl.ok { finish(easy, code: code) }
    }

    private func finish(_ easy: OpaquePointer, code: Int32) {
        guard let finished = running.removeValue(forKey: easy) else { return }
        handles[ObjectIdentifier(finished.transfer)] = nil
        larder_curl_multi_remove(handle, easy)
        finished.end(code: code)
    }
}
#endif
