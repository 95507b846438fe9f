import Foundation
import Larder

// Large removals commit a page at a time, which bounds their memory, the log, and the wait of other writers.
extension Tier {
    /// A removal of fewer bytes leaves it to the next regular checkpoint to shrink the file.
    private static let worthTrimming = 64 << 10

    /// Commits a write that only removes, which must work in a file that is at its limit.
    ///
    /// Logging a removal takes room. If there is none, the log gives way, and the limit is lifted for that one commit.
    @discardableResult
    func remove<Output: Sendable>(
        _ options: SQLiteOptions, _ body: @escaping @Sendable (inout EntryWriter) throws -> Output
    ) async throws -> Output {
        do {
            return try await write(options, body)
        } catch let error as SQLiteError where error.isFull && options.commit.fileSizeLimit != nil {
            var unlimited = options
            unlimited.commit.fileSizeLimit = nil
            return try await write(unlimited) { writer in
                let output = try body(&writer)
                try writer.collapseLog()
                return output
            }
        }
    }

    func removeAll(matching query: KeyQuery, _ options: SQLiteOptions) async throws {
        var last: EntryRow?
        var freed = 0
        repeat {
            let page = try await remove(options) { [last] writer in
                let page = try writer.reader.page(matching: query, after: last)
                try writer.clear(page.rows)
                return page
            }
            freed = page.rows.reduce(freed) { $0 &+ $1.size }
            last = page.last
            if last != nil { await Task.yield() }
        } while last != nil
        if query == KeyQuery() || freed >= Self.worthTrimming { try await trimLog(options) }
    }

    /// Drops a few expired entries within a write, and returns how many. That keeps a file tidy even if no process that
    /// writes it lives long enough for a sweep. Having found none, it does not look again in the same second.
    func tidy(upTo limit: Int, at now: Date, _ writer: inout EntryWriter) throws -> Int {
        let second = now.timeIntervalSinceReferenceDate.rounded(.down)
        guard lastTidySecond.withLock({ $0 != second }) else { return 0 }
        let count = try writer.dropExpired(at: now, limit: limit).count
        if count == 0 { lastTidySecond.withLock { $0 = second } }
        return count
    }

    /// Returns how many entries it removed.
    func removeExpired(_ options: SQLiteOptions, slack: TimeInterval = 0) async throws -> Int {
        let now = context.now
        var (count, freed) = (0, 0)
        while let time = try await read(options, { try $0.earliestSweepTime() }), time <= now + slack {
            try Task.checkCancellation()
            if isClosed.load(ordering: .relaxed) { break }
            let rows = try await remove(options) {
                try $0.dropExpired(at: now, slack: slack, limit: EntryReader.pageLength)
            }
            guard !rows.isEmpty else { break }
            context.reportEvictions(rows.count)
            count += rows.count
            freed = rows.reduce(freed) { $0 &+ $1.size }
            await Task.yield()
        }
        if freed >= Self.worthTrimming { try await trimLog(options) }
        return count
    }

    /// Has expired entries removed from now on, unless they already are.
    func startSweeping(_ options: SQLiteOptions) {
        guard !isSweeping.exchange(true, ordering: .relaxed) else { return }
        expiryTimer.onFire { [weak self] in await self?.sweep(options, at: $0) }
        context.info.onClockChange { [weak expiryTimer] in expiryTimer?.schedule(for: .distantPast) }
        // Not at once, since the stack may be about to get a clock of its own.
        expiryTimer.schedule(for: context.now + 1)
    }

    /// Returns when to sweep next.
    private func sweep(_ options: SQLiteOptions, at now: Date) async -> Date? {
        do {
            _ = try await removeExpired(options)
            return try await read(options) { try $0.earliestSweepTime() }
        } catch is Suspension.Refusal {
            database.writes.suspension.whenResumed { [weak expiryTimer] in expiryTimer?.schedule(for: .distantPast) }
            return nil
        } catch {
            context.reportFailure(
                StorageError.explaining(error, layer: context.name, action: "removing expired entries"))
            return now + 60
        }
    }

    private func trimLog(_ options: SQLiteOptions) async throws {
        try await database.writes.write(CommitOptions(trimsLog: true), timeout: options.lockTimeout) { _ in }
    }
}
