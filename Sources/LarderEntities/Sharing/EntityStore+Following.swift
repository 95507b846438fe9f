import Larder

extension EntityStore {
    /// Repeats `attempt` until no other process comes in between. Call it under the gate.
    ///
    /// - Parameter attempt: Is told whether it is the last, which must make do with what it has read.
    func untilUndisturbed<Success>(_ attempt: (_ isLast: Bool) async throws -> Success) async throws -> Success {
        var setbacks = 0
        while true {
            let start = ContinuousClock.now
            do {
                // A store that may not write cannot take a turn. It only reads, and the next commit mends any tear.
                return try await attempt(setbacks >= 8 && state.withLock { $0.isReadOnly })
            } catch is Overtaken {
                state.withLock { $0.isBehind = true }
                try Task.checkCancellation()
                setbacks += 1
                guard setbacks >= 3 else { continue }
                let needed = start.duration(to: .now) * setbacks + .milliseconds(50)
                _ = try await unlessUnwritable { try await archive?.takeTurn(for: needed) }
            }
        }
    }

    /// Reads the ledger, and brings memory and the indexes up to date with it, if it may have changed.
    func catchUp(isLast: Bool) async throws {
        guard let archive, state.withLock({ exchange(&$0.isBehind, with: false) }) else { return }
        do {
            let ledger = try await archive.readLedger()
            let now = info.now.stampValue
            let position = state.withLock { state in
                if state.earlyStamps.areNoted {
                    // Where others write too, a stamp in the past may well be later than one that was handed out here.
                    let isEarlier = !archive.isWatching || now < ledger.lastStamp
                    let highest = state.earlyStamps.lift(above: isEarlier ? ledger.lastStamp : -.infinity)
                    state.ledger.lastStamp = max(state.ledger.lastStamp, highest)
                }
                let known = state.ledger.tombstones
                if ledger.tombstones.upperBound < known.upperBound { state.tombstones = Tombstones() }
                state.tombstones.forget(known.clamped(to: 0..<ledger.tombstones.lowerBound))
                state.adopt(ledger)
                let position = state.followed ?? ledger.journal.position
                state.followed = position
                return position
            }
            guard position != ledger.journal.position || !indexes.isEmpty || collectionPolicy != nil else { return }
            let didMend = try await unlessUnwritable {
                try await attempt(isLast: isLast) { draft in
                    draft.endsTurn = false
                    try await draft.follow(since: position)
                    try await draft.registerIndexes()
                    try await draft.startCollecting()
                    try await draft.mendStaleEntries()
                    if state.withLock({ !$0.hasRetriedUnreadable }) { try await draft.retryUnreadable() }
                }
            }
            guard !didMend else { return state.withLock { $0.hasRetriedUnreadable = true } }
            try await attempt(isLast: isLast) { draft in
                draft.endsTurn = false
                try await draft.follow(since: position)
            }
        } catch {
            state.withLock { $0.isBehind = true }
            throw error
        }
    }

    /// Makes a write that no caller asked for, and that must not keep a store from being read. Returns whether it did.
    func unlessUnwritable(_ write: () async throws -> Void) async throws -> Bool {
        guard !state.withLock({ $0.isReadOnly }) else { return false }
        do {
            try await write()
            return true
        } catch StorageError.Code.accessDenied {
            state.withLock { ($0.isReadOnly, $0.graph.newlyHeld) = (true, nil) }
        } catch  where StorageError.Code.outOfSpace ~= error {
            report(error)
        }
        return false
    }

    /// Has memory catch up in the background.
    func noteForeignCommit() {
        let followUps: [() -> Void] = state.withLock { state in
            state.isBehind = true
            guard state.followed == nil else { return [housekeeper.request] }
            // A store that has read nothing has nothing to catch up on, but its storages may have observers.
            return state.channels.values.map { $0.announceUnreadCommit() }
        }
        for followUp in followUps { followUp() }
    }
}
