import Foundation
import Larder

/// The persisted entities. It is only used while the store's gate is held, or for listing.
///
/// A removal does not rewrite the parents that are not in memory. Their references name the generation that was
/// removed, so they are found to be stale when those parents are next read.
final class Archive: Sendable {
    let storage: Storage<String, Data>
    let catalog = Catalog()
    /// Tells this store from the others on the storage.
    let id = EntryMetadata.makeVersion()
    /// Whether other stores may write the storage too.
    let isShared: Bool
    /// Whether it also hears of their writes from other processes.
    let isWatching: Bool

    init(_ storage: Storage<String, Data>) {
        self.storage = storage
        isShared = storage.capabilities.contains(.conditionalBatches)
        isWatching = isShared && storage.capabilities.contains(.watching)
    }

    /// Throws `.unsupported`, naming what is missing and what needs it.
    func require(_ needed: StorageCapabilities, for purpose: String) throws {
        let missing = needed.subtracting(storage.capabilities)
        guard !missing.isEmpty else { return }
        throw StorageError.entities(
            .unsupported,
            """
            \(purpose) needs a storage with \(missing), which \(storage.layer.info.tierName) lacks here. \
            SQLiteStorage has it, as long as its keys are not hashed or mapped.
            """)
    }

    func report(_ error: any Error) { storage.layer.info.reportAtFront(error) }

    /// Reads the tombstones in a range. Returns them with the first number of the part that is there.
    func readTombstones(in range: Range<Int>) async throws -> (tombstones: [Int: Tombstone], first: Int) {
        var tombstones: [Int: Tombstone] = [:]
        // Newest first, a page at a time, so that a damaged count cannot ask for more than is there.
        var unread = range
        while !unread.isEmpty {
            let page = unread.suffix(1_024)
            let found = try await readDespiteDamage(page.map(Self.tombstoneKey))
            if found.isEmpty { break }
            for number in page {
                let key = Self.tombstoneKey(number)
                do {
                    tombstones[number] = try found[key].map { try Tombstone.read($0, storedAs: key) }
                } catch  where StorageError.Code.corrupt ~= error {
                    // Only the stamp of one removal is lost, which is no reason to refuse every entity.
                    report(error)
                }
            }
            unread = unread.dropLast(page.count)
        }
        return (tombstones, unread.upperBound)
    }

    /// Where other stores write too, a copy in a cache may be behind the ledger, so none is taken.
    func entries(_ keys: [String]) async throws -> [AnyEntry?] {
        var request = Request()
        request.stopsAtFailure = true
        if isShared { request.depth = .pastCopies }
        return try await storage.erased.entries(inOrderOf: keys.map { AnyKey($0) }, request)
    }

    /// One value for each key, or nil where there is none.
    func values(_ keys: [String]) async throws -> [Data?] {
        guard !isShared else { return try await entries(keys).map { $0?.value.as(Data.self) } }
        let found = try await storage.retrieve(forKeys: keys)
        return keys.map { found[$0] }
    }

    /// A record that the storage finds damaged comes back empty, and so reads as damaged here too.
    func valuesDespiteDamage(_ keys: [String]) async throws -> [Data?] {
        do {
            return try await values(keys)
        } catch StorageError.Code.corrupt {
            var found: [Data?] = []
            for key in keys {
                do {
                    found += try await values([key])
                } catch StorageError.Code.corrupt {
                    found.append(Data())
                }
            }
            return found
        }
    }

    /// The same by key.
    func readDespiteDamage(_ keys: [String]) async throws -> [String: Data] {
        zip(keys, try await valuesDespiteDamage(keys)).reduce(into: [:]) { $0[$1.0] = $1.1 }
    }

    /// The stored keys of one type's entities, or of all.
    func storedKeys(of type: Any.Type?) async throws -> [String] {
        try await storedKeys(withPrefix: type.map(catalog.keyPrefix) ?? Catalog.prefix)
    }

    func storedKeys(withPrefix prefix: String) async throws -> [String] {
        var keys: [String] = []
        for try await key in storage.keys(withPrefix: prefix) { keys.append(key) }
        return keys
    }

    func keys(of type: Any.Type) async throws -> [EntityKey] {
        try await storedKeys(of: type).compactMap(catalog.key)
    }

    static func tombstoneKey(_ number: Int) -> String { "removed:\(number)" }
}
