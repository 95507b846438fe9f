import Larder

/// What happened in a run, for a person to read, and the first promise that was seen to break.
final class Journal: Sendable {
    private struct Line {
        let milliseconds: Int
        let actor: String
        let text: @Sendable () -> String
    }

    /// Only a stack that never rests has a longer history, and then it repeats.
    private static let lineLimit = 120

    private let clock: Scheduler
    private let state = Locked((lines: [Line](), leftOut: 0, violation: Violation?.none))
    private let isBrief = Locked(false)

    init(clock: Scheduler) { self.clock = clock }

    var violation: Violation? { state.withLock { $0.violation } }
    var takesDetails: Bool { !isBrief.withLock { $0 } }

    /// The lines so far, to be written out on demand.
    var history: () -> [String] {
        let (lines, leftOut, _) = state.withLock { $0 }
        return {
            let width = lines.map(\.actor.count).max() ?? 0
            return lines.map { line in
                let thousandths = String(1_000 + line.milliseconds % 1_000).dropFirst()
                let time = "\(line.milliseconds / 1_000).\(thousandths)"
                return "\(time.padded(to: 8)) \(line.actor.padded(to: width))  \(line.text())"
            } + (leftOut > 0 ? ["and \(leftOut) more lines"] : [])
        }
    }

    func note(_ actor: String, _ text: @escaping @Sendable () -> String) {
        let line = Line(milliseconds: clock.now.simulatedMilliseconds, actor: actor, text: text)
        state.withLock { state in
            if state.lines.count < Self.lineLimit { state.lines.append(line) } else { state.leftOut += 1 }
        }
    }

    /// Leaves out the steps of the reads that `body` makes.
    func briefly(_ body: () throws -> Void) rethrows {
        isBrief.withLock { $0 = true }
        defer { isBrief.withLock { $0 = false } }
        try body()
    }

    func report(_ violation: Violation) { state.withLock { $0.violation = $0.violation ?? violation } }
}

/// A key or a value as a history shows it.
func shown(_ item: (some Any)?) -> String {
    guard let item else { return "nothing" }
    let text = item is String ? String(reflecting: item) : String(describing: item)
    return text.dropFirst(60).isEmpty ? text : text.prefix(60) + "…"
}

extension String {
    fileprivate func padded(to width: Int) -> String { self + repeatElement(" ", count: max(width - count, 0)) }
}
