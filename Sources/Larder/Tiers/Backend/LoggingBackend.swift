/// A backend whose writers, in every process, note in a shared log which keys they change.
///
/// Comparing versions is not enough to guard a load. A key that is absent before and after may have been removed
/// meanwhile, or set and then evicted. So a claim also remembers where the log ended, and its write lands only if the
/// log has not named the key since. Fills are not logged, and so a miss and its fill only read the log.
package protocol LoggingBackend<Key, Value>: ClaimingBackend {
    /// Where the log ends. The first call starts the log, so a store that is never loaded into does not pay for one.
    func endOfLog() async throws -> Int64

    /// The metadata of the key's entry, expired or not, without reading its value.
    func metadata(of key: Key) async throws -> EntryMetadata?
}

/// What a claim on a ``LoggingBackend`` adds to the condition of its write.
package struct LogMark: Sendable {
    /// Where the log ended when the claim was made.
    package let position: Int64
    /// Whether the write only keeps a loaded value, which outdates nobody else's load.
    package let isForFill: Bool
}

extension LoggingBackend {
    package func claim(_ key: Key, _ detector: ChangeDetector, through guards: Guards) async throws -> WriteCondition {
        try await guards.run { try await condition(for: key, detector) }
    }

    private func condition(for key: Key, _ detector: ChangeDetector) async throws -> WriteCondition {
        // The log comes first, so that a write which the look at the entry misses is after the mark.
        let mark = LogMark(position: try await endOfLog(), isForFill: detector.work != .update)
        var condition = WriteCondition.always
        do {
            let current = try await metadata(of: key).flatMap { $0.isExpired(at: context.now) ? nil : $0 }
            if current != nil { detector.noteFill() }
            condition = .unchanged(from: current)
        } catch StorageError.Code.corrupt {
            // The reader chose to go on past the damage. There is no version to compare, which leaves the log.
        }
        condition.mark = mark
        return condition
    }
}
