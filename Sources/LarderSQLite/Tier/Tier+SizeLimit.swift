import Foundation
import Larder

extension Tier: BoundedTier {
    private static let smallStorage = 10_000

    /// Those of the first storage that was opened with a size limit.
    private var upkeepOptions: SQLiteOptions { boundedOptions.withLock { $0 } ?? SQLiteOptions() }

    private var impatientOptions: SQLiteOptions {
        var options = upkeepOptions
        options.lockTimeout = .zero
        return options
    }

    func startMeasuring(_ options: SQLiteOptions) {
        guard let limit = options.sizeLimit else { return }
        boundedOptions.withLock { $0 = $0 ?? options }
        openBooks(limit: limit)
    }

    func isQuickToSurvey() async -> Bool {
        let count = try? await read(impatientOptions) { try UseTables($0).entryCount(upTo: Self.smallStorage) }
        return count.map { $0 < Self.smallStorage } ?? false
    }

    func surveyEntries() async throws -> [LedgerEntry<Int64>] {
        // Whatever is written from here on, the next write finds by its position.
        let end = try await read(upkeepOptions) { try UseTables($0).lastPosition() }
        knownPosition.withLock { $0 = $0 ?? end }
        var found: [(position: Int64, entry: LedgerEntry<Int64>)] = []
        var next: [UInt8]? = []
        while let start = next {
            guard !isClosed.load(ordering: .relaxed) else { throw CancellationError() }
            let page = try await read(upkeepOptions) { try UseTables($0).entries(fromKey: start) }
            found += page.entries
            next = page.next
            await Task.yield()
        }
        return found.sorted { $0.position < $1.position }.map(\.entry)
    }

    /// The file knows its true size, so every write has already kept to its limit.
    func surveyDidFindMore(limit _: Int) {}

    func loadRecord() async throws -> [UInt8]? { try await read(upkeepOptions) { try UseTables($0).record() } }

    func saveRecord(_ bytes: [UInt8]) throws {
        guard database.file != nil else { return }
        let save: @Sendable (inout EntryWriter) throws -> Void = { try UseTables($0.reader).save(record: bytes) }
        guard try writeAtOnce(upkeepOptions, save) == nil else { return }
        Worker.detach { [self] in
            do {
                try await write(impatientOptions, save)
            } catch let error as SQLiteError where error.isBusy {
                // The next save has all that this one had.
            } catch {
                reportFailedSave(error)
            }
        }
    }

    func report(_ error: any Error, _ action: String) {
        context.reportFailure(StorageError.explaining(error, layer: context.name, action: action))
    }

    /// Runs a write under a size limit, having told the books what other processes wrote since the last.
    func catchingUp<Output>(with reader: EntryReader, _ write: () throws -> Output) throws -> Output {
        let tables = UseTables(reader)
        guard let known = knownPosition.withLock({ $0 }) else { return try write() }
        books.noteFound(try tables.entries(writtenAfter: known))
        let output = try write()
        let end = try tables.lastPosition()
        knownPosition.withLock { $0 = end }
        return output
    }
}
