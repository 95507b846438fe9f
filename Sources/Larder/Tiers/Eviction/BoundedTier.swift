import Foundation

/// A store on a device that evicts by Memory's policy. It supplies the I/O, and gets the upkeep of its ``Books``.
package protocol BoundedTier: AnyObject, Sendable {
    associatedtype EntryID: Hashable & Sendable

    var books: Books<EntryID> { get }

    /// Whether listing the entries takes no more than milliseconds, so that the first write may wait for it.
    func isQuickToSurvey() async -> Bool
    /// Every entry, starting with the one that was written longest ago.
    func surveyEntries() async throws -> [LedgerEntry<EntryID>]
    /// Follows a survey that found entries which the books lacked.
    func surveyDidFindMore(limit: Int)

    /// The bytes of the ``UseRecord``, or nil if there is none.
    func loadRecord() async throws -> [UInt8]?
    /// Replaces the record. It must not wait for another process.
    func saveRecord(_ bytes: [UInt8]) throws

    /// Passes on a failure that fails no call.
    func report(_ error: any Error, _ action: String)
}

extension BoundedTier {
    /// Starts keeping the books, unless they are kept already.
    package func openBooks(limit: Int) {
        books.open(limit: limit) { [self] in
            let survey = Worker.detach { await self.survey(limit: limit) }
            if await isQuickToSurvey() { await survey.value }
        }
    }

    /// Counts a read. It only touches memory, and the record follows later.
    package func noteUse(of id: EntryID) {
        if books.noteUse(of: id) { scheduleSave() }
    }

    /// Starts the background work that a write under `limit` has made due.
    package func followUpWrite(limit: Int) {
        scheduleSave()
        if books.beginSurveyIfDue(limit: limit) { Worker.detach { await self.survey(limit: limit) } }
    }

    /// Saves now what has been learned since the last save.
    package func saveUses() {
        guard let record = books.takeRecord() else { return }
        do { try saveRecord(record.bytes) } catch { reportFailedSave(error) }
    }

    /// A store that cannot be written would fail every save, so only the first is reported.
    package func reportFailedSave(_ error: any Error) {
        if books.noteFailedSave() { report(error, "saving the record of uses") }
    }

    /// The record is written whole, so a larger one waits longer: that bounds the bytes that are written a second.
    private func scheduleSave() {
        guard let count = books.beginSave() else { return }
        // Real time, since this is about the device and not about the entries.
        DispatchQueue.global(qos: .utility).asyncAfter(deadline: .now() + .milliseconds(max(count, 1_000))) {
            [weak self] in self?.saveUses()
        }
    }

    /// Carries out a survey that the books have begun.
    private func survey(limit: Int) async {
        do {
            let found = try await surveyEntries()
            let record = books.isComplete ? nil : await readableRecord()
            if books.endSurvey(found: found, record: record) { surveyDidFindMore(limit: limit) }
            scheduleSave()
        } catch {
            books.abandonSurvey()
            report(error, "measuring")
        }
    }

    /// Without its record, the policy starts to learn anew.
    private func readableRecord() async -> UseRecord? {
        do {
            return try await loadRecord().flatMap { try? UseRecord(bytes: $0) }
        } catch {
            report(error, "reading the record of uses")
            return nil
        }
    }
}
