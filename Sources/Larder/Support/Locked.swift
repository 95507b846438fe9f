import Foundation

/// State behind a mutex: the one lock type in Larder.
///
/// It uses pthreads because Thread Sanitizer reports false races inside `Synchronization.Mutex`.
/// Unchecked: `state` is only touched while `mutex` is held.
@usableFromInline
package final class Locked<State>: @unchecked Sendable {
    /// A mutex must never move, so it has an allocation of its own, which lives exactly as long as this object.
    @usableFromInline let mutex: UnsafeMutablePointer<pthread_mutex_t>
    /// The mutex is not recursive, so accesses cannot overlap, and checking that would cost more than locking.
    @usableFromInline @exclusivity(unchecked) var state: State

    @inlinable
    package init(_ state: State) {
        self.state = state
        mutex = .allocate(capacity: 1)
        mutex.initialize(to: pthread_mutex_t())
        pthread_mutex_init(mutex, nil)
    }

    deinit {
        pthread_mutex_destroy(mutex)
        mutex.deallocate()
    }

    /// Runs `body` under the lock. It must not call user code, do I/O or resume a continuation.
    @inlinable
    package func withLock<Result, Failure>(_ body: (inout State) throws(Failure) -> Result) throws(Failure) -> Result {
        pthread_mutex_lock(mutex)
        defer { pthread_mutex_unlock(mutex) }
        return try body(&state)
    }
}
