import Foundation
import Larder
import LarderEntities

extension SyncStore {
    func finishSends() async {
        if state.withLock({ $0.sendCount > 0 }) { await sent.drain() }
    }

    func queue(_ action: Action, as id: String) async throws {
        try await step { try await enqueue(action, as: id, in: &$0) }
        state.withLock { $0.activity.isSuspended = false }
        if options.isAutomatic { requestRound() }
    }

    /// Keeps what the user typed when there is no caller to give the error to.
    func keepAsUndone(_ action: Action, as id: String, because error: any Error) async throws {
        let reason = (error as? StorageError)?.message ?? (error as? LocalizedError)?.errorDescription ?? "\(error)"
        let entry = LogEntry(
            id: id, phase: .undone(reason: reason, causeID: nil), json: try JSONEncoder.forEntities.encode(action))
        try await step { step in
            // A write that threw may have landed.
            guard step.log.numbersByID[id] == nil else { return }
            guard step.log.counts.undone < options.queueLimit else {
                throw StorageError.tooManyUndone(limit: options.queueLimit)
            }
            step.change.append(entry)
        }
    }

    func transaction(for action: Action) throws -> EntityTransaction {
        var transaction = EntityTransaction()
        try reducer(&transaction, action)
        return transaction
    }

    private func enqueue(_ action: Action, as id: String, in step: inout Step) async throws {
        let log = step.log
        guard log.counts.waiting < options.queueLimit else { throw StorageError.queueIsFull(limit: options.queueLimit) }

        // What runs is the action as it will be replayed, so one that does not survive its own coding shows at once.
        let translator = log.translatorAsShown
        let (json, decoded): (Data, Action)
        do {
            json = try JSONEncoder.forEntities.encode(action)
            decoded = try translator.decode(Action.self, from: json)
        } catch {
            throw StorageError.cannotBeQueued(Action.self, because: error)
        }
        let footprint = try await step.draft.apply(transaction(for: decoded))

        var entry = LogEntry(id: id, created: footprint.created.map(\.name), json: json)
        let temporaryNames = Set(translator.untranslated.map(\.description))
        if !temporaryNames.isEmpty {
            entry.temporaryIDs = try IDTranslator.temporaryIDs(in: footprint.created.map(\.id))
        }
        entry.dependencies = try log.dependencies(of: entry, using: footprint.needed, mentioning: temporaryNames)

        let number = step.change.append(entry)
        step.change.footprints[number] = footprint.written
    }
}
