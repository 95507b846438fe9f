/// The writes of a zip that are under way, so that a reader never joins the halves of two of them.
///
/// A reader takes no gate, since reading a half may run a loader. If a write overlaps the read, the reader waits for
/// that write alone, and answers with its pair. Only keys in use take up memory.
final class PairWrites<Key: Hashable & Sendable, Pair: Sendable>: Sendable {
    /// Nil while the write runs. Then what a read gives, for the keys where that is known.
    private typealias Write = Awaitable<[Key: Entry<Pair>?]?>

    private struct Activity {
        var users = 0
        var latest: Write?
    }

    private struct State {
        var keys: [Key: Activity] = [:]
        var latestClearing: Write?

        mutating func leave(_ key: Key) {
            keys[key]?.users -= 1
            if keys[key]?.users == 0 { keys[key] = nil }
        }
    }

    private let state = Locked(State())

    /// Runs a write of `keys`, which returns what reads give after it, as far as it knows.
    func write(_ keys: [Key], _ body: () async throws -> [Key: Entry<Pair>?]) async throws {
        let write = Write(nil)
        state.withLock { state in
            for key in keys { state.keys[key] = Activity(users: (state.keys[key]?.users ?? 0) + 1, latest: write) }
        }
        var known: [Key: Entry<Pair>?] = [:]
        defer {
            write.change { $0 = known }
            state.withLock { state in for key in keys { state.leave(key) } }
        }
        known = try await body()
    }

    /// Runs a write that may touch any key.
    func clear(_ body: () async throws -> Void) async throws {
        let write = Write(nil)
        state.withLock { $0.latestClearing = write }
        defer { write.change { $0 = [:] } }
        try await body()
    }

    /// What `halves` gives, or nil if a write overlapped it.
    func peek(_ key: Key, _ halves: () -> Entry<Pair>?) -> Entry<Pair>? {
        let before = enter(key)
        defer { state.withLock { $0.leave(key) } }
        guard before.allSatisfy({ $0.current != nil }) else { return nil }
        let pair = halves()
        return write(of: key, since: before) == nil ? pair : nil
    }

    /// - Parameter takesWrittenPair: Whether the pair of an overlapping write will do, in place of reading again.
    func read(_ key: Key, takesWrittenPair: Bool, _ halves: () async throws -> Entry<Pair>?) async throws
        -> Entry<Pair>?
    {
        while true {
            let before = enter(key)
            defer { state.withLock { $0.leave(key) } }
            var overlapping = before.first { $0.current == nil }
            if overlapping == nil {
                let pair = try await halves()
                overlapping = write(of: key, since: before)
                if overlapping == nil { return pair }
            }
            try await Slots.pausing { try await overlapping?.wait { $0 != nil } }
            if takesWrittenPair, let pair = overlapping?.current?[key] { return pair }
            try Task.checkCancellation()
        }
    }

    /// Keeps the key's writes on record until the reader leaves, and returns the latest so far.
    private func enter(_ key: Key) -> [Write] {
        state.withLock { state in
            state.keys[key, default: Activity()].users += 1
            return [state.keys[key]?.latest, state.latestClearing].compactMap(\.self)
        }
    }

    private func write(of key: Key, since before: [Write]) -> Write? {
        state.withLock { [$0.keys[key]?.latest, $0.latestClearing] }.compactMap(\.self)
            .first { write in !before.contains { $0 === write } }
    }
}
