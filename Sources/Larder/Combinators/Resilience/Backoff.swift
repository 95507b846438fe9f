import Foundation

/// How long to wait between tries: twice as long each time, less a random part so that clients spread out.
public struct Backoff: Hashable, Sendable {
    /// The wait after the first failure.
    public var initial: Duration
    /// The longest wait.
    public var maximum: Duration
    /// The largest fraction by which a wait is cut.
    public var jitter: Double

    /// Creates a schedule.
    public init(initial: Duration = .milliseconds(100), maximum: Duration = .seconds(30), jitter: Double = 0.5) {
        self.initial = initial
        self.maximum = maximum
        self.jitter = jitter
    }

    /// How long to wait, counting failures from 1.
    package func wait(afterFailures count: Int) -> Duration {
        let full = min(initial.timeInterval * pow(2, Double(min(count - 1, 62))), maximum.timeInterval)
        return .seconds(min(full, Double(Int32.max)) * (1 - jitter.clampedToUnit * Outside.randomFraction()))
    }

    package func nextTry(afterFailures count: Int, at now: Date) -> Date { now.adding(wait(afterFailures: count)) }
}
