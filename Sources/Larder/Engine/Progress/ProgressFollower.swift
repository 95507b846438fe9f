/// A place in a stack where work on a key shows: the loads of a read-through, or those of a tier.
package struct ProgressSource: Sendable {
    let loads: SharedLoads
    /// The key as it is spelled there.
    let key: AnyKey
    /// Whether a read would find the value there, and so load nothing.
    var hasValue: @Sendable () async -> Bool = { false }
    /// Whether it is within a front. A load there is mostly just the look that comes before the real one.
    var isInFront = false

    fileprivate var isBusy: Bool { loads.waiterCount(forKey: key) > 0 || loads.progress.hasRun(forKey: key) }
}

extension ReadThrough {
    func progressSources(for key: AnyKey, from back: AnyLayer) -> [ProgressSource] {
        var ofFront = front.progressSources(for: key)
        for index in ofFront.indices { ofFront[index].isInFront = true }
        return [ProgressSource(loads: loads, key: key)] + ofFront + back.progressSources(for: key)
    }
}

/// One subscriber of `progress(forKey:)`. It keeps only the latest figure, so no load ever waits for it.
final class ProgressFollower: Sendable {
    private struct State {
        var unread: LoadProgress?
        /// Whether work that matters has reported or ended. The sequence then ends as soon as the key is idle.
        var hasSeenWork = false
        var hasEnded = false
    }

    private let sources: [ProgressSource]
    private let state = Locked(State())
    private let news = Signal()
    private let registrations: Locked<[Registration]>

    init(_ sources: [ProgressSource]) {
        self.sources = sources
        registrations = Locked(
            sources.map { [state, news] source in
                source.loads.progress.listen(to: source.key) { [isInFront = source.isInFront] item in
                    state.withLock { state in
                        switch item {
                        case .figure(let figure): (state.unread, state.hasSeenWork) = (figure, true)
                        case .end: state.hasSeenWork = state.hasSeenWork || !isInFront
                        }
                    }
                    return news
                }
            })
    }

    /// Nil at the end.
    func next() async -> LoadProgress? {
        while !Task.isCancelled, !state.withLock({ $0.hasEnded }) {
            if let figure = state.withLock({ $0.unread.take() }) { return figure }
            if await isOver() {
                _ = registrations.withLock { exchange(&$0, with: []) }
                return state.withLock { state in
                    state.hasEnded = true
                    return state.unread.take()
                }
            }
            guard await news.next() else { break }
        }
        return nil
    }

    private func isOver() async -> Bool {
        // In this order: work that begins after the look for busy sources must not pass for work that has ended.
        let hasSeenWork = state.withLock { $0.hasSeenWork }
        guard !sources.contains(where: \.isBusy) else { return false }
        if hasSeenWork { return true }
        for source in sources where await source.hasValue() { return true }
        return false
    }
}
