import Larder

// A round sends the actions that wait, one at a time, and then pulls. Nothing is sent during a pull. So a page has the
// effect of every action that was answered before it, and at most one action is in doubt: the last that was sent.

extension SyncStore {
    /// Goes on until a pass gets through, or fails at the server or the storage.
    func pushAndPull(in round: Promise<Void>) async throws {
        while true {
            do {
                if try await makePass(in: round) { return }
            } catch is LogWasReloaded {
                continue
            }
        }
    }

    /// The pull is tried even if a push fails, so that one action which the server chokes on does not hide all news.
    ///
    /// Returns false if a page had the answer that was lost, so that the actions behind that one can now go.
    private func makePass(in round: Promise<Void>) async throws -> Bool {
        let (session, last) = try await step { ($0.session, $0.log.head.lastNumber) }
        // The cancellation of an abandoned round may be on its way still. A later wipe ends the session.
        guard state.withLock({ $0.activity.round === round }) else { throw CancellationError() }
        try await showAnswers(in: session) { $0.newsCount > 0 }
        let pushed = await Result.of { try await pushActions(through: last, in: session) }
        let pulled = await Result.of { try await pullPages(in: session) }
        try await showAnswers(in: session) { $0.newsCount > 0 }
        let foundAnswer = try pulled.mapError { pushed.failure ?? $0 }.get()
        if !foundAnswer { try pushed.get() }
        return !foundAnswer
    }

    private func pushActions(through last: Int, in session: Int) async throws {
        while let request = try nextRequest(through: last, in: session) {
            let reply = try await call { try await push(request) }
            // The answer holds even if the log has been read anew meanwhile, as long as it still has the action.
            try await step { step in
                if let number = step.log.numbersByID[request.id] { try step.answer(number, with: reply) }
            }
            try await showAnswers(in: session) { $0.newsCount > 0 && $0.isWorthReplaying(for: $0.newsCount) }
        }
    }

    private func nextRequest(through last: Int, in session: Int) throws -> PushRequest<Action>? {
        let log = try currentLog(in: session)
        guard let number = log.firstWaiting, number <= last, let id = log.entries[number]?.id,
            let action = try decode(number, in: log)
        else { return nil }
        state.withLock { $0.lastSent = number }
        return PushRequest(action: action, id: id, deviceID: log.head.device, number: number)
    }

    private func showAnswers(in session: Int, if isDue: (ActionLog) -> Bool) async throws {
        if state.withLock({ isDue($0.log) }) { try await step(in: session) { try await replay(in: &$0) } }
    }

    /// Returns whether a page had the answer to the action that was in doubt.
    private func pullPages(in session: Int) async throws -> Bool {
        var reader = PageReader(after: try currentLog(in: session).head) { request in
            try await self.call { try await self.pull(request) }
        }
        // Each landing replays the whole log. Behind a long one, pages land a few at a time.
        var (gathered, size, foundAnswer) = ([PullPage](), 0, false)
        func landGathered() async throws {
            let pages = exchange(&gathered, with: [])
            size = 0
            if !pages.isEmpty { try await step(in: session) { try await replayIfNeeded(after: pages, in: &$0) } }
        }

        while true {
            let fetched = await Result.of { try await reader.next() }
            if fetched.failure != nil { try await landGathered() }
            let page = try fetched.get()
            if let (number, id) = actionInDoubt {
                // Only a failed push leaves an action in doubt, so the round ends in that error.
                state.withLock { $0.activity.pageHeldFor = page.includedActions == nil ? number : nil }
                guard let included = page.includedActions else { break }
                if let reply = included[id] {
                    try await landGathered()
                    try await step(in: session) { try $0.answer(number, with: reply) }
                    foundAnswer = true
                }
            }
            gathered.append(page)
            size += page.changes.size
            guard page.hasMore else { break }
            if state.withLock({ $0.log.isWorthReplaying(for: size) }) { try await landGathered() }
        }
        try await landGathered()
        return foundAnswer
    }

    /// One that cannot be decoded is not replayed, so it does not matter whether a page has it.
    private var actionInDoubt: (number: Int, id: String)? {
        state.withLock { state in
            guard let number = state.lastSent, let entry = state.log.entries[number], entry.phase == .waiting,
                !state.log.unreadable.contains(number)
            else { return nil }
            return (number, entry.id)
        }
    }

    private func currentLog(in session: Int) throws -> ActionLog {
        try Task.checkCancellation()
        guard let log = state.withLock({ $0.session == session ? $0.log : nil }) else {
            throw LogWasReloaded()
        }
        return log
    }
}

/// Asks for one page after another, and starts over once if the checkpoint has expired.
private struct PageReader {
    private let pull: @Sendable (PullRequest) async throws -> PullPage
    private let device: String
    private var checkpoint: String?
    private var hasStartedOver = false

    init(after head: LogHead, pull: @escaping @Sendable (PullRequest) async throws -> PullPage) {
        (self.pull, device, checkpoint) = (pull, head.device, head.checkpoint)
    }

    mutating func next() async throws -> PullPage {
        var page = try await fetch()
        if page.isCheckpointExpired, !exchange(&hasStartedOver, with: true) {
            checkpoint = nil
            page = try await fetch()
            page.startsOver = true
        }
        guard !page.isCheckpointExpired else { throw StorageError.pullKeepsExpiring }
        let next = page.checkpoint ?? checkpoint
        guard !page.hasMore || next != checkpoint else { throw StorageError.pullStandsStill }
        checkpoint = next
        return page
    }

    private func fetch() async throws -> PullPage {
        try await pull(PullRequest(checkpoint: checkpoint, deviceID: device))
    }
}

extension Result {
    var failure: Failure? { if case .failure(let error) = self { error } else { nil } }
}
