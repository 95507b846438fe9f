import Foundation

/// How long entries live that were given no deadline of their own.
package struct Lifetime: Sendable {
    package let duration: Duration
    package let isSliding: Bool
    /// The largest fraction by which an entry's lifetime is cut.
    package let jitter: Double

    private let seconds: TimeInterval

    package init(_ duration: Duration, isSliding: Bool = false, jitter: Double = 0) {
        (self.duration, seconds) = (duration, duration.timeInterval)
        self.isSliding = isSliding
        self.jitter = jitter.clampedToUnit
    }

    package static func shorter(_ first: Lifetime?, _ second: Lifetime?) -> Lifetime? {
        guard let first, let second else { return first ?? second }
        return second.duration < first.duration ? second : first
    }

    /// Sets the deadline if there is none. A copy's deadline may also be brought forward, but never put off.
    ///
    /// With a `grace`, the entry goes stale at the deadline, and is kept for that much longer.
    ///
    /// - Returns: Whether it has changed anything.
    @discardableResult
    package func apply(
        to metadata: inout EntryMetadata, isCopy: Bool, grace: @autoclosure () -> Duration = .zero, at now: Date
    ) -> Bool {
        let deadline = now.addingTimeInterval(seconds * (1 - jitter * Self.draw(for: metadata)))
        let existing = metadata.expiresAt
        guard existing.map({ isCopy && deadline < $0 }) ?? true else { return false }
        // Sliding would carry a copy past the fixed deadline of its original.
        let slides = isSliding && (existing == nil || metadata.slidingLifetime != nil)
        metadata.slidingLifetime = slides ? duration : nil
        metadata.expiresAt = deadline
        if !slides, !metadata.isPlain, let date = metadata.terms.freshIfSuitedUntil, deadline < date {
            metadata.terms.freshIfSuitedUntil = deadline
        }
        let grace = grace()
        guard grace > .zero, !slides else { return true }
        metadata.freshUntil = min(metadata.freshUntil ?? deadline, deadline)
        metadata.expiresAt = min(deadline.adding(grace), existing ?? .distantFuture)
        return true
    }

    /// A number from 0 to 1. It comes from the version, so that an entry and its copies draw the same.
    private static func draw(for metadata: EntryMetadata) -> Double {
        Double((metadata.version ?? EntryMetadata.makeVersion()) &* 0x9E37_79B9_7F4A_7C15) / Double(UInt64.max)
    }
}
