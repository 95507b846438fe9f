import Larder

/// All that the processes of one run share.
final class Surroundings: Sendable {
    let scheduler: Scheduler
    let weather: Weather
    let journal: Journal
    /// The calls that have reached the world's storages.
    let traffic = Locked((begun: 0, open: 0))

    private let stores = Locked<[String: any Sendable]>([:])

    init(for script: Script) {
        scheduler = Scheduler(seed: script.orderSeed)
        weather = Weather(script.climate)
        journal = Journal(clock: scheduler)
    }

    /// The store that an earlier process left under this name, or else a new one.
    func store<Store: Sendable>(named name: String, _ make: () -> Store) -> Store {
        stores.withLock { stores in
            let store = stores[name] as? Store ?? make()
            stores[name] = store
            return store
        }
    }
}

/// One life of a process. Tasks cannot be killed, so those of a dead one run on, but reach nothing and are not heard.
final class SimulatedProcess: Sendable {
    private enum Phase {
        case starting, running, dead
    }

    let surroundings: Surroundings
    /// What stands before its lines in a history. It is empty if there is only one process.
    let label: String

    private let phase = Locked(Phase.starting)

    init(label: String, in surroundings: Surroundings) {
        self.label = label
        self.surroundings = surroundings
    }

    var isAlive: Bool { phase.withLock { $0 != .dead } }
    var hasStarted: Bool { phase.withLock { $0 == .running } }
    var endedError: StorageError { StorageError(.unavailable, layer: "simulation", message: "the process has ended.") }

    func didStart() { phase.withLock { $0 = .running } }

    func kill() { phase.withLock { $0 = .dead } }

    func note(_ actor: String, _ text: @autoclosure @escaping @Sendable () -> String) {
        if isAlive { surroundings.journal.note(label + actor, text) }
    }

    /// Notes a step of a read, which changes nothing.
    func noteDetail(_ actor: String, _ text: @autoclosure @escaping @Sendable () -> String) {
        if surroundings.journal.takesDetails { note(actor, text()) }
    }
}
