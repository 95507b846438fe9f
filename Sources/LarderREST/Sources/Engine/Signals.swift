import Larder

/// An observer of sources that a task can wait on. It observes for as long as it lives.
final class Signals: Sendable {
    private let signal = Signal()
    private let observer: RESTObserver

    /// - Parameter sources: Each adds the observer to one source.
    init(from sources: [@Sendable (RESTObserver) -> Void]) {
        observer = RESTObserver { [signal] in signal.raise() }
        for add in sources { add(observer) }
        observer.signal()
    }

    deinit { observer.cancel() }

    /// Returns at once the first time, and after that once a source has signalled. False means cancellation.
    func next() async -> Bool { await signal.next() }
}
