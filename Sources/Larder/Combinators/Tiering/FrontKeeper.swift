import Synchronization

/// Gets outdated copies out of the front of a `combined` stack, and keeps readers from them until they are gone.
///
/// Memory drops a copy at once. Any other front needs an eviction, which takes time and can fail.
final class FrontKeeper: Sendable {
    private struct State {
        /// Copies that await eviction, each with the number of its latest mark. Nil stands for all of them.
        var marks: [AnyKey?: UInt64] = [:]
        var lastMark: UInt64 = 0
        var lostWatches = 0
        var isEvicting = false
        /// For a front that should have been cleared and cannot be: the mark that asked for it, and the keys whose
        /// copies have been dropped since. Any other copy is dropped when its key is next read.
        var uncleared: (mark: UInt64, dropped: Set<AnyKey>)?
    }

    /// Past this many marked keys, the whole front is marked instead.
    private static var markLimit: Int { 10_000 }
    /// Past this many keys dropped from an uncleared front, they are forgotten, and so dropped once more.
    private static var droppedLimit: Int { 100_000 }

    private let front: AnyLayer
    private let state = Locked(State())
    /// Whether nothing is marked, left over or unwatched. It spares most reads the lock.
    private let isInOrder = Atomic(true)

    init(front: AnyLayer) { self.front = front }

    /// False while changes to the back could go unheard.
    var acceptsCopies: Bool {
        isInOrder.load(ordering: .sequentiallyConsistent) || state.withLock { $0.lostWatches == 0 }
    }

    /// Whether the front's copy may be used. If an earlier eviction failed, this tries it again.
    @Sendable func trusts(_ key: AnyKey) -> Bool { isInOrder.load(ordering: .sequentiallyConsistent) || check(key) }

    @inline(never)
    private func check(_ key: AnyKey) -> Bool {
        let (isMarked, isLeftOver, isWatching) = state.withLock { state in
            let isMarked = !state.marks.isEmpty && (state.marks[key] != nil || state.marks[nil] != nil)
            return (isMarked, state.uncleared?.dropped.contains(key) == false, state.lostWatches == 0)
        }
        if isMarked { startEvicting() } else if isLeftOver { drop(key) }
        return isWatching && !isMarked && !isLeftOver
    }

    func watchWasLost() {
        change { $0.lostWatches += 1 }
        drop(nil)
    }

    func watchWasRestored() {
        drop(nil)
        change { $0.lostWatches -= 1 }
    }

    /// Drops the copy of one key, or of all, without waiting.
    func drop(_ key: AnyKey?, sparing authors: [Author] = []) {
        if !markOutdated([key], sparing: authors).isEmpty { startEvicting() }
    }

    /// Drops copies and waits for the attempt, even in a cancelled task.
    func dropAndWait(_ keys: [AnyKey?], sparing authors: [Author]) async {
        let marks = markOutdated(keys, sparing: authors)
        guard !marks.isEmpty else { return }
        _ = try? await Worker.uninterrupted { [self] in await evict(marks, authors: authors) }
    }

    private func change<Result>(_ body: (inout State) -> Result) -> Result {
        state.withLock { state in
            let result = body(&state)
            let isClear = state.marks.isEmpty && state.uncleared == nil && state.lostWatches == 0
            isInOrder.store(isClear, ordering: .sequentiallyConsistent)
            return result
        }
    }

    /// Returns the marks that are left for an eviction to settle.
    private func markOutdated(_ keys: [AnyKey?], sparing authors: [Author]) -> [AnyKey?: UInt64] {
        var left: [AnyKey?: UInt64] = [:]
        let canClear = front.info.capabilities.contains(.clearing)
        for key in keys {
            let (target, number) = change { state in
                let target = canClear && state.marks.count >= Self.markLimit ? nil : key
                state.lastMark += 1
                state.marks[target] = state.lastMark
                return (target, state.lastMark)
            }
            if front.dropAtOnce(target.map(Target.key) ?? .all(Selection()), sparing: authors) {
                settle([target: number])
            } else {
                left[target] = number
            }
        }
        return left
    }

    private func settle(_ marks: [AnyKey?: UInt64]) {
        change { state in
            for (key, number) in marks where state.marks[key] == number {
                state.marks[key] = nil
                guard let key, let since = state.uncleared?.mark, since < number else { continue }
                if state.uncleared?.dropped.count == Self.droppedLimit { state.uncleared?.dropped = [] }
                state.uncleared?.dropped.insert(key)
            }
        }
    }

    private func startEvicting() {
        guard !state.withLock({ exchange(&$0.isEvicting, with: true) }) else { return }
        front.info.background.run { [self] in
            var succeeded = true
            while let marks = nextMarks(goingOn: succeeded) { succeeded = await evict(marks, authors: []) }
        }
    }

    private func nextMarks(goingOn: Bool) -> [AnyKey?: UInt64]? {
        state.withLock { state in
            state.isEvicting = goingOn && !state.marks.isEmpty
            return state.isEvicting ? state.marks : nil
        }
    }

    private func evict(_ marks: [AnyKey?: UInt64], authors: [Author]) async -> Bool {
        do {
            if marks[nil] != nil {
                try await front.removeAll(in: Selection(), Request(.eviction, authors: authors))
            } else {
                try await front.evict(Outside.ordered(marks.keys.compactMap(\.self)), authors: authors)
            }
            settle(marks)
            return true
        } catch {
            front.info.report(error)
            // A front that can never be cleared would otherwise never be used again.
            guard case StorageError.Code.unsupported = error, let number = marks[nil] else { return false }
            change { $0.uncleared = (max(number, $0.uncleared?.mark ?? 0), []) }
            settle([nil: number])
            return true
        }
    }
}
