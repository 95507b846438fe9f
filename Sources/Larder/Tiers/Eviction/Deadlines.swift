import Foundation

/// When each entry of a tier expires, and the timer that hands over those that have.
///
/// A deadline here only says when to look. What the entry is by then decides whether it is dropped. Memory, which
/// cannot spare the bytes for a table of keys, has ``DeadlineBlocks``.
final class Deadlines<Name: Hashable & Sendable>: Sendable {
    /// In seconds since the reference date. Every read of an entry looks here, and a `Date` is slow to copy.
    private let deadlines = Locked<[Name: TimeInterval]>([:])
    private let timer: ExpiryTimer

    init(info: LayerInfo) { timer = ExpiryTimer(for: info) }

    /// Passes the names of entries to `sweep` as their deadlines come. It must hold its tier weakly.
    func onExpiry(_ sweep: @escaping @Sendable ([Name]) async -> Void) {
        timer.onFire { [deadlines] now in
            let due = deadlines.withLock { deadlines in
                let due = deadlines.compactMap { $0.value <= now.timeIntervalSinceReferenceDate ? $0.key : nil }
                for name in due { deadlines[name] = nil }
                return due
            }
            await sweep(due)
            return deadlines.withLock { $0.values.min() }.map(Date.init(timeIntervalSinceReferenceDate:))
        }
    }

    func set(_ deadline: Date?, for name: Name) {
        deadlines.withLock { if deadline != nil || !$0.isEmpty { $0[name] = deadline?.timeIntervalSinceReferenceDate } }
        if let deadline { timer.schedule(for: deadline) }
    }

    /// For a deadline that was read from the tier, which a write may have replaced since. The earlier one stands.
    func suggest(_ deadline: Date, for name: Name) {
        let time = deadline.timeIntervalSinceReferenceDate
        let isEarlier = deadlines.withLock { deadlines in
            guard time < deadlines[name] ?? .infinity else { return false }
            deadlines[name] = time
            return true
        }
        if isEarlier { timer.schedule(for: deadline) }
    }
}
