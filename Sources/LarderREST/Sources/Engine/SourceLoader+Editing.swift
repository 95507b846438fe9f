import Larder

extension SourceLoader {
    /// What the server has made of an edit, as far as it has said.
    struct Receipt: Sendable {
        /// Brings the server's answer into the edited value.
        var revise: (@Sendable (Value) throws -> Decoded<Value>)?
        /// The server's document, with the edit in it.
        var document: ServerDocument?
    }

    /// How things stood when an edit's turn to be sent came.
    private struct Basis: Sendable {
        let entry: Entry<Value>
        let progress: SourceProgress
        /// Whether a GET would already have given something else, which the edit does not mend.
        let isKnownToBeWrong: Bool
    }

    /// An edit that the server has taken.
    private struct SentEdit: Sendable {
        let basis: Basis
        let value: Value
        var receipt: Receipt
    }

    /// Shows `change` until `send` has told the server, and then makes it part of the value or takes it back.
    func edit(
        _ change: @escaping @Sendable (inout Value) -> Void,
        sending send: (_ old: Entry<Value>, _ new: Value, _ document: ServerDocument?) async throws -> Receipt
    ) async throws -> Value {
        let ticket = progress.withLock { $0.takeTicket() }
        if try await value.withTurn({ value.confirmed }) == nil { _ = try await load() }
        try await value.withTurn {
            try requireSameAccount(as: ticket)
            value.addEdit(ticket, change)
        }
        let changes = ChangeDetector(for: .load)
        defer { changes.end() }
        let outcome = await Result<SentEdit, any Error>.of {
            let basis = try await waitToSend(ticket, tracking: changes)
            var (new, document) = (basis.entry.value, basis.progress.document)
            change(&new)
            // Others may have put a later reply in the storage that keeps the value.
            if isKept || basis.isKnownToBeWrong { document?.isOutdated = true }
            return SentEdit(basis: basis, value: new, receipt: try await send(basis.entry, new, document))
        }
        // A cancelled task must end its edit too, which would otherwise be shown for ever.
        let shown = try await Worker.uninterrupted { [self] in
            try await value.withTurn {
                try requireSameAccount(as: ticket)
                var sent = try? outcome.get()
                // The server's answer is a late reply like any other: it may lack what somebody has changed since.
                if changes.isSuperseded { sent?.receipt.revise = nil }
                progress.withLock { $0.editEnded(leaving: sent?.receipt.document, since: sent?.basis.progress) }
                await value.endEdit(ticket, accepted: sent.flatMap { accept(change, $0) })
                return value.shown?.value
            }
        }
        let sent = try outcome.get()
        return shown ?? sent.value
    }

    /// Waits for the earlier edits to end, and has `changes` hear of all that happens to the value from then on.
    private func waitToSend(_ ticket: Ticket, tracking changes: ChangeDetector) async throws -> Basis {
        try await value.waitForEdits(before: ticket)
        let (entry, progress) = try await value.withTurn {
            try requireSameAccount(as: ticket)
            value.storage.track(SingleKey(), changes)
            return (value.confirmed, self.progress.withLock { $0 })
        }
        guard let entry else { throw StorageError(.notFound, layer: declaration.name) }
        return Basis(entry: entry, progress: progress, isKnownToBeWrong: declaration.isKnownToBeWrong(entry.metadata))
    }

    private func accept(_ change: (inout Value) -> Void, _ sent: SentEdit) -> Entry<Value>? {
        guard var entry = value.confirmed else { return nil }
        change(&entry.value)
        // The server has taken the edit, so a reply that cannot be read is no reason to take it back.
        do {
            if let revised = try sent.receipt.revise?(entry.value) {
                entry.value = revised.value
                if !revised.skipped.isEmpty { entry.metadata.isPartial = true }
            }
        } catch {
            declaration.client.info.report(error)
        }
        var record = CacheRecord(CacheRecord.dropValidators(entry.metadata.origin))
        // The value has the edit, so the request that sent it does not outdate it.
        if !sent.basis.isKnownToBeWrong, record.stamp != nil { record.stamp = Invalidations.makeStamp() }
        entry.metadata.origin = record.origin
        progress.withLock { $0.editWasAccepted() }
        return entry
    }
}
