import Foundation
import Synchronization

/// State behind a lock that lets threads read without writing to any memory that they share.
///
/// Writers hold the main mutex, and so do readers while writes are frequent. After a run of reads, a thread gets a
/// lane: a mutex on a cache line of its own, under which it may read. A writer closes the open lanes and waits for
/// their readers to leave. A read-write lock would not do, since all its readers update one counter.
///
/// Unchecked: `state` changes only under the main mutex with every lane closed and empty, and a lane's counters only
/// under its mutex. The pointers live exactly as long as this object.
@usableFromInline
final class ReadMostly<State: ~Copyable>: @unchecked Sendable {
    @usableFromInline let state: UnsafeMutablePointer<State>
    @usableFromInline let lanes = Lanes()
    /// One bit for each lane. Changed only under the main mutex.
    @usableFromInline let openLanes = Atomic<UInt64>(0)

    init(_ initial: consuming State) {
        state = .allocate(capacity: 1)
        state.initialize(to: initial)
    }

    deinit {
        state.deinitialize(count: 1)
        state.deallocate()
    }

    /// The sum of what readers have added to their tallies.
    var tally: Int { lanes.tally }

    /// Runs `body` while no writer does. It also gets a tally that no other thread is using.
    @inlinable @inline(__always)
    func read<Result>(_ body: (borrowing State, _ tally: inout Int) -> Result) -> Result {
        let lane = lanes.enterToRead(open: openLanes)
        defer { Lanes.leave(lane) }
        return body(state.pointee, &lane.pointee.tally)
    }

    /// Runs `body` alone. Like a reader, it must not call user code, do I/O or resume a continuation.
    @inlinable @inline(__always)
    func write<Result>(_ body: (inout State) -> Result) -> Result {
        let lane = lanes.enterToWrite(open: openLanes)
        defer { Lanes.leave(lane) }
        return body(&state.pointee)
    }
}
