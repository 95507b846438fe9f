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

    /// When to try again, counting failures from 1.
    package func nextTry(afterFailures count: Int, at now: Date) -> Date {
        let full = min(initial.timeInterval * pow(2, Double(min(count - 1, 62))), maximum.timeInterval)
        return now.addingTimeInterval(full * (1 - jitter.clampedToUnit * Outside.randomFraction()))
    }
}

extension StorageProtocol {
    /// Tries an operation that failed as `.unavailable` again, until it has been made `attempts` times.
    ///
    /// An `update` is never repeated, since the one that failed may have landed.
    public func retrying(attempts: Int = 3, backoff: Backoff = Backoff()) -> Storage<Key, Value> {
        Storage(GuardedLayer(layer, Retry(attempts: attempts, backoff: backoff)))
    }
}

extension ReadOnlyStorageProtocol {
    /// Tries a read that failed as `.unavailable` again, until it has been made `attempts` times.
    public func retrying(attempts: Int = 3, backoff: Backoff = Backoff()) -> ReadOnlyStorage<Key, Value> {
        ReadOnlyStorage(GuardedLayer(readingLayer, Retry(attempts: attempts, backoff: backoff)))
    }
}

extension WriteOnlyStorageProtocol {
    /// Tries a write that failed as `.unavailable` again, until it has been made `attempts` times.
    public func retrying(attempts: Int = 3, backoff: Backoff = Backoff()) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(GuardedLayer(writingLayer, Retry(attempts: attempts, backoff: backoff)))
    }
}

private struct Retry: CallPolicy {
    let attempts: Int
    let backoff: Backoff

    var name: String { "retrying(attempts: \(attempts))" }

    func run<Success: Sendable>(_ call: Call, _ body: @escaping @Sendable () async throws -> Success) async throws
        -> Success
    {
        var failures = 0
        while true {
            do {
                return try await body()
            } catch StorageError.Code.unavailable where call.kind != .update && failures + 1 < attempts {
                failures += 1
                try await call.layer.clock.sleep(until: backoff.nextTry(afterFailures: failures, at: call.layer.now))
            }
        }
    }
}
