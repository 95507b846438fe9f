/// The writes of a zip that are under way, so that a reader never joins the halves of two of them.
///
/// A reader takes no gate, since reading a half may run a loader. If a write overlaps the read, the reader waits for
/// that write alone, and answers with its pair. Only keys in use take up memory.
final class PairWrites: Sendable {
    /// Nil while the write runs. Then what a read gives, for the keys where that is known.
    private typealias Write = Awaitable<[AnyKey: AnyEntry?]?>

    private struct Activity {
        var users = 0
        var latest: Write?
    }

    private struct State {
        var keys: [AnyKey: Activity] = [:]
        var latestClearing: Write?

        mutating func leave(_ key: AnyKey) {
            keys[key]?.users -= 1
            if keys[key]?.users == 0 { keys[key] = nil }
        }
    }

    private let state = Locked(State())

    /// Runs a write of `keys`, which returns what reads give after it, as far as it knows.
    func write(_ keys: [AnyKey], _ body: () async throws -> [AnyKey: AnyEntry?]) async throws {
        let write = Write(nil)
        state.withLock { state in
            for key in keys { state.keys[key] = Activity(users: (state.keys[key]?.users ?? 0) + 1, latest: write) }
        }
        var known: [AnyKey: AnyEntry?] = [:]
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
    func peek(_ key: AnyKey, _ halves: () -> AnyEntry?) -> AnyEntry? {
        let before = enter(key)
        defer { state.withLock { $0.leave(key) } }
        guard before.allSatisfy({ $0.current != nil }) else { return nil }
        let pair = halves()
        return write(of: key, since: before) == nil ? pair : nil
    }

    /// Reads `keys` through `halves`, which is asked again for those that a write has overlapped.
    ///
    /// - Parameter takesWrittenPair: Whether the pair of an overlapping write will do, in place of reading again.
    func read(_ keys: Batch<AnyKey>, takesWrittenPair: Bool, _ halves: (Batch<AnyKey>) async -> Readings) async
        -> Readings
    {
        var readings: Readings = keys.map { _ in .failure(CancellationError()) }
        var open = Batch(of: keys.indices)
        repeat {
            let asked = keys[open]
            let before = asked.map(enter)
            defer { state.withLock { state in for key in asked { state.leave(key) } } }
            let running = before.map { $0.first { $0.current == nil } }
            let quiet = running.positions { $0 == nil }
            if !quiet.isEmpty { readings[open[quiet]] = await halves(asked[quiet]) }

            var again = Batch<Int>()
            for (index, key) in asked.enumerated() {
                guard let write = running[index] ?? write(of: key, since: before[index]) else { continue }
                try? await Slots.pausing { try await write.wait { $0 != nil } }
                let pair = takesWrittenPair ? write.current?[key] : nil
                readings[open[index]] = pair.map { .success($0) } ?? .failure(CancellationError())
                if pair == nil { again.append(open[index]) }
            }
            open = again
        } while !open.isEmpty && !Task.isCancelled
        return readings
    }

    /// Keeps the key's writes on record until the reader leaves, and returns the latest so far.
    private func enter(_ key: AnyKey) -> [Write] {
        state.withLock { state in
            state.keys[key, default: Activity()].users += 1
            return [state.keys[key]?.latest, state.latestClearing].compactMap(\.self)
        }
    }

    private func write(of key: AnyKey, since before: [Write]) -> Write? {
        state.withLock { [$0.keys[key]?.latest, $0.latestClearing] }.compactMap(\.self)
            .first { write in !before.contains { $0 === write } }
    }
}
