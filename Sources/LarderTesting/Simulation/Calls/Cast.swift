import Larder

/// The processes, callers and observers of one run.
final class Cast<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    typealias Observer = SimulatedObserver<Key, Value>

    private struct State {
        var worlds: [Int: SimulationWorld<Key, Value>] = [:]
        var calls: [CallRecord] = []
        var observers: [Observer] = []
        var observerCount = 0
        var startTimes: [Int: Duration] = [:]
        var openTasks = 0
        var startFailure: (any Error)?
    }

    private let subject: SimulationSubject<Key, Value>
    private let surroundings: Surroundings
    private let ticks = Ticks()
    private let state = Locked(State())

    init(_ subject: SimulationSubject<Key, Value>, in surroundings: Surroundings) {
        self.subject = subject
        self.surroundings = surroundings
    }

    var worlds: [SimulationWorld<Key, Value>] { state.withLock { $0.worlds }.sorted { $0.key < $1.key }.map(\.value) }
    var calls: [CallRecord] { state.withLock { $0.calls } }
    /// Those of the living processes.
    var observers: [Observer] { state.withLock { $0.observers } }
    var startTimes: [Int: Duration] { state.withLock { $0.startTimes } }
    var isIdle: Bool { state.withLock { $0.openTasks == 0 } }
    /// What the simulation's closure threw.
    var startFailure: (any Error)? { state.withLock { $0.startFailure } }

    func moment() -> Moment { Moment(tick: ticks.next(), time: surroundings.scheduler.now) }

    /// Starts a task that the run waits for.
    func spawn(_ body: @escaping @Sendable () async -> Void) {
        state.withLock { $0.openTasks += 1 }
        Worker.detach { [self] in
            await body()
            state.withLock { $0.openTasks -= 1 }
        }
    }

    /// Starts every process, or kills it and starts it again.
    func startProcesses() {
        for number in 0..<subject.options.processes { spawn { await self.start(process: number) } }
    }

    func play(_ steps: [Step]) {
        let start = surroundings.scheduler.now
        for caller in Set(steps.map(\.caller)).sorted() {
            spawn { [self] in
                for step in steps where step.caller == caller {
                    try? await surroundings.scheduler.sleep(until: start.adding(step.notBefore))
                    let elapsed = Duration.seconds(surroundings.scheduler.now.timeIntervalSince(start))
                    state.withLock { $0.startTimes[step.number] = elapsed }
                    await take(step)
                }
            }
        }
    }

    /// Makes a call, and returns its record once it has ended.
    @discardableResult
    func call(_ step: Step, as name: String, on stack: Storage<Key, Value>, in process: SimulatedProcess) async
        -> CallRecord
    {
        let record = CallRecord(by: name, in: process, ticks: ticks)
        state.withLock { $0.calls.append(record) }
        let call = Worker.start { [subject] in
            let result = await Result.of(Caller(step: step, stack: stack, subject: subject, record: record).call)
            record.end(result)
            if case .failure(let error) = result { Self.check(error, of: record) }
        }
        if let patience = step.cancelsAfter {
            try? await surroundings.scheduler.pause(for: patience)
            if record.isOpen { record.note("is cancelled") }
            call.cancel()
        }
        await call.value
        return record
    }

    func end() {
        for world in worlds { kill(world) }
    }

    private func start(process number: Int) async {
        let label = subject.options.processes == 1 ? "" : "process \(number + 1), "
        let world = SimulationWorld<Key, Value>(SimulatedProcess(label: label, in: surroundings))
        if let old = state.withLock({ $0.worlds.updateValue(world, forKey: number) }) {
            old.process.note("the process", "is killed, and starts again")
            kill(old)
        }
        do {
            world.start(with: try await subject.makeStorage(world))
        } catch {
            if world.process.isAlive { state.withLock { $0.startFailure = error } }
        }
    }

    private func kill(_ world: SimulationWorld<Key, Value>) {
        world.kill()
        for observer in observers where !observer.process.isAlive { observer.stop() }
        let living = observers.filter(\.process.isAlive)
        _ = state.withLock { exchange(&$0.observers, with: living) }
    }

    private func take(_ step: Step) async {
        let (index, number) = step.place.quotientAndRemainder(dividingBy: subject.options.processes)
        if step.action == .restart { return await start(process: number) }
        guard let world = state.withLock({ $0.worlds[number] }), case let stacks = world.stacks, !stacks.isEmpty
        else { return }
        let stack = stacks[index % stacks.count]
        let place = stacks.count == 1 ? "" : "stack \(index % stacks.count + 1), "
        if step.action == .observe {
            let name = "\(place)observer \(state.withLock { $0.observerCount.increment() })"
            let key = subject.samples.keys[step.key]
            let observer = Observer(of: key, at: step.key, in: stack, named: name, process: world.process)
            state.withLock { $0.observers.append(observer) }
        } else if Caller.canMake(step, on: stack, waiving: subject.options.waiving) {
            await call(step, as: "\(place)caller \(step.caller + 1)", on: stack, in: world.process)
        }
    }

    /// The world only causes outages, and cancelling one caller must not cancel another.
    private static func check(_ error: any Error, of record: CallRecord) {
        if case StorageError.Code.unavailable = error { return }
        guard record.process.isAlive, !(error is CancellationError && Task.isCancelled) else { return }
        record.process.surroundings.journal.report(
            Violation(.wrongError, "\(record.name) threw an error that nothing in the world explains: \(error)"))
    }
}
