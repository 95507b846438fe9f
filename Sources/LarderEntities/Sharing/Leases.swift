import Foundation
import Larder

/// Entities that one store's handles hold, written down for the stores of other processes that collect.
struct Lease: StoredFormat {
    static let keyPrefix = "entity/held/"
    /// A process that is suspended cannot be told from one that has died, so a lease that is not renewed runs out.
    static let lifetime: TimeInterval = 3_600
    static let renewalInterval: TimeInterval = 600

    let writtenAt: Double
    let names: [String]

    static func keyPrefix(of owner: UInt64) -> String { "\(keyPrefix)\(String(owner, radix: 16))/" }

    func write(to writer: inout ByteWriter) {
        writer.write(writtenAt.bitPattern)
        writer.write(list: names)
    }
}

extension Lease {
    init(from reader: inout FieldReader, version: UInt8) throws(MalformedBytes) {
        self.init(writtenAt: try reader.readStamp(), names: try reader.readList())
    }
}

/// The leases that a store has written. A new handle adds one, and in time all are replaced by one of what is held.
struct Leases: Sendable {
    /// What a draft does to them.
    struct Change {
        let keys: Set<EntityKey>
        let replacesAll: Bool
    }

    var keys: Set<EntityKey> = []
    var numbers = 0..<0
    /// Nil if they are to be replaced at once.
    var replacedAt: Date?
    /// The stamp of `removeAll()` at that time. Another one means that they have been removed.
    var floor = -Double.infinity

    /// Replacing costs as much as is held, so the more that is, the longer it can wait.
    func areToBeReplaced(at now: Date) -> Bool {
        guard let replacedAt, numbers.count <= 16 + keys.count / 64 else { return true }
        return !numbers.isEmpty && abs(now.timeIntervalSince(replacedAt)) >= Lease.renewalInterval
    }
}

// A load and its lease are one commit, so a collector either sees the lease or has come before the load.
extension Draft {
    /// Adds a lease for the entities that are held and have none, or replaces all leases with one.
    func writeLease() -> Leases.Change? {
        guard let records, records.archive.isWatching, ledger.collection != nil else { return nil }
        let shown = windows.values.flatMap(\.shownKeys) + Array(moves.values)
        let (change, numbers) = store.state.withLock { state -> (Leases.Change?, Range<Int>) in
            guard !state.isReadOnly else { return (nil, state.leases.numbers) }
            let leases = state.leases
            let replacesAll = leases.areToBeReplaced(at: now) || records.isWiped || ledger.floor != leases.floor
            let held =
                replacesAll
                ? Set(state.graph.nodes.keys.filter(state.graph.isHeld) + shown)
                : Set(Array(state.graph.newlyHeld ?? []).filter(state.graph.isHeld) + shown).subtracting(leases.keys)
            // They stay noted until their lease has landed.
            state.graph.newlyHeld = held
            return (Leases.Change(keys: held, replacesAll: replacesAll), leases.numbers)
        }
        guard let change else { return nil }
        let prefix = Lease.keyPrefix(of: records.archive.id)
        if change.replacesAll { for number in numbers { attachments[prefix + "\(number)"] = .some(nil) } }
        guard !change.keys.isEmpty else { return change }
        let names = change.keys.compactMap { try? records.catalog.storedKey(of: $0) }.sorted()
        attachments[prefix + "\(numbers.upperBound)"] = Lease(writtenAt: now.stampValue, names: names).bytes
        return change
    }

    /// The stored keys of what other stores hold. It removes the leases that have run out.
    func readLeases() async throws -> Set<String> {
        guard let records else { return [] }
        let own = Lease.keyPrefix(of: records.archive.id)
        let keys = try await records.keys(in: KeyRange(prefix: Lease.keyPrefix)).filter { !$0.starts(withBytesOf: own) }
        var held: Set<String> = []
        for (key, bytes) in try await records.archive.readDespiteDamage(keys) {
            do {
                let lease = try Lease.read(bytes, storedAs: key)
                if now.stampValue - lease.writtenAt < Lease.lifetime {
                    held.formUnion(lease.names)
                    continue
                }
            } catch  where StorageError.Code.corrupt ~= error {
                store.report(error)
            }
            attachments[key] = .some(nil)
        }
        return held
    }
}

extension EntityStore {
    /// Notes a lease that has been committed.
    func record(_ change: Leases.Change, of draft: Draft) {
        let renewal = state.withLock { state in
            let next = state.leases.numbers.upperBound
            if change.replacesAll {
                state.leases = Leases(numbers: next..<next, replacedAt: draft.now, floor: draft.ledger.floor)
            }
            // A first lease starts the time to its renewal.
            if state.leases.numbers.isEmpty { state.leases.replacedAt = draft.now }
            guard !change.keys.isEmpty else { return nil as Date? }
            state.leases.numbers = state.leases.numbers.lowerBound..<next + 1
            state.leases.keys.formUnion(change.keys)
            return state.leases.replacedAt?.addingTimeInterval(Lease.renewalInterval)
        }
        if let renewal { leaseTimer.schedule(for: renewal) }
    }
}
