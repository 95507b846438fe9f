import Foundation
import Larder

extension Draft {
    /// Stores entities with all that they hold. Each is accepted or discarded by its own stamp.
    ///
    /// - Parameters:
    ///   - roots: The entities that the caller named.
    ///   - original: The value that a root was edited from. What the edit left untouched is not written.
    ///   - directly: Whether the app stores the roots for their own sake, which keeps them from being collected.
    ///   - precedence: The write's stamp.
    func store(
        _ roots: [AnyEntity], editedFrom original: Snapshot? = nil, directly: Bool = false, _ precedence: Precedence
    ) async throws {
        let incoming = try await takeApart(roots, editedFrom: original)
        var (accepted, discarded): ([Accepted], [EntityKey]) = ([], [])
        accepted.reserveCapacity(incoming.count)
        for entity in incoming {
            if let stamp = try stamp(for: entity.key, after: precedence) {
                accepted.append((entity, stamp))
            } else {
                discarded.append(entity.key)
            }
        }
        if !discarded.isEmpty {
            try await fit(&accepted, toWinnersOver: discarded)
            outcome.discardedCount += incoming.count - accepted.count
            if accepted.count(where: \.entity.isRoot) < incoming.count(where: \.isRoot) { outcome.wasDiscarded = true }
        }

        let replacedParts = try await parts(of: accepted.compactMap { $0.entity.isRoot ? $0.entity.key : nil })
        let time = now.stampValue
        reserve(forWrites: accepted.count)
        for (entity, stamp) in accepted {
            var record = record(entity.revision, stamp: stamp, for: entity.key)
            if directly, entity.isRoot { record.history.origin = .direct(time) }
            set(record, for: entity.key)
        }
        try erase(Set(replacedParts))
    }

    private typealias Accepted = (entity: Incoming, stamp: Double)

    /// Flattens the values, having read what it takes to judge them: their stamps, and the cycles that they are in.
    private func takeApart(_ roots: [AnyEntity], editedFrom original: Snapshot?) async throws -> [Incoming] {
        var incoming = try flatten(roots, editedFrom: original)
        try await readHeaders(incoming.map(\.key))
        guard roots.contains(where: \.key.kind.holdsEntities) else { return incoming }
        if try await loadOriginalsOfCuts(among: incoming.map(\.revision.template.entity)) {
            incoming = try flatten(roots, editedFrom: original)
        }
        let unedited = incoming.lazy.filter { $0.key != original?.entity.key }
        return try await loadCyclesRequiring(unedited.map(\.revision)) ? flatten(roots, editedFrom: original) : incoming
    }

    /// A parent shows the version that won. If a removal won, it does without, or is discarded in turn.
    private func fit(_ accepted: inout [Accepted], toWinnersOver losers: [EntityKey]) async throws {
        var (discarded, keys) = (losers, Set(accepted.map(\.entity.key)))
        while !discarded.isEmpty {
            try await load(exchange(&discarded, with: []))
            for (var entity, stamp) in exchange(&accepted, with: []) {
                if let kept = entity.revision.dropping({ !keys.contains($0) && self[$0] == nil }) {
                    entity.revision = kept
                    accepted.append((entity, stamp))
                } else {
                    keys.remove(entity.key)
                    discarded.append(entity.key)
                    try await load([entity.key])
                }
            }
        }
    }

    /// Changes what is kept about an entity beside its value, if it is present.
    func amend(_ key: EntityKey, _ change: (inout Record) -> Void) {
        guard var record = self[key] else { return }
        change(&record)
        set(record, for: key)
    }

    /// A deadline that has not come, and tags, outlast a write. What described the old value does not.
    ///
    /// An entity that is new, or had expired, takes the lifetime of the request that brings it.
    func record(_ revision: Revision, stamp: Double, for key: EntityKey) -> Record {
        let old = self[key]
        let header = removed.contains(key) ? nil : headers[key]
        var metadata = old?.metadata ?? header?.metadata ?? EntryMetadata()
        let hasExpired = metadata.isExpired(at: now)
        if hasExpired || (old == nil && header == nil) {
            metadata = bringsLifetime ? request.stamped(Entry(()), at: now).metadata : EntryMetadata()
        }
        if !metadata.origin.isEmpty { metadata.origin = [:] }
        if old == nil, header == nil { created.insert(key) }
        let origin = hasExpired ? nil : (old?.history ?? header?.history)?.origin
        return Record(
            revision: revision, stamp: stamp,
            generation: old?.generation ?? header?.generation ?? EntryMetadata.makeVersion(), metadata: metadata,
            isPinned: store.retention == .strong || key.kind.isAlias
                || (old?.isPinned == true && !hasExpired),
            history: History(origin: origin ?? .nested))
    }
}
