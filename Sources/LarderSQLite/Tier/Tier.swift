import Foundation
import Larder
import Synchronization

/// One named storage of one database: what all the `SQLiteStorage`s that a process opens on it have in common.
final class Tier: Sendable {
    let database: Database
    let context: BackendContext<String, Data>
    let expiryTimer: ExpiryTimer
    let watcher: ChangeWatcher
    let isSweeping = Atomic(false)
    let lastTidySecond = Locked<TimeInterval?>(nil)
    let isClosed = Atomic(false)
    /// By row id. They are opened with the first storage that has a size limit.
    let books = Books<Int64>()
    let boundedOptions = Locked<SQLiteOptions?>(nil)
    /// How far the books have followed the order of writes. Nil until they are opened.
    let knownPosition = Locked<Int64?>(nil)

    private let name: String

    init(_ database: Database, _ options: SQLiteOptions) {
        self.database = database
        name = options.name
        // A database in memory is read through its queue of writes.
        let pace: Pace = database.file == nil ? .waiting : .local
        context = BackendContext(name: options.layer, capabilities: options.capabilities, pace: pace)
        expiryTimer = ExpiryTimer(for: context.info)
        watcher = ChangeWatcher(context)
        books.showSize(in: context.info)
    }

    func read<Output: Sendable>(
        _ options: SQLiteOptions, mayWait: Bool = true, _ body: @escaping @Sendable (EntryReader) throws -> Output
    ) async throws -> Output {
        try await database.read(options, mayWait: mayWait) { [name] in try body(EntryReader($0, storage: name)) }
    }

    func write<Output: Sendable>(
        _ options: SQLiteOptions, _ body: @escaping @Sendable (inout EntryWriter) throws -> Output
    ) async throws -> Output {
        try await database.writes.write(options.commit, timeout: options.lockTimeout) {
            [name, books, id = database.writerID] in
            try EntryWriter.run(EntryReader($0, storage: name), writerID: id, books: books, body)
        }
    }

    /// Returns nil if the write would have to wait.
    func writeAtOnce<Output>(_ options: SQLiteOptions, _ body: (inout EntryWriter) throws -> Output) throws -> Output? {
        try database.writes.writeAtOnce(options.commit) {
            try EntryWriter.run(EntryReader($0, storage: name), writerID: database.writerID, books: books, body)
        }
    }

    func stopBackgroundWork() {
        isClosed.store(true, ordering: .relaxed)
        watcher.stop()
        saveUses()
    }
}
