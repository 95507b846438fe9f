import Foundation
import Larder

/// A transaction whose writes can be taken back later, even after a restart. It is what `LarderSync` builds on.
///
/// The first tentative write of an entity saves its ``Original`` beside it. Everything else in the store, such as an
/// index, sees only ordinary records. ``Rebase`` puts the originals back.
package final class TentativeDraft {
    /// What a transaction did, by stored key.
    package struct Footprint {
        package var written: Set<String> = []
        /// Those that it wrote, read or failed on.
        package var used: Set<String> = []
        /// Those that it read, updated or removed. A parent that only lost a child to it is not among them.
        package var needed: Set<String> = []
        package var created: [(name: String, id: any Codable)] = []
    }

    /// What the keys of attachments start with. `removeAll()` removes them too.
    package static let keyPrefix = "sync:"

    let draft: Draft
    let archive: Archive
    /// The types that only this kind of transaction writes.
    let types: [any PersistentEntity.Type]

    /// The types themselves, what they can hold, and their aliases: all that can be restored after a restart.
    private let knownTypes: Set<ObjectIdentifier>
    /// Spelling a stored key may take a JSON encoder.
    private var names: [EntityKey: String] = [:]

    init(_ draft: Draft, archive: Archive, types: TentativeTypes) {
        (self.draft, self.archive, self.types, knownTypes) = (draft, archive, types.listed, types.known)
    }

    /// The number of the store's last commit, by any process. Once the draft is saved, that is its own.
    package var commitNumber: UInt64 { draft.ledger.journal.position }

    // MARK: Attachments

    /// What is stored under a key, without regard to ``attach(_:at:)``.
    package func attachment(at key: String) async throws -> Data? { try await archive.readDespiteDamage([key])[key] }

    package func attachments(withPrefix prefix: String) async throws -> [String: Data] {
        let keys = try await archive.storedKeys(withPrefix: prefix)
        return keys.isEmpty ? [:] : try await archive.readDespiteDamage(keys)
    }

    /// Has bytes stored, or for nil removed, in the same batch as the entities.
    package func attach(_ bytes: Data?, at key: String) { draft.attachments[key] = .some(bytes) }

    // MARK: Writing

    /// Makes tentative writes on top of the earlier ones.
    package func apply(_ transaction: EntityTransaction) async throws -> Footprint {
        // Most transactions write just what they name, so one read serves both them and the originals.
        let (mark, expected) = (self.mark, Set(try transaction.keys.map(name)))
        var stored = try await readWithOriginals(Array(expected))
        try await runTentatively(transaction)
        var footprint = try footprint(of: transaction, since: mark)

        let written = try keysWritten(since: mark).map { ($0, try name(of: $0)) }
        stored.merge(try await readWithOriginals(written.map(\.1).filter { !expected.contains($0) })) { $1 }
        for (key, name) in written {
            if stored[name] == nil, draft[key] != nil, let id = key.id as? any Codable {
                footprint.created.append((name, id))
            }
            if stored[Original.keyPrefix + name] == nil { try keepOriginal(stored[name], of: key) }
        }
        return footprint
    }

    private func readWithOriginals(_ names: [String]) async throws -> [String: Data] {
        try await draft.records?.bytes(of: names, and: names.map { Original.keyPrefix + $0 }) ?? [:]
    }

    /// How far the draft's lists have come.
    typealias Mark = (written: Int, consulted: Int)

    var mark: Mark { (draft.written.count, draft.consulted.count) }

    func keysWritten(since mark: Mark) -> [EntityKey] { draft.written[mark.written...].distinct }

    func name(of key: EntityKey) throws -> String {
        if let name = names[key] { return name }
        let name = try archive.catalog.storedKey(of: key)
        names[key] = name
        return name
    }

    func isListed(_ type: Any.Type) -> Bool { types.contains { $0 == type } }

    func run(_ transaction: EntityTransaction, stamp: Double) async throws {
        for step in transaction.steps { try await step.run(draft, Precedence(stamp: stamp) { _ in true }) }
    }

    /// Each entity keeps the stamp that it has.
    func runTentatively(_ transaction: EntityTransaction) async throws {
        let mark = self.mark
        try await run(transaction, stamp: 0)
        // A parent of any type may lose a child that is removed. That is not the action's own write.
        let own = keysWritten(since: mark).filter { draft.committed($0)?.revision.links.isEmpty != false }
        guard let stranger = (transaction.keys + own).first(where: { !knownTypes.contains(ObjectIdentifier($0.type)) })
        else { return }
        throw StorageError.entities(
            .invalidArgument, key: stranger,
            "an action writes \(stranger.type), which is not synchronized. Nothing was written. Add it to `syncing`.")
    }

    func footprint(of transaction: EntityTransaction, since mark: Mark) throws -> Footprint {
        let written = Set(try keysWritten(since: mark).map(name))
        let needed = Set(draft.consulted[mark.consulted...].compactMap { try? name(of: $0) })
        let named = transaction.keys.compactMap { try? name(of: $0) }
        return Footprint(written: written, used: written.union(needed).union(named), needed: needed)
    }

    func keepOriginal(_ record: Data?, of key: EntityKey) throws {
        let stamp = draft[key]?.stamp ?? draft.removalStamps[key] ?? draft.committed(key)?.stamp ?? 0
        attach(Original(stamp: stamp, record: record).bytes, at: Original.keyPrefix + (try name(of: key)))
    }
}
