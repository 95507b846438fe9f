extension OutboxLayer {
    func flush() async throws {
        try await queue.load()
        let outcomes = try await Worker.run {
            await withTaskGroup(of: Result<Void, any Error>.self) { group in
                for (key, last) in queue.backlog {
                    group.addTask { await .of { try await self.flush(key, through: last) } }
                }
                return await group.reduce(into: []) { $0.append($1) }
            }
        }
        // No later try will mend this, so an outage must not hide it.
        try await queue.requireAllReadable()
        for outcome in outcomes { try outcome.get() }
        try await queue.removeStrays()
    }

    /// Starts a round of deliveries.
    func resume() {
        Worker.detach { [self] in
            do {
                try await queue.load()
                let queued = queue.backlog.map(\.key)
                advance { $0.beginRound(over: queued) }
            } catch {
                info.report(error)
                backOff()
            }
        }
    }

    /// Makes a transition of the schedule, and starts on the keys that it gives.
    func advance(_ transition: (inout DeliverySchedule<Key>) -> [Key]) {
        for key in schedule.withLock({ transition(&$0) }) {
            Worker.detach { [self] in await deliverInBackground(key) }
        }
    }

    private func flush(_ key: Key, through last: Int) async throws {
        try await deliver(key, through: last)
        schedule.withLock { $0.keyWasFlushed(key) }
        deliverNewWrites(of: key)
    }

    private func deliverInBackground(_ key: Key) async {
        do {
            try await deliver(key, through: .max)
            advance { $0.deliveryFinished(key) }
            deliverNewWrites(of: key)
        } catch {
            schedule.withLock { $0.deliveryFailed(key) }
            backOff()
            info.report(error)
        }
    }

    /// A write that came after the last look at the line found its key busy, and so started nothing.
    private func deliverNewWrites(of key: Key) {
        if queue.line(for: key) != nil { advance { $0.keyWasWritten(key) } }
    }

    /// One timer serves all the keys that failed. It does not keep the outbox alive.
    private func backOff() {
        guard let failedRounds = schedule.withLock({ $0.beginBackOff() }) else { return }
        let clock = info.clock
        let deadline = backoff.nextTry(afterFailures: failedRounds, at: clock.now)
        timer.withLock { timer in
            timer = Worker.detach { [weak self] in
                guard (try? await clock.sleep(until: deadline)) != nil, let self else { return }
                schedule.withLock { $0.endBackOff() }
                resume()
            }
        }
    }
}
