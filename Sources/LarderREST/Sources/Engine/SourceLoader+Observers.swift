import Foundation
import Larder

extension SourceLoader {
    /// Adds an observer, and starts the load that it is waiting for.
    @Sendable
    func add(_ observer: RESTObserver) {
        // With no maximum age, a value from an earlier run would otherwise be shown for ever.
        let needsRefresh = declaration.maxAge == nil && value.kept != nil && progress.withLock { $0.landed == 0 }
        let needsLoad = needsRefresh || freshEntry == nil
        // The observer's first look must not take "not yet begun" for "nothing there".
        progress.withLock { $0.loadCount += needsLoad ? 1 : 0 }
        keepPolling(for: observer)
        guard needsLoad else { return }
        if needsRefresh { progress.withLock { $0.demanded = max($0.demanded, 1) } }
        Worker.detach { [self] in
            // Observers find a failure in the state.
            _ = try? await joinFirstPage()
            progress.withLock { $0.loadCount -= 1 }
            await value.audience.signal()
        }
    }

    /// Adds an observer that loads by itself.
    func keepPolling(for observer: RESTObserver) {
        progress.withLock { $0.isPollingPaused = false }
        guard let interval = declaration.pollingInterval, interval > .zero else {
            return value.audience.add(observer, work: nil)
        }
        value.audience.add(observer) { await self.poll(every: interval) }
    }

    private func poll(every interval: Duration) async {
        let info = declaration.client.info
        while (try? await info.clock.sleep(until: info.now.adding(interval))) != nil {
            value.audience.dropOrphans()
            guard !Task.isCancelled, !progress.withLock({ $0.isPollingPaused }) else { continue }
            // Observers find a failure in the state, and the next turn tries again.
            _ = try? await reload()
        }
    }
}
