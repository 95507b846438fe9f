import Foundation
import Larder

/// Counts a transport's requests to each origin, so that a wait for a connection is not taken for a slow server.
final class Traffic: Sendable {
    /// A request that found every connection to its origin in use.
    struct Place: Sendable {
        fileprivate let line: Line
        /// How many of the line's requests must have ended before a connection is free for this one.
        fileprivate let turn: Int

        /// When the origin last answered a request, and whether this one can still be waiting.
        func look() -> (answeredAt: Date, isWaiting: Bool) { line.tally.withLock { ($0.answeredAt, $0.ended < turn) } }
    }

    /// The requests to one origin.
    final class Line: Sendable {
        fileprivate let tally = Locked((begun: 0, started: 0, ended: 0, answeredAt: Date.distantPast))
        fileprivate let slots: Slots?

        fileprivate init(requestLimit: Int?) { slots = requestLimit.map(Slots.init) }

        /// The origin has finished a reply, or has sent or taken some more of a file.
        func noteAnswer(at time: Date) { tally.withLock { $0.answeredAt = time } }
    }

    private let connectionLimit: Int
    private let requestLimit: Int?
    /// Only the origins that have requests under way.
    private let lines = Locked<[URL.Origin: Line]>([:])

    /// - Parameters:
    ///   - connectionLimit: How many connections the transport opens to one origin.
    ///   - requestLimit: How many requests to one origin it is handed at once, if it cannot queue them well itself.
    init(connectionLimit: Int, requestLimit: Int? = nil) {
        self.connectionLimit = max(connectionLimit, 1)
        self.requestLimit = requestLimit
    }

    /// - Parameter send: Calls its argument once the transport has the request.
    func run<Success>(
        to origin: URL.Origin, under deadline: Deadline?, _ send: (_ didStart: () -> Void) async throws -> Success
    ) async throws -> Success {
        let (line, place) = join(origin)
        defer { leave(line, of: origin) }
        deadline?.join(line, at: place)
        func didStart() {
            if let later = start(on: line, from: place) { deadline?.join(line, at: later) }
        }
        let success =
            if let slots = line.slots { try await slots.run { try await send(didStart) } } else {
                try await send(didStart)
            }
        line.noteAnswer(at: SystemClock().now)
        return success
    }

    private func join(_ origin: URL.Origin) -> (Line, Place?) {
        lines.withLock { lines in
            let line = lines[origin] ?? Line(requestLimit: requestLimit)
            lines[origin] = line
            return line.tally.withLock { tally in
                tally.begun += 1
                let turn = tally.begun - connectionLimit
                return (line, tally.ended < turn ? Place(line: line, turn: turn) : nil)
            }
        }
    }

    /// Returns the request's new place, if others have overtaken it on the way to the transport.
    private func start(on line: Line, from place: Place?) -> Place? {
        line.tally.withLock { tally in
            tally.started += 1
            let turn = tally.started - connectionLimit
            return turn > max(tally.ended, place?.turn ?? 0) ? Place(line: line, turn: turn) : nil
        }
    }

    private func leave(_ line: Line, of origin: URL.Origin) {
        lines.withLock { lines in
            line.tally.withLock { tally in
                tally.ended += 1
                if tally.ended == tally.begun { lines[origin] = nil }
            }
        }
    }
}
