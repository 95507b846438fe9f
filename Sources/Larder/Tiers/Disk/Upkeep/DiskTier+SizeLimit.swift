import Foundation

extension DiskTier {
    /// The first write waits for a folder with fewer files than this to be measured, which takes milliseconds.
    private static let smallFolder = 2_000

    /// Starts keeping the books on sizes. The task ends once writes should no longer wait for that.
    func startMeasuring(limit: Int) -> Task<Void, Never>? {
        ledger.withLock { ledger in
            if let ledger { return ledger.firstMeasurement }
            ledger = SizeLedger()
            _ = ledger?.beginSurvey()
            ledger?.firstMeasurement = Worker.detach { [self] in
                // If the folder cannot be listed, the survey finds that out again and reports it.
                let count = try? await ThreadPool.blocking.run {
                    try self.format.folder.names(limit: Self.smallFolder).count
                }
                let survey = Worker.detach { await self.survey(limit: limit) }
                if count != Self.smallFolder { await survey.value }
            }
            return ledger?.firstMeasurement
        }
    }

    /// Evicts after a write, and looks at the folder again whenever a quarter of the limit has been written.
    func keepWithin(_ limit: Int, sparing spared: String, timeout: Duration) async {
        let needsSurvey = ledger.withLock { $0?.bytesSinceSurvey ?? 0 > limit / 4 && $0?.beginSurvey() == true }
        // A writer that gives up on the lock, or is cancelled, must not leave the folder too large.
        if await !evict(toFit: limit, sparing: spared, timeout: timeout) { evictInBackground(toFit: limit) }
        if needsSurvey { Worker.detach { await self.survey(limit: limit) } }
    }

    /// Carries out a survey that has been begun.
    private func survey(limit: Int) async {
        var found: Set<String>?
        await inUpkeep("measuring") {
            found = try await ThreadPool.blocking.run { [self] in
                var found: Set<String> = []
                for name in try format.entryFiles() {
                    try requireOpen()
                    guard let status = try format.folder.status(of: name) else { continue }
                    ledger.withLock { $0?.noteFound(name, size: status.size, modified: status.modified) }
                    found.insert(name)
                }
                return found
            }
        }
        // What this process wrote meanwhile may have been written under a larger limit, so it is no reason to evict.
        if ledger.withLock({ $0?.endSurvey(found: found) }) == true { evictInBackground(toFit: limit) }
    }

    /// No write waits for this, so it can be more patient than any of them.
    private func evictInBackground(toFit limit: Int) {
        Worker.detach { _ = await self.evict(toFit: limit, sparing: nil, timeout: DiskOptions().lockTimeout) }
    }

    /// Returns false if it stopped waiting for the lock.
    private func evict(toFit limit: Int, sparing spared: String?, timeout: Duration) async -> Bool {
        guard prepareEviction(toFit: limit) else { return true }
        do {
            var isDone: Bool? = false
            while isDone == false {
                try requireOpen()
                isDone = try await lock.hold(timeout: timeout) { [self] folder -> Bool in
                    for _ in 0..<Self.deletionsPerLock {
                        guard let victim = ledger.withLock({ $0?.nextVictim(limit: limit, sparing: spared) }) else {
                            return true
                        }
                        if try delete(victim, in: folder) { context.reportEvictions(1) }
                    }
                    return false
                }
            }
            if isDone == nil { try noteIfFolderIsMissing() }
            return true
        } catch {
            context.reportFailure(explain(error, "evicting"))
            return !(error is FolderLock.TimedOut || error is CancellationError)
        }
    }

    /// Returns whether the folder is too large. Any sorting is done here, before the folder's lock is taken.
    private func prepareEviction(toFit limit: Int) -> Bool {
        ledger.withLock { ledger in
            guard ledger?.size ?? 0 > limit else { return false }
            ledger?.prepareVictims()
            return true
        }
    }
}
