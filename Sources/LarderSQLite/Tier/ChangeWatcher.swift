import Foundation
import Larder
import Synchronization

/// Follows the ``ChangeLog``, and tells a tier what other processes have changed.
///
/// The system reports a write to the file before its commit can be seen, and nothing after. So each report starts a
/// series of looks at the log, with ever longer pauses between them.
final class ChangeWatcher: Sendable {
    private static let pauses = Backoff(initial: .milliseconds(2), maximum: .seconds(4), jitter: 0)

    private let context: BackendContext<String, Data>
    private let isStarted = Atomic(false)
    private let task = Locked<Task<Void, Never>?>(nil)
    /// Ends the current pause, with whether the file was written.
    private let wake = Locked(Promise<Bool>())

    init(_ context: BackendContext<String, Data>) { self.context = context }

    /// Does nothing if it has been started before.
    ///
    /// - Parameter position: The end of the log, or nil if the file was locked and the log has yet to be started.
    func start(on tier: Tier, _ file: DatabaseFile, from position: Int64?, _ options: SQLiteOptions) {
        guard !isStarted.exchange(true, ordering: .relaxed) else { return }
        if position == nil { context.reportWatching(false) }
        let started = Worker.detach { [self] in
            // Even if the system cannot watch the file, the looks go on.
            let files = FileWatcher(path: file.logPath) { [wake] _ in wake.withLock { $0 }.resolve(.success(true)) }
            // Only cancellation ends it.
            try? await follow(tier, from: position, options)
            withExtendedLifetime(files) {}
        }
        task.withLock { $0 = started }
    }

    func stop() { task.withLock { $0 }?.cancel() }

    private func follow(_ tier: Tier, from start: Int64?, _ options: SQLiteOptions) async throws {
        var (position, quietLooks) = (start, 1)
        while true {
            let wasWritten = Promise<Bool>()
            wake.withLock { $0 = wasWritten }
            position = await catchUp(tier, from: position, options)
            // However busy the file is, there is a pause.
            try await SystemClock().sleep(until: Date().adding(Self.pauses.initial))
            let timer = Worker.detach { [quietLooks] in
                try? await SystemClock().sleep(until: Self.pauses.nextTry(afterFailures: quietLooks, at: Date()))
                wasWritten.resolve(.success(false))
            }
            defer { timer.cancel() }
            quietLooks = try await wasWritten.value() ? 1 : quietLooks + 1
        }
    }

    /// Returns the new position, or nil if the watch is lost.
    private func catchUp(_ tier: Tier, from position: Int64?, _ options: SQLiteOptions) async -> Int64? {
        do {
            guard let position else {
                var end = try await tier.read(options) { try ChangeLog($0).position(for: .watchers) }
                if end == nil, !options.isReadOnly {
                    end = try await tier.write(options) { try ChangeLog($0.reader).start(for: .watchers) }
                }
                context.reportWatching(end != nil)
                return end
            }
            let news = try await tier.read(options) { [id = tier.database.writerID] in
                try ChangeLog($0).news(since: position, ignoring: id)
            }
            for key in news.keys { context.reportChange(ofKey: key) }
            return news.position
        } catch is CancellationError {
            return position
        } catch {
            context.reportWatching(false)
            context.reportFailure(StorageError.explaining(error, layer: context.name, action: "watching"))
            return nil
        }
    }
}
