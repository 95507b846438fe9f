/// Runs jobs on the ``Worker``, one at a time and in the order given. A job runs even if the line is released first.
package final class SerialLine: Sendable {
    package typealias Job = @Sendable () async -> Void

    /// Nil while no task is working through the jobs.
    private let waiting = Locked<[Job]?>(nil)

    package init() {}

    /// Gives `job` its place in the line. Safe under a lock.
    package func run(_ job: @escaping Job) {
        let wasIdle = waiting.withLock { waiting in
            let wasIdle = waiting == nil
            if wasIdle { waiting = [] }
            waiting?.append(job)
            return wasIdle
        }
        guard wasIdle else { return }
        Worker.detach { [self] in
            while let jobs = takeWaiting() {
                for job in jobs { await job() }
            }
        }
    }

    /// Waits for the jobs given so far, or until the task is cancelled.
    package func drain() async {
        let end = Promise<Void>()
        run { end.resolve(.success(())) }
        try? await end.value()
    }

    private func takeWaiting() -> [Job]? {
        waiting.withLock { waiting in
            guard waiting?.isEmpty == true else { return exchange(&waiting, with: []) }
            waiting = nil
            return nil
        }
    }
}
