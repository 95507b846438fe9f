#if os(Linux) && canImport(Glibc)
internal import CLarderCurl
import Foundation
import Larder

/// The one thread that calls libcurl for a transport. It starts on demand, and ends when it is idle or closed.
final class CurlThread: Sendable {
    enum Command { case start, resume, stop }

    private struct Inbox {
        var commands: [(Command, Transfer)] = []
        var isRunning = false
        var isClosed = false
        /// Nil until a new thread has first looked here.
        var bell: Bell?
    }

    /// libcurl can read an HTTP/2 reply into a buffer, and then wait for it on the socket. It finds it when it next runs.
    private static let longestWait = Duration.milliseconds(200)

    private let settings: CurlSettings
    private let inbox = Locked(Inbox())

    init(_ settings: CurlSettings) { self.settings = settings }

    func post(_ command: Command, _ transfer: Transfer) {
        let (needsThread, bell) = inbox.withLock { inbox -> (Bool, Bell?) in
            guard inbox.isRunning || command == .start else { return (false, nil) }
            inbox.commands.append((command, transfer))
            return (!exchange(&inbox.isRunning, with: true), inbox.commands.count == 1 ? inbox.bell : nil)
        }
        bell?.ring()
        if needsThread { Thread.detachNewThread { self.run() } }
    }

    func close() {
        inbox.withLock { inbox in
            inbox.isClosed = true
            return inbox.bell
        }?.ring()
    }

    private func run() {
        larder_curl_name_thread()
        // A write to a closed socket raises SIGPIPE in the writing thread, which would end the process.
        var signals = sigset_t()
        sigemptyset(&signals)
        sigaddset(&signals, SIGPIPE)
        pthread_sigmask(SIG_BLOCK, &signals, nil)
        do {
            try serve(CurlMulti(settings), Bell())
        } catch {
            let stranded = inbox.withLock { exchange(&$0, with: Inbox(isClosed: $0.isClosed)).commands }
            for (_, transfer) in stranded { transfer.end(.failure(error)) }
        }
    }

    private func serve(_ multi: CurlMulti, _ bell: Bell) {
        var lastUse = ContinuousClock.now
        while let commands = takeCommands(bell, isIdle: multi.isIdle, since: lastUse) {
            if !commands.isEmpty || !multi.isIdle { lastUse = .now }
            multi.perform(commands)
            // The last transfer of a closed transport may just have ended, and then no bell will ring.
            if multi.isIdle, inbox.withLock({ $0.isClosed }) { continue }
            let patience = multi.isIdle ? settings.idleTime : Self.longestWait
            if multi.wait(for: bell.descriptor, atMost: patience) { bell.silence() }
        }
    }

    /// Nil means that the thread is to end. The next command then starts another.
    private func takeCommands(_ bell: Bell, isIdle: Bool, since lastUse: ContinuousClock.Instant) -> [(
        Command, Transfer
    )]? {
        let hasRested = lastUse.duration(to: .now) >= settings.idleTime
        return inbox.withLock { inbox in
            inbox.isRunning = !(isIdle && inbox.commands.isEmpty && (hasRested || inbox.isClosed))
            inbox.bell = inbox.isRunning ? bell : nil
            return inbox.isRunning ? exchange(&inbox.commands, with: []) : nil
        }
    }
}

/// Wakes the thread from its wait on the sockets. Whoever rings holds it, so its descriptor is never a reused one.
private final class Bell: Sendable {
    let descriptor: Int32

    init() throws {
        let descriptor = eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK))
        guard descriptor >= 0 else { throw URLError(.cannotConnectToHost, reason: "\(SystemCallError("eventfd"))") }
        self.descriptor = descriptor
    }

    deinit { close(descriptor) }

    func ring() { eventfd_write(descriptor, 1) }

    func silence() {
        var count: eventfd_t = 0
        eventfd_read(descriptor, &count)
    }
}
#endif
