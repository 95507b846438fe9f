import Foundation

/// When each file expires, and the timer that hands over those that have.
///
/// A deadline here only says when to look. What the file holds by then decides whether it is deleted.
final class DiskDeadlines: Sendable {
    private let deadlines = Locked<[String: Date]>([:])
    private let timer: ExpiryTimer

    init(info: LayerInfo) { timer = ExpiryTimer(for: info) }

    /// Passes the names of files to `sweep` as their deadlines come. It must hold its tier weakly.
    func onExpiry(_ sweep: @escaping @Sendable ([String]) async -> Void) {
        timer.onFire { [deadlines] now in
            let due = deadlines.withLock { deadlines in
                let due = deadlines.compactMap { $0.value <= now ? $0.key : nil }
                for name in due { deadlines[name] = nil }
                return due
            }
            await sweep(due)
            return deadlines.withLock { $0.values.min() }
        }
    }

    func set(_ deadline: Date?, for name: String) {
        deadlines.withLock { $0[name] = deadline }
        if let deadline { timer.schedule(for: deadline) }
    }

    /// For a deadline that was read from a file, which a write may have replaced since. The earlier one stands.
    func suggest(_ deadline: Date, for name: String) {
        let isEarlier = deadlines.withLock { deadlines in
            guard deadline < deadlines[name] ?? .distantFuture else { return false }
            deadlines[name] = deadline
            return true
        }
        if isEarlier { timer.schedule(for: deadline) }
    }
}
