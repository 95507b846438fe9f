import Foundation
import Synchronization

/// Gives each thread a number, from which it picks its lane.
struct ThreadNumbers {
    static let shared = ThreadNumbers()
    private static let last = Atomic(0)

    /// At least two for each processor, up to the 64 that fit in a mask.
    let recommendedLaneCount = [8, 16, 32].first { $0 >= 2 * ProcessInfo.processInfo.activeProcessorCount } ?? 64
    private var key = pthread_key_t()

    private init() {
        guard pthread_key_create(&key, nil) == 0 else { fatalError("The process has run out of thread-specific keys") }
    }

    var current: Int {
        let number = Int(bitPattern: pthread_getspecific(key))
        return number == 0 ? renumberCurrent() : number
    }

    /// Moves a thread that has met another in its lane.
    @discardableResult
    func renumberCurrent() -> Int {
        let number = Self.last.wrappingAdd(1, ordering: .relaxed).newValue
        pthread_setspecific(key, UnsafeRawPointer(bitPattern: number))
        return number
    }
}
