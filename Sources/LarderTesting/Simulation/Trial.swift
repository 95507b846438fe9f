import Larder

/// One run of a script: the callers play it, the world calms down, and the stack is judged.
struct Trial<Key: Hashable & Sendable, Value: Sendable> {
    /// What an observer had when the stack was at rest, beside what a read then gave.
    private struct LastSight {
        let observer: SimulatedObserver<Key, Value>
        let latest: SimulatedObserver<Key, Value>.Latest
        let read: CallRecord
    }

    /// No chain of stalls and back-offs comes near this.
    private static var patience: Duration { .seconds(3_600) }

    private let subject: SimulationSubject<Key, Value>
    private let script: Script
    private let surroundings: Surroundings
    private let cast: Cast<Key, Value>

    private var scheduler: Scheduler { surroundings.scheduler }
    private var options: SimulationOptions<Key, Value> { subject.options }

    init(_ subject: SimulationSubject<Key, Value>, _ script: Script) {
        self.subject = subject
        self.script = script
        surroundings = Surroundings(for: script)
        cast = Cast(subject, in: surroundings)
    }

    /// What has happened so far.
    var history: () -> [String] { surroundings.journal.history }

    /// Returns nil if the stack kept its promises. It throws what the simulation's closure throws.
    func run() throws -> Finding? {
        try Outside.simulate(with: scheduler) {
            defer {
                cast.end()
                scheduler.shutDown()
            }
            do {
                try playAndJudge()
                return nil
            } catch let violation as Violation {
                let stacks = cast.worlds.first?.stacks.map(\.description) ?? []
                return Finding(
                    violation: violation, stack: stacks.joined(separator: "\n"), startTimes: cast.startTimes,
                    history: history)
            }
        }
    }

    private func playAndJudge() throws {
        cast.startProcesses()
        try waitForCalls()
        cast.play(script.steps)
        try waitForCalls()

        surroundings.weather.calmDown()
        scheduler.stopInterrupting()
        try settle()
        let firstFreshTick = cast.moment().tick
        var settled = cast.moment()
        let sights = try compareObserversWithReads()
        try stopObservers()
        try readEveryKey()
        if options.hazards.contains(.restarts) {
            // What only memory held is gone now, and what was left on a remote may come back.
            cast.startProcesses()
            try waitForCalls()
            try settle()
            settled = cast.moment()
            try readEveryKey()
        }
        for key in subject.samples.keys.indices {
            let history = keyHistory(key, settled: settled)
            try check(history, ofKey: key, firstFreshTick: options.waiving.contains(.freshReads) ? firstFreshTick : 0)
            for sight in sights where sight.observer.key == key { try check(sight, against: history) }
        }
        try checkThatNothingStirs()
    }

    // MARK: Waiting

    private func waitForCalls() throws {
        let haveReturned = scheduler.run(for: Self.patience) { cast.isIdle }
        if let error = cast.startFailure { throw error }
        if let violation = surroundings.journal.violation { throw violation }
        guard !haveReturned else { return }
        let open = cast.calls.filter(\.isOpen).map(\.name)
        let stuck = open.isEmpty ? "the closure that makes the stack" : open.joined(separator: "; ")
        throw Violation(.stuck, "These never return: \(stuck).")
    }

    /// Observers may read again whenever a lifetime ends, so there only has to be a moment of rest.
    private func settle() throws {
        scheduler.run(for: options.settlingTime)
        let rests = scheduler.run(for: options.settlingTime) { surroundings.traffic.withLock { $0.open == 0 } }
        if let violation = surroundings.journal.violation { throw violation }
        guard rests else { throw Violation(.restless, "The stack never comes to rest, though no call is open.") }
    }

    private func stopObservers() throws {
        for observer in cast.observers { observer.stop() }
        guard scheduler.run(for: Self.patience, until: { cast.observers.allSatisfy(\.hasEnded) }) else {
            throw Violation(.stuck, "An observer does not end when it is cancelled.")
        }
    }

    private func checkThatNothingStirs() throws {
        try settle()
        let before = surroundings.traffic.withLock { $0.begun }
        try settle()
        guard surroundings.traffic.withLock({ $0.begun }) == before else {
            throw Violation(.restless, "The stack keeps calling its storages, though nobody uses or observes it.")
        }
    }

    // MARK: The last reads

    private func readEveryKey() throws {
        for world in cast.worlds {
            for stack in world.stacks {
                for key in subject.samples.keys.indices { _ = try read(key, from: stack, in: world.process) }
            }
        }
    }

    private func compareObserversWithReads() throws -> [LastSight] {
        // A read can fill a tier and so wake an observer, which must not need that.
        try cast.observers.map { ($0, $0.latest) }.map { observer, latest in
            let read = try read(observer.key, from: observer.stack, in: observer.process)
            return LastSight(observer: observer, latest: latest, read: read)
        }
    }

    private func read(_ key: Int, from stack: Storage<Key, Value>, in process: SimulatedProcess) throws -> CallRecord {
        let step = Step(
            action: .retrieve, caller: 0, notBefore: .zero, place: 0, key: key, otherKey: key, value: 0, lifetime: .zero
        )
        // A broken circuit lets only one call through at first, and a read can need several.
        for _ in 0..<3 {
            cast.spawn { [cast] in await cast.call(step, as: "last read", on: stack, in: process) }
            try surroundings.journal.briefly(waitForCalls)
            if let record = cast.calls.last, !record.accesses(to: key).isEmpty { return record }
            try settle()
        }
        throw Violation(.wrongError, "A read still fails when the world has long been calm.")
    }

    // MARK: Judging

    private func keyHistory(_ key: Int, settled: Moment) -> KeyHistory {
        KeyHistory(
            accesses: cast.calls.flatMap { $0.accesses(to: key) }, loads: cast.calls.flatMap { $0.loads(of: key) },
            valueWhenMissing: options.valueWhenMissing(subject.samples.keys[key]).map(subject.number),
            settled: settled, waiving: options.waiving)
    }

    private func check(_ history: KeyHistory, ofKey key: Int, firstFreshTick: Int) throws {
        let name = { shown(subject.samples.keys[key]) }
        if history.hasUnwrittenValue {
            throw Violation(.unwrittenValue, "A call saw a value for \(name()) that nobody had written.")
        }
        guard !history.isLinearizable(ignoringReadsBefore: firstFreshTick) else { return }
        throw Violation(.noOrder, "No order of the calls on \(name()) explains what they saw.")
    }

    private func check(_ sight: LastSight, against history: KeyHistory) throws {
        let name = { shown(subject.samples.keys[sight.observer.key]) }
        let seen = sight.observer.seen.map(subject.number)
        guard seen.allSatisfy({ history.knows($0) }) else {
            throw Violation(.unwrittenValue, "An observer got a value for \(name()) that nobody wrote.")
        }
        if !options.waiving.contains(.freshReads), zip(seen.dropFirst(), seen).contains(where: history.isOlder) {
            throw Violation(.outdatedObserver, "An observer of \(name()) goes back to an older value.")
        }
        switch sight.latest {
        case .failure: return
        case .none: throw Violation(.outdatedObserver, "An observer of \(name()) never gets its first value.")
        case .value(let value):
            let observed = value.map { Access.Sight.value(subject.number(of: $0)) } ?? .nothing
            guard let read = sight.read.accesses(to: sight.observer.key).first, let actual = read.sight else { return }
            let isMissing = { history.suitsMissingKey($0, from: read.start.tick, to: read.end.tick) }
            // Observers are not told of evictions.
            if observed == actual || isMissing(actual) && (options.waiving.contains(.retention) || isMissing(observed))
            {
                return
            }
            throw Violation(.outdatedObserver, "An observer of \(name()) ends on \(shown(value)), which is outdated.")
        }
    }
}
