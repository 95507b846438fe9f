extension OutboxLayer {
    func flush() async throws {
        try await queue.load()
        let failure = await withTaskGroup(of: Result<Void, any Error>.self) { group in
            for (key, line) in Outside.ordered(queue.lines) {
                group.addTask { await .of { try await self.deliver(key, through: line.numbers.last ?? 0) } }
            }
            return await group.reduce(into: Result<Void, any Error>.success(())) { first, outcome in
                if case .success = first { first = outcome }
            }
        }
        try failure.get()
    }

    /// Starts on every key that has writes waiting.
    func resume() {
        Worker.detach { [self] in
            do {
                try await queue.load()
                for key in Outside.ordered(queue.lines.keys) { startDelivering(key) }
            } catch {
                info.report(error)
                postpone(nil)
            }
        }
    }

    /// A key that has just failed waits for the timer, however often it is written meanwhile.
    func startDelivering(_ key: Key) {
        guard schedule.withLock({ !$0.postponed.contains(key) && $0.active.insert(key).inserted }) else { return }
        Worker.detach { [self] in
            do {
                try await deliver(key, through: .max)
                schedule.withLock { schedule in
                    schedule.active.remove(key)
                    if schedule.postponed.isEmpty { schedule.failedRounds = 0 }
                }
                // A write may have come after the last look at the line, while the key was still active.
                if queue.line(for: key) != nil { startDelivering(key) }
            } catch {
                postpone(key)
                info.report(error)
            }
        }
    }

    /// One timer serves all the keys that failed. It does not keep the outbox alive.
    private func postpone(_ key: Key?) {
        let clock = info.clock
        let now = clock.now
        schedule.withLock { schedule in
            if let key {
                schedule.active.remove(key)
                schedule.postponed.insert(key)
            }
            guard schedule.timer == nil else { return }
            schedule.failedRounds += 1
            let deadline = backoff.nextTry(afterFailures: schedule.failedRounds, at: now)
            schedule.timer = Worker.detach { [weak self] in
                guard (try? await clock.sleep(until: deadline)) != nil, let self else { return }
                self.schedule.withLock { ($0.postponed, $0.timer) = ([], nil) }
                resume()
            }
        }
    }
}
