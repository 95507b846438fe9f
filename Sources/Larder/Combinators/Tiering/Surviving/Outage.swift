import Foundation
import Synchronization

/// Knows whether a back is away, and for how much longer the copies in front of it may be used.
///
/// It is *calm* while the back vouches for every copy. A *doubt* ends that: the back's news can no longer be heard, or
/// a value was kept that the back did not take. The first doubt opens a *window*. When that ends all copies are dropped,
/// and it is calm again unless there is a new doubt. If the back returns earlier, each copy is *checked* when it is
/// next read, which means that it is dropped and fetched anew.
final class Outage: Sendable {
    enum Change {
        case windowBegan(end: Date)
        case callFailed
        case hearingRestored
    }

    /// What was known just before the copies were dropped.
    struct Ending {
        fileprivate let doubtCount: Int
        fileprivate let now: Date
    }

    private struct State {
        var windowEnd: Date?
        var doubtCount = 0
        var lostWatches = 0
        /// Whether the back's latest answer was an outage.
        var isFailing = false
        /// While it is failing: a key to ask for, in order to learn whether that is over.
        var failedKey: AnyKey?
        /// The keys whose reads have failed, so that their observers may show something else. Nil stands for all.
        var unanswered: Set<AnyKey?> = []
        var checked: Set<AnyKey> = []
        var listener: (@Sendable (Change) -> Void)?

        var isAway: Bool { lostWatches > 0 || isFailing }
    }

    /// Past this many checked keys the window ends early, which takes no memory.
    private static let checkedLimit = 100_000
    /// Past this many unanswered keys, any key counts as one.
    private static let unansweredLimit = 1_000

    let window: Duration
    /// Its clock tells the time, since the window is about its copies.
    private let front: LayerInfo
    private let state = Locked(State())
    /// Copies of what `state` says, for calls that should take no lock while all is well.
    private let hasWindow = Atomic(false)
    private let isFailing = Atomic(false)

    init(window: Duration, front: LayerInfo) { (self.window, self.front) = (window, front) }

    var isCalm: Bool { !hasWindow.load(ordering: .sequentiallyConsistent) }
    var isAway: Bool { state.withLock { $0.isAway } }
    var isDeaf: Bool { state.withLock { $0.lostWatches > 0 } }
    var failedKey: AnyKey? { state.withLock { $0.failedKey } }
    var hasUnanswered: Bool { state.withLock { !$0.unanswered.isEmpty } }
    var windowEnd: Date? { state.withLock { $0.windowEnd } }

    /// The listener also hears of a window that is already open.
    func onChange(_ listener: @escaping @Sendable (Change) -> Void) {
        state.withLock { $0.listener = listener }
        if let windowEnd { listener(.windowBegan(end: windowEnd)) }
    }

    /// A back that is away from the start opens a window before the stack can be given a clock.
    func clockDidChange() {
        let latest = front.now.adding(window)
        let listener = state.withLock { state -> (@Sendable (Change) -> Void)? in
            guard let end = state.windowEnd, latest < end else { return nil }
            state.windowEnd = latest
            return state.listener
        }
        listener?(.windowBegan(end: latest))
    }

    // MARK: News of the back

    func noteAnswer() {
        guard isFailing.load(ordering: .relaxed) else { return }
        state.withLock { state in
            (state.isFailing, state.failedKey) = (false, nil)
            isFailing.store(false, ordering: .relaxed)
        }
    }

    /// - Parameter key: Nil for a failure whose call will be made again anyway.
    func noteFailure(about key: AnyKey?) {
        let listener = state.withLock { state in
            (state.isFailing, state.failedKey) = (true, key ?? state.failedKey)
            isFailing.store(true, ordering: .relaxed)
            return state.listener
        }
        listener?(.callFailed)
    }

    /// While the watch is lost there is nothing to note, since its return outdates every key.
    func noteUnanswered(_ keys: Batch<AnyKey>) {
        let listener = state.withLock { state -> (@Sendable (Change) -> Void)? in
            guard state.lostWatches == 0 else { return nil }
            state.unanswered.formUnion(keys.map(Optional.some))
            let standsForAll = state.unanswered.contains(nil) || state.unanswered.count > Self.unansweredLimit
            if standsForAll { state.unanswered = [nil] }
            return state.listener
        }
        listener?(.callFailed)
    }

    func takeUnanswered() -> Set<AnyKey?> { state.withLock { exchange(&$0.unanswered, with: []) } }

    func watchWasLost() {
        doubt { state in
            state.lostWatches += 1
            state.checked = []
        }
    }

    func watchWasRestored() {
        noteAnswer()
        // What was missed during a window that is just being closed must be made up for in the next.
        doubt { $0.lostWatches -= 1 }
        state.withLock { $0.listener }?(.hearingRestored)
    }

    /// Comes before the front keeps values that the back does not have, and so would never report a change to.
    func noteUnshared(_ keys: [AnyKey]) { doubt { $0.checked.subtract(keys) } }

    private func doubt(_ change: (inout State) -> Void) {
        let end = front.now.adding(window)
        let listener = state.withLock { state -> (@Sendable (Change) -> Void)? in
            change(&state)
            state.doubtCount += 1
            guard state.windowEnd == nil else { return nil }
            state.windowEnd = end
            hasWindow.store(true, ordering: .sequentiallyConsistent)
            return state.listener
        }
        listener?(.windowBegan(end: end))
    }

    // MARK: Copies

    /// Whether a reader that cannot wait for a check may have the key's copy.
    func allowsCopy(of key: AnyKey) -> Bool {
        let now = front.now
        return state.withLock { state in
            state.windowEnd.map { now < $0 && (state.isAway || state.checked.contains(key)) } ?? true
        }
    }

    /// The keys whose copies can and should be checked now.
    func unchecked(among keys: Batch<AnyKey>) -> [AnyKey] {
        state.withLock { state in
            state.windowEnd == nil || state.isAway ? [] : keys.filter { !state.checked.contains($0) }
        }
    }

    func noteChecked(_ keys: [AnyKey]) {
        state.withLock { if $0.windowEnd != nil, !$0.isAway { $0.checked.formUnion(keys) } }
    }

    /// Nil unless all copies are due to be dropped.
    var ending: Ending? {
        let now = front.now
        return state.withLock { state in
            guard let end = state.windowEnd, end <= now || state.checked.count > Self.checkedLimit else { return nil }
            return Ending(doubtCount: state.doubtCount, now: now)
        }
    }

    /// Follows the dropping of all copies.
    func closeWindow(_ ending: Ending) {
        let next = ending.now.adding(window)
        let listener = state.withLock { state -> (@Sendable (Change) -> Void)? in
            let isOver = state.lostWatches == 0 && state.doubtCount == ending.doubtCount
            (state.windowEnd, state.checked) = (isOver ? nil : next, [])
            hasWindow.store(!isOver, ordering: .sequentiallyConsistent)
            return isOver ? nil : state.listener
        }
        listener?(.windowBegan(end: next))
    }
}
