import Larder

/// Takes one fresh storage and its model through the steps of one law.
struct LawRun<Key: Hashable & Sendable, Value: Sendable>: Sendable {
    let storage: Storage<Key, Value>
    /// Erases the subject anew, as each call on a user's own type does.
    let eraseAgain: @Sendable () -> Storage<Key, Value>
    let samples: LawSamples<Key, Value>
    let options: StorageLawOptions<Key, Value>
    /// Nil for a storage that keeps its own time.
    let clock: TestStorageClock?

    var model: LawModel<Key, Value>
    var values: StorageSequence<Value?, any Error>.AsyncIterator?
    /// The outer nil means that `values` has given nothing yet.
    var lastObserved: Value??
    var changes: StorageSequence<StorageChange<Key>, Never>.AsyncIterator?

    init(
        _ subject: some StorageProtocol<Key, Value>, samples: LawSamples<Key, Value>,
        options: StorageLawOptions<Key, Value>
    ) {
        let clock = options.skipping.contains(.expiry) ? nil : TestStorageClock()
        storage = clock.map { subject.asStorage().withClock($0) } ?? subject.asStorage()
        eraseAgain = { subject.asStorage() }
        self.samples = samples
        self.options = options
        self.clock = clock
        model = LawModel(options)
    }

    /// The steps run in a task that is not waited for, so that even a call that ignores cancellation cannot hang this.
    func check(_ law: StorageLaw, _ steps: [LawStep]) async throws {
        if law == .pushing, options.pushedTo == nil { return }
        let started = Locked(0)
        let outcome = Promise<Void>()
        let runner = Task {
            var run = self
            let result = await Result.of {
                for step in steps {
                    try Task.checkCancellation()
                    started.withLock { $0 += 1 }
                    try await run.take(step)
                }
            }
            outcome.resolve(result)
        }
        let watchdog = Task { [limit = options.stepTimeLimit] in
            var seen = 0
            while case let current = started.withLock({ $0 }), current == 0 || current != seen {
                seen = current
                try await Task.sleep(for: limit)
            }
            outcome.resolve(.failure(LawProblem("did not finish within \(limit)")))
        }
        defer {
            runner.cancel()
            watchdog.cancel()
        }
        do {
            try await outcome.value()
        } catch {
            try Task.checkCancellation()
            throw StorageLawViolation(
                law: law, stack: storage.description,
                steps: steps.prefix(started.withLock { $0 }).map(samples.describe),
                problem: (error as? LawProblem)?.text ?? "threw an error (\(error))")
        }
    }

    private mutating func take(_ step: LawStep) async throws {
        if storage.capabilities.contains(step.capability) { return try await perform(step) }
        // Each step calls the storage before it changes the model, so the model stays as it is.
        do {
            try await perform(step)
        } catch StorageError.Code.unsupported {
            return
        } catch is LawProblem {
            // Whatever it gave, it should have thrown.
        }
        throw LawProblem("did not throw .unsupported, though the capabilities lack \(step.capability)")
    }

    private mutating func perform(_ step: LawStep) async throws {
        let (keys, values) = (samples.keys, samples.values)
        switch step {
        case .retrieve(let key): try await retrieve(keys[key])
        case .retrieveIfPresent(let key): try await retrieveIfPresent(keys[key])
        case .retrieveBatch(let batch): try await retrieve(batch: batch.map { keys[$0] })
        case .contains(let key): try await contains(keys[key])
        case .peek(let key): try peek(keys[key])
        case .list: try await list()
        case .load(let key, let value, let callers): try await load(values[value], keys[key], callers: callers)

        case .set(let key, let value): try await set(values[value], keys[key])
        case .setExpiring(let key, let value, let isSliding):
            try await setExpiring(values[value], keys[key], isSliding: isSliding)
        case .setTagged(let key, let value, let tags): try await set(values[value], keys[key], tags: tags)
        case .setBatch(let pairs):
            try await set(batch: Dictionary(uniqueKeysWithValues: pairs.map { (keys[$0], values[$1]) }))
        case .remove(let key): try await remove(keys[key])
        case .removeBatch(let batch): try await remove(batch: batch.map { keys[$0] })
        case .removeAll: try await removeAll()
        case .removeTagged(let tag): try await removeAll(tagged: tag)

        case .update(let key, let value, let initial):
            try await update(keys[key], to: values[value], default: initial.map { values[$0] })
        case .updateThrowing(let key): try await updateThrowing(keys[key])
        case .updateConcurrently(let key, let count): try await updateConcurrently(keys[key], count: count)
        case .fillLate(let key, let value, let late):
            try await fill(keys[key], with: values[late], afterSetting: values[value])

        case .advance(let seconds):
            clock?.advance(by: .seconds(seconds))
            model.advance(by: .seconds(seconds))
        case .observeValues(let key): observeValues(keys[key])
        case .awaitValue(let key): try await awaitValue(keys[key])
        case .observeChanges: changes = storage.changes().makeAsyncIterator()
        case .awaitChange(let kind, let key): try await awaitChange(kind, key.map { keys[$0] })
        case .checkPushed(let key, let value): try await checkPushed(value.map { values[$0] }, keys[key])
        }
    }

    /// Runs `body` in `count` tasks at once.
    func atOnce(_ count: Int, _ body: @escaping @Sendable () async throws -> Value) async throws -> [Value] {
        try await withThrowingTaskGroup(of: Value.self) { group in
            for _ in 0..<count { group.addTask(operation: body) }
            return try await group.reduce(into: []) { $0.append($1) }
        }
    }

    /// What `body` returns, or nil if it throws `.notFound`.
    func valueIfFound(_ body: () async throws -> Value) async throws -> Value? {
        do { return try await body() } catch StorageError.Code.notFound { return nil }
    }
}
