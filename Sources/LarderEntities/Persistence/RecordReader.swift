import Foundation
import Larder

/// What one draft reads from the storage. It reads each record at most once, and shows it as it was before the draft.
final class RecordReader {
    let archive: Archive
    /// The stored keys of the records that the draft deletes without having loaded them.
    private(set) var purged: Set<String> = []
    /// The stored keys of the records that have been found damaged.
    private(set) var damaged: Set<String> = []
    /// Whether the draft removes everything, so that every index is empty.
    var isWiped = false

    /// The stored keys that have been read, and the records of those that are neither absent nor damaged.
    private var asked: Set<String> = []
    private var records: [String: StoredRecord] = [:]

    init(_ archive: Archive) { self.archive = archive }

    var catalog: Catalog { archive.catalog }

    func purge(_ names: some Sequence<String>) { purged.formUnion(names) }

    /// The record, if it has been read.
    func known(_ name: String) -> StoredRecord? { records[name] }

    /// One record for each name, or nil where there is none.
    ///
    /// - Parameters:
    ///   - names: The stored keys.
    ///   - despiteDamage: Whether a damaged record counts as absent, or else throws.
    ///   - hidingPurged: Whether one that the draft deletes counts as absent.
    func stored(
        _ names: [String], despiteDamage: Bool = true, hidingPurged: Bool = false
    ) async throws -> [StoredRecord?] {
        try await read(names, despiteDamage: despiteDamage)
        return names.map { hidingPurged && purged.contains($0) ? nil : known($0) }
    }

    /// Makes the records ``known(_:)``.
    func read(_ names: [String], despiteDamage: Bool = true) async throws {
        let unread = names.filter { !asked.contains($0) || !despiteDamage && damaged.contains($0) }
        guard !unread.isEmpty else { return }
        let found = try await despiteDamage ? archive.valuesDespiteDamage(unread) : archive.values(unread)
        asked.reserveCapacity(asked.count + unread.count)
        records.reserveCapacity(records.count + found.count { $0 != nil })
        for (name, bytes) in zip(unread, found) {
            do {
                if let bytes { records[name] = try StoredRecord.read(bytes, storedAs: name) }
            } catch StorageError.Code.corrupt where despiteDamage {
                damaged.insert(name)
            }
            asked.insert(name)
        }
    }

    /// Reads records as bytes, and other keys in the same batch, and spares ``stored`` a second read of those records.
    func bytes(of names: [String], and others: [String]) async throws -> [String: Data] {
        guard !names.isEmpty || !others.isEmpty else { return [:] }
        let found = try await archive.readDespiteDamage(names + others)
        for name in names where !asked.contains(name) {
            records[name] = found[name].flatMap { try? StoredRecord.read($0, storedAs: name) }
            // One that cannot be read is left for whoever needs it to find out.
            if found[name] == nil || records[name] != nil { asked.insert(name) }
        }
        return found
    }

    // MARK: Ranges of keys

    func keys(in range: KeyRange) async throws -> [String] {
        var keys: [String] = []
        try await forEachPage(in: range) { keys += $0 }
        return keys
    }

    func countKeys(in range: KeyRange) async throws -> Int {
        var count = 0
        try await forEachPage(in: range) { count += $0.count }
        return count
    }

    func firstKey(withPrefix prefix: String) async throws -> String? {
        try await keys(in: KeyRange(prefix: prefix, limit: 1)).first
    }

    /// The next few keys that start with `prefix`, and the key to go on from if there are more.
    func step(
        through prefix: String, from start: String, length: Int = Draft.stepLength
    ) async throws -> (names: [String], next: String?) {
        var range = KeyRange(prefix: prefix, limit: length + 1)
        range.lowerBound = max(prefix, start)
        var names = try await keys(in: range)
        let next = names.count > length ? names.popLast() : nil
        return (names, next)
    }

    /// How many entries each group of an index has. A count that is damaged is made again from the entries.
    func counts(ofGroups groups: [String]) async throws -> [Int] {
        guard !isWiped, !groups.isEmpty else { return groups.map { _ in 0 } }
        let found = try await archive.readDespiteDamage(groups)
        var counts: [Int] = []
        for group in groups {
            if let count = UInt32(found[group].map { String(decoding: $0, as: UTF8.self) } ?? "0") {
                counts.append(Int(clamping: count))
            } else {
                counts.append(try await countKeys(in: KeyRange(prefix: group + " ")))
            }
        }
        return counts
    }

    private func forEachPage(in range: KeyRange, _ body: ([String]) -> Void) async throws {
        guard !isWiped else { return }
        try archive.require(.orderedListing, for: "a store that has indexes or is collected")
        var page: KeyPage<String>? = try await archive.storage.layer.keys(in: Selection(KeyQuery(range)))
        while let current = page {
            body(current.keys)
            page = try await current.next?()
        }
    }
}
