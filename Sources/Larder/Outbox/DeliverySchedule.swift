/// Decides which of an outbox's keys are delivered now. Each transition returns what to start.
///
/// A key that fails rests until the back-off ends, and is then due. A round sends only a few of the due keys, as probes,
/// and the others follow once the remote has answered. So an outage costs the same however many writes wait. A probe
/// that fails goes to the back, so that a few keys which always fail do not hold up the rest.
struct DeliverySchedule<Key: Hashable> {
    /// How many writes may be on their way at once, and so how many probes a round has.
    static var width: Int { 8 }

    /// Whether the last call to the remote met an outage.
    private(set) var isRemoteDown = false

    private var active: Set<Key> = []
    /// The keys that rest or are due. The two lists may also have keys that have since left this set.
    private var waiting: Set<Key> = []
    private var resting: [Key] = []
    private var due: ArraySlice<Key> = []
    private var isBackingOff = false
    private var failedRounds = 0

    /// A key that has just failed waits for its round, however often it is written meanwhile.
    mutating func keyWasWritten(_ key: Key) -> [Key] {
        !waiting.contains(key) && active.insert(key).inserted ? [key] : []
    }

    /// - Parameter queued: The keys that have writes, oldest first.
    mutating func beginRound(over queued: [Key]) -> [Key] {
        for key in queued where !active.contains(key) && waiting.insert(key).inserted { due.append(key) }
        return activateDueKeys(upTo: Self.width)
    }

    mutating func remoteAnswered() -> [Key] {
        isRemoteDown = false
        return activateDueKeys(upTo: .max)
    }

    mutating func remoteWasUnavailable() { isRemoteDown = true }

    /// Another key takes its place, since a probe may find nothing left to send.
    mutating func deliveryFinished(_ key: Key) -> [Key] {
        active.remove(key)
        if waiting.isEmpty { failedRounds = 0 }
        return activateDueKeys(upTo: 1)
    }

    mutating func deliveryFailed(_ key: Key) {
        active.remove(key)
        if waiting.insert(key).inserted { resting.append(key) }
    }

    /// The key's next write need not wait for the back-off.
    mutating func keyWasFlushed(_ key: Key) { waiting.remove(key) }

    /// Returns how many rounds have failed in a row, or nil if a back-off is already running.
    mutating func beginBackOff() -> Int? {
        guard !exchange(&isBackingOff, with: true) else { return nil }
        failedRounds += 1
        return failedRounds
    }

    mutating func endBackOff() {
        isBackingOff = false
        due += exchange(&resting, with: [])
    }

    private mutating func activateDueKeys(upTo limit: Int) -> [Key] {
        var keys: [Key] = []
        while keys.count < limit, let key = due.popFirst() {
            if waiting.remove(key) != nil, active.insert(key).inserted { keys.append(key) }
        }
        return keys
    }
}
