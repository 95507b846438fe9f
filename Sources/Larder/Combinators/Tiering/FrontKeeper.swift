/// Gets outdated copies out of the front of a `combined` stack, and keeps readers from them until they are gone.
///
/// Memory drops a copy at once. Any other front needs an eviction, which takes time and can fail.
final class FrontKeeper<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    private struct State {
        /// Copies that await eviction, each with the number of its latest doubt. Nil stands for all of them.
        var doubts: [Key?: UInt64] = [:]
        var lastDoubt: UInt64 = 0
        var lostWatches = 0
        var isEvicting = false
        /// For a front that should have been cleared and cannot be: the doubt that asked for it, and the keys whose
        /// copies have been dropped since. Any other copy is dropped when its key is next read.
        var uncleared: (doubt: UInt64, dropped: Set<Key>)?
    }

    /// Past this many doubted keys, the whole front is doubted instead.
    private static var doubtLimit: Int { 10_000 }
    /// Past this many keys dropped from an uncleared front, they are forgotten, and so dropped once more.
    private static var droppedLimit: Int { 100_000 }

    private let front: any Layer<Key, Value>
    private let state = Locked(State())

    init(front: any Layer<Key, Value>) { self.front = front }

    /// False while changes to the back could go unheard.
    var acceptsCopies: Bool { state.withLock { $0.lostWatches == 0 } }

    /// Whether the front's copy may be used. If an earlier eviction failed, this tries it again.
    func trusts(_ key: Key) -> Bool {
        let (isDoubted, isLeftOver, isWatching) = state.withLock { state in
            let isDoubted = !state.doubts.isEmpty && (state.doubts[key] != nil || state.doubts[nil] != nil)
            return (isDoubted, state.uncleared?.dropped.contains(key) == false, state.lostWatches == 0)
        }
        if isDoubted { startEvicting() } else if isLeftOver { drop(key) }
        return isWatching && !isDoubted && !isLeftOver
    }

    func watchWasLost() {
        state.withLock { $0.lostWatches += 1 }
        drop(nil)
    }

    func watchWasRestored() {
        drop(nil)
        state.withLock { $0.lostWatches -= 1 }
    }

    /// Drops the copy of one key, or of all, without waiting.
    func drop(_ key: Key?, sparing authors: [Author] = []) {
        if !doubt([key], sparing: authors).isEmpty { startEvicting() }
    }

    /// Drops copies and waits for the attempt, even in a cancelled task.
    func dropAndWait(_ keys: [Key?], sparing authors: [Author]) async {
        let doubts = doubt(keys, sparing: authors)
        guard !doubts.isEmpty else { return }
        _ = await Worker.start { [self] in await evict(doubts, authors: authors) }.value
    }

    /// Returns the doubts that are left for an eviction to settle.
    private func doubt(_ keys: [Key?], sparing authors: [Author]) -> [Key?: UInt64] {
        var left: [Key?: UInt64] = [:]
        let canClear = front.info.capabilities.contains(.clearing)
        for key in keys {
            let (target, number) = state.withLock { state in
                let target = canClear && state.doubts.count >= Self.doubtLimit ? nil : key
                state.lastDoubt += 1
                state.doubts[target] = state.lastDoubt
                return (target, state.lastDoubt)
            }
            if front.invalidate(target.map(Target.key) ?? .all(Selection()), sparing: authors) {
                settle([target: number])
            } else {
                left[target] = number
            }
        }
        return left
    }

    private func settle(_ doubts: [Key?: UInt64]) {
        state.withLock { state in
            for (key, number) in doubts where state.doubts[key] == number {
                state.doubts[key] = nil
                guard let key, let since = state.uncleared?.doubt, since < number else { continue }
                if state.uncleared?.dropped.count == Self.droppedLimit { state.uncleared?.dropped = [] }
                state.uncleared?.dropped.insert(key)
            }
        }
    }

    private func startEvicting() {
        let wasEvicting = state.withLock { state in
            defer { state.isEvicting = true }
            return state.isEvicting
        }
        guard !wasEvicting else { return }
        Worker.detach { [self] in
            var succeeded = true
            while let doubts = nextDoubts(goingOn: succeeded) { succeeded = await evict(doubts, authors: []) }
        }
    }

    private func nextDoubts(goingOn: Bool) -> [Key?: UInt64]? {
        state.withLock { state in
            state.isEvicting = goingOn && !state.doubts.isEmpty
            return state.isEvicting ? state.doubts : nil
        }
    }

    private func evict(_ doubts: [Key?: UInt64], authors: [Author]) async -> Bool {
        do {
            if doubts[nil] != nil {
                try await front.removeAll(in: Selection(), Request(.eviction, authors: authors))
            } else {
                try await front.evict(Outside.ordered(doubts.keys.compactMap(\.self)), authors: authors)
            }
            settle(doubts)
            return true
        } catch {
            front.info.report(error)
            // A front that can never be cleared would otherwise never be used again.
            guard case StorageError.Code.unsupported = error, let number = doubts[nil] else { return false }
            state.withLock { $0.uncleared = (max(number, $0.uncleared?.doubt ?? 0), []) }
            settle([nil: number])
            return true
        }
    }
}
