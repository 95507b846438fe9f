import Foundation
import Larder

extension SQLiteStorage {
    /// The names of the storages in the database at `url` that have been written or watched, sorted.
    ///
    /// It creates and changes nothing.
    public static func names(at url: URL) async throws -> [String] {
        let backend = try SQLiteBackend(SQLiteOptions(url: url.absoluteURL, isReadOnly: true))
        return try await backend.withTier("listing the storages") { tier in
            try await tier.read(backend.options) {
                try $0.connection.all("SELECT name FROM storages ORDER BY name") { try $0.string(0) }
            }
        }
    }

    /// How many entries there are. One that has expired counts until it is reclaimed, within about a minute.
    ///
    /// - Complexity: O(*n*).
    public func count() async throws -> Int { try await total("SELECT count(*) FROM entries WHERE storage = ?") }

    /// The bytes of the entries' keys, values and metadata. This is what `sizeLimit` bounds.
    ///
    /// - Complexity: O(*n*).
    public func size() async throws -> Int { try await total("SELECT sum(size) FROM entries WHERE storage = ?") }

    /// The bytes of the database and its log, for all the storages in the file. Zero in memory.
    package func fileSize() async throws -> Int {
        try await backend.withTier("measuring") { try $0.database.file?.size() ?? 0 }
    }

    /// Removes now the expired entries that would be reclaimed in the background, and returns their number.
    @discardableResult
    package func prune() async throws -> Int {
        try await backend.withTier("removing expired entries", writes: true) {
            try await $0.removeExpired(backend.options, slack: SweepTime.mostSlack)
        }
    }

    /// Checks the structure of the whole file and this storage's entries, and returns a `.corrupt` error for each
    /// fault, up to 100 of each kind. It changes nothing.
    ///
    /// SQLite keeps no checksums, so a flipped bit within a value goes unnoticed.
    package func verify() async throws -> [StorageError] {
        let layer = backend.context.name
        return try await backend.withTier("verifying") { tier in
            do {
                return try await tier.read(backend.options) { try Self.faults(in: $0, layer: layer) }
            } catch let error as SQLiteError where error.isCorruption {
                return [Self.fault("the file is damaged: \(error).", layer: layer)]
            }
        }
    }

    private func total(_ sql: StaticString) async throws -> Int {
        try await backend.withTier("measuring") { tier in
            try await tier.read(backend.options) { try $0.connection.first(sql, $0.storage) { $0.count(0) } ?? 0 }
        }
    }

    private static func faults(in reader: EntryReader, layer: String) throws -> [StorageError] {
        let findings = try reader.connection.all("PRAGMA integrity_check(100)") { try $0.string(0) }
        guard findings == ["ok"] else { return findings.map { fault("the file is damaged: \($0).", layer: layer) } }
        var faults: [StorageError] = []
        _ = try reader.connection.all(
            """
            SELECT key, metadata, size = length(key) + length(metadata) + length(value) FROM entries WHERE storage = ?
            """, reader.storage
        ) { row in
            do {
                _ = (try row.string(0), try row.metadata(1))
                guard row.integer(2) == 1 else { throw MalformedBytes("it does not have the size that was stored") }
            } catch {
                guard faults.count < 100 else { return }
                let key = String(decoding: row.bytes(0), as: UTF8.self)
                faults.append(
                    fault("the entry for \(StorageError.quote(key)) is damaged: \(error).", layer: layer, key: key))
            }
        }
        return faults
    }

    private static func fault(_ finding: String, layer: String, key: String? = nil) -> StorageError {
        let advice =
            key == nil ? "Restore a backup, or copy what can be read to a new file." : "Set it again, or remove it."
        return StorageError(.corrupt, layer: layer, key: key, message: "\(finding) \(advice)")
    }
}
