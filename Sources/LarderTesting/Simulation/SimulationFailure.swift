import Foundation

/// A promise that a simulated stack broke, with a short history that breaks it.
public struct SimulationFailure: Error, Sendable {
    /// Pass it as `seeds: [seed]` to get the same failure again.
    public let seed: Int
    /// What went wrong, in a sentence.
    public let problem: String

    let stack: String
    let history: [String]
}

extension SimulationFailure: CustomStringConvertible, LocalizedError {
    /// The seed, the problem, the stack's layers and the history.
    public var description: String {
        let layers = stack.split(separator: "\n").map { "  " + $0 }
        return (["Seed \(seed) fails. \(problem)", "Stack:"] + layers + ["History:"] + history.map { "  " + $0 })
            .joined(separator: "\n")
    }

    /// The same as ``description``.
    public var errorDescription: String? { description }
}

/// One broken promise.
struct Violation: Error {
    /// Shrinking keeps the kind, so that it does not wander off to another fault.
    enum Kind {
        case stuck, restless, wrongError, unwrittenValue, noOrder, outdatedObserver, reported
    }

    let kind: Kind
    let text: String

    init(_ kind: Kind, _ text: String) {
        self.kind = kind
        self.text = text
    }
}

/// A run that failed.
struct Finding {
    let violation: Violation
    let stack: String
    /// When each step was taken, by its number.
    let startTimes: [Int: Duration]
    /// Most findings are replaced by a shorter one, so the lines are only written on demand.
    let history: () -> [String]
}
