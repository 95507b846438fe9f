import Foundation

/// A stream of bytes to a server, used by one thread. Only ``wait(upTo:alarm:)`` blocks.
protocol ByteStream: AnyObject {
    /// What to poll. Negative for a stream that rings the alarm instead.
    var descriptor: Int32 { get }
    /// Whether the stream cannot go on until the descriptor takes more bytes.
    var awaitsRoom: Bool { get }

    /// Returns how many bytes it read, which is 0 if none has come. Fewer than fit means that no more are waiting.
    func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int
    /// Returns how many bytes it took. After 0, offer the same bytes again.
    func write(_ bytes: UnsafeRawBufferPointer) throws -> Int
}

extension ByteStream {
    /// Blocks until the stream is ready, the alarm rings or the time is up. Returns whether a read is worth trying.
    func wait(upTo time: Duration, alarm: Alarm) -> Bool {
        var polled = [
            pollfd(fd: descriptor, events: Int16(awaitsRoom ? POLLIN | POLLOUT : POLLIN), revents: 0),
            pollfd(fd: alarm.descriptor, events: Int16(POLLIN), revents: 0),
        ]
        // An interrupted wait is only a short one.
        poll(&polled, 2, Int32(clamping: max(time.milliseconds, 0)))
        if polled[1].revents != 0 { alarm.reset() }
        return descriptor < 0 || polled[0].revents != 0
    }
}

/// Wakes a thread that waits for a stream.
final class Alarm: Sendable {
    let descriptor: Int32
    private let bell: Int32

    init() throws {
        var ends: [Int32] = [-1, -1]
        guard socketpair(AF_UNIX, Socket.streamType, 0, &ends) == 0 else { throw RedisFailure(errno: errno) }
        (descriptor, bell) = (ends[0], ends[1])
        ends.forEach(Socket.prepare)
    }

    deinit {
        close(descriptor)
        close(bell)
    }

    /// It only fails if the alarm is full of earlier rings.
    func ring() { _ = send(bell, "!", 1, 0) }

    fileprivate func reset() {
        var rings: UInt64 = 0
        _ = recv(descriptor, &rings, MemoryLayout<UInt64>.size, 0)
    }
}
