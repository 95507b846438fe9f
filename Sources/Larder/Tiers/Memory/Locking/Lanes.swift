import Foundation
import Synchronization

/// The mutexes of a ``ReadMostly``. They live in one allocation, which never moves and is freed with this value.
@usableFromInline
struct Lanes: ~Copyable {
    @usableFromInline
    struct Lane {
        @usableFromInline var mutex = pthread_mutex_t()
        @usableFromInline var tally = 0
        /// Used by the main lane only.
        var readsSinceWrite = 0
    }

    /// The longest cache line of the supported processors.
    private static let spacing = 128
    /// Closing a lane costs about one read, so this keeps that a small share of the work.
    private static let readsBeforeOpening = 16

    /// A power of two, not counting the main lane.
    private let count: Int
    private let memory: UnsafeMutableRawPointer
    private let threadNumbers = ThreadNumbers.shared

    init() {
        count = threadNumbers.recommendedLaneCount
        memory = .allocate(byteCount: (count + 1) * Self.spacing, alignment: Self.spacing)
        for number in 0...count {
            (memory + number * Self.spacing).initializeMemory(as: Lane.self, to: Lane())
            pthread_mutex_init(Self.mutex(of: lane(number)), nil)
        }
    }

    deinit {
        for number in 0...count { pthread_mutex_destroy(Self.mutex(of: lane(number))) }
        memory.deallocate()
    }

    var tally: Int {
        (0...count).reduce(0) { sum, number in
            pthread_mutex_lock(Self.mutex(of: lane(number)))
            defer { Self.leave(lane(number)) }
            return sum + lane(number).pointee.tally
        }
    }

    @usableFromInline
    func enterToRead(open: borrowing Atomic<UInt64>) -> UnsafeMutablePointer<Lane> {
        let number = threadNumbers.current & (count &- 1)
        let bit: UInt64 = 1 &<< UInt64(truncatingIfNeeded: number)
        if open.load(ordering: .relaxed) & bit != 0 {
            let own = lane(number)
            if pthread_mutex_trylock(Self.mutex(of: own)) == 0 {
                // A writer may have closed the lane and passed through it since the first look.
                if open.load(ordering: .acquiring) & bit != 0 { return own }
                Self.leave(own)
            } else {
                threadNumbers.renumberCurrent()
            }
        }
        let main = enterMain()
        main.pointee.readsSinceWrite &+= 1
        if main.pointee.readsSinceWrite > Self.readsBeforeOpening { open.bitwiseOr(bit, ordering: .releasing) }
        return main
    }

    @usableFromInline
    func enterToWrite(open: borrowing Atomic<UInt64>) -> UnsafeMutablePointer<Lane> {
        let main = enterMain()
        main.pointee.readsSinceWrite = 0
        var occupied = open.load(ordering: .relaxed)
        if occupied != 0 { open.store(0, ordering: .relaxed) }
        while occupied != 0 {
            let closed = lane(occupied.trailingZeroBitCount)
            pthread_mutex_lock(Self.mutex(of: closed))
            Self.leave(closed)
            occupied &= occupied - 1
        }
        return main
    }

    @inlinable
    static func leave(_ lane: UnsafeMutablePointer<Lane>) { pthread_mutex_unlock(mutex(of: lane)) }

    /// The mutex is the first field. `&lane.pointee.mutex` would claim exclusive access to what threads share.
    @inlinable
    static func mutex(of lane: UnsafeMutablePointer<Lane>) -> UnsafeMutablePointer<pthread_mutex_t> {
        UnsafeMutableRawPointer(lane).assumingMemoryBound(to: pthread_mutex_t.self)
    }

    private func enterMain() -> UnsafeMutablePointer<Lane> {
        pthread_mutex_lock(Self.mutex(of: lane(count)))
        return lane(count)
    }

    private func lane(_ number: Int) -> UnsafeMutablePointer<Lane> {
        (memory + number &* Self.spacing).assumingMemoryBound(to: Lane.self)
    }
}
