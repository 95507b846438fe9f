extension StorageProtocol {
    /// Answers at once with an entry that went stale less than `window` ago, and refreshes it in the background.
    ///
    ///     let prices = memory.backed(by: api).expiring(after: .seconds(60)).staleWhileRevalidate(for: .seconds(600))
    ///
    /// An entry goes stale at the end of its `expiring` lifetime, or when its origin says so.
    public func staleWhileRevalidate(for window: Duration) -> Storage<Key, Value> {
        choosing("staleWhileRevalidate(for: \(window))", \.whileRefreshing, window)
    }

    /// Answers with an entry that went stale less than `window` ago when the tier behind is `.unavailable`.
    ///
    /// The failure goes to `onBackgroundFailure`. A value that was removed is never served.
    public func staleOnError(for window: Duration) -> Storage<Key, Value> {
        choosing("staleOnError(for: \(window))", \.onError, window)
    }

    /// Refreshes an entry in the background when it is read less than `lead` before it goes stale or expires.
    ///
    /// A key that is read often then never misses.
    ///
    /// - Important: Keep `lead` well under the lifetime, or every read refreshes.
    public func refreshingEarly(by lead: Duration) -> Storage<Key, Value> {
        choosing("refreshingEarly(by: \(lead))", \.lead, lead)
    }

    private func choosing(
        _ name: String, _ field: WritableKeyPath<Staleness, Duration?>, _ window: Duration
    ) -> Storage<Key, Value> {
        var staleness = Staleness()
        staleness[keyPath: field] = max(window, .zero)
        let base = erased
        let info = LayerInfo(name, over: [base.info], staleness: staleness, pace: base.info.pace)
        guard info.staleness.lead != nil else {
            return Storage(AnnotatingLayer(base, info, shortcuts: base.shortcuts.hitOnly))
        }
        let shortcuts = base.shortcuts.hit { key in
            base.peek(key).map { !info.staleness.wantsRefresh(of: $0.metadata, at: info.now) } ?? false
        }
        return Storage(AnnotatingLayer(base, info, shortcuts: shortcuts))
    }
}
