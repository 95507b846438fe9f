import Foundation
import Larder

/// Numbers the starts and ends of a run's calls. Many share an instant of the clock, but none a number.
final class Ticks: Sendable {
    private let count = Locked(0)

    func next() -> Int { count.withLock { $0.increment() } }
}

/// What is known of one call, from its start on.
final class CallRecord: Sendable {
    typealias Text = @Sendable () -> String

    private struct State {
        var name: Text = { "" }
        var results: [Text] = []
        var effects: [(key: Int, effect: Access.Effect)] = []
        var loads: [(key: Int, load: Load)] = []
        var start = Moment.never
        var end: Moment?
        var outcome = Access.Outcome.unknown
    }

    let process: SimulatedProcess

    private let actor: String
    private let ticks: Ticks
    private let state = Locked(State())

    init(by actor: String, in process: SimulatedProcess, ticks: Ticks) {
        self.actor = actor
        self.process = process
        self.ticks = ticks
    }

    var now: Date { process.surroundings.scheduler.now }
    var name: String { state.withLock { $0.name }() }
    var isOpen: Bool { state.withLock { $0.end == nil } }

    func accesses(to key: Int) -> [Access] {
        let state = state.withLock { $0 }
        return state.effects.filter { $0.key == key }.map {
            Access(effect: $0.effect, start: state.start, end: state.end ?? .never, outcome: state.outcome)
        }
    }

    func loads(of key: Int) -> [Load] { state.withLock { $0.loads }.filter { $0.key == key }.map(\.load) }

    func begin(_ name: @autoclosure @escaping Text) {
        let start = moment()
        state.withLock { ($0.name, $0.start) = (name, start) }
        process.note(actor, name())
    }

    func note(_ text: @autoclosure @escaping Text) { process.note(actor, "  " + text()) }

    /// Call it before a write, which may land even if the call throws, and after a read.
    func add(_ effect: Access.Effect, at key: Int) { state.withLock { $0.effects.append((key, effect)) } }

    func withdrawEffects() { state.withLock { $0.effects = [] } }

    func addResult(_ text: @autoclosure @escaping Text) { state.withLock { $0.results.append(text) } }

    func beginLoad(of value: Int, at key: Int) {
        let load = Load(value: value, start: ticks.next())
        state.withLock { $0.loads.append((key, load)) }
        note("its loader starts")
    }

    func end(_ result: Result<Void, any Error>) {
        let outcome: Access.Outcome
        switch result {
        case .success:
            outcome = .returned
            let results = state.withLock { $0.results }
            note(results.isEmpty ? "returns" : "returns " + results.map { $0() }.joined(separator: " and "))
        case .failure(let error):
            outcome = (error as? StorageError)?.isOutcomeUnknown == false ? .threw : .unknown
            note("throws \((error as? StorageError).map { ".\($0.code)" } ?? "\(type(of: error))")")
        }
        let (end, isHeard) = (moment(), process.isAlive)
        state.withLock { ($0.end, $0.outcome) = (end, isHeard ? outcome : .unknown) }
    }

    private func moment() -> Moment { Moment(tick: ticks.next(), time: now) }
}
