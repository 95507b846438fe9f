import Foundation
import Larder

/// What the store knows about an entity that is present.
struct Record: Sendable {
    var revision: Revision
    var stamp: Double
    /// Stays the same from an entity's first write to its removal. A persisted reference is to one generation.
    var generation: UInt64
    /// The deadlines and tags that were given through `storage(for:)`.
    var metadata: EntryMetadata
    /// Whether the entity stays in memory, until it expires, though nothing holds it.
    var isPinned: Bool
    var history: History

    var pinDeadline: Date? { isPinned ? metadata.expiresAt : nil }
}

/// How and when a record came to be written.
struct History: Sendable {
    enum Origin: Sendable, Equatable {
        /// Format version 1 did not say.
        case unknown
        /// It has only come as a part of an aggregate or an alias.
        case nested
        /// The app stored it by itself, last at this time since 1970. A `Date` would make every record slow to copy.
        case direct(TimeInterval)
    }

    var origin = Origin.unknown
    /// The number of the commit that last wrote it.
    var commit: UInt64 = 0
}

/// One state of an entity and of all that it holds. A change to any of that makes a new revision.
///
/// The value is put together only when it is first read.
final class Revision: Sendable {
    struct Contents {
        /// The entity's own fields are current. Its copies of its children are only if `isWhole`.
        var template: Snapshot
        var isWhole: Bool
        /// The value of an entity that reaches a cycle. Parents cannot use it, since they cut the cycle elsewhere.
        var valueAsRoot: Snapshot?
    }

    let version: UInt64
    /// The children, in order, each once.
    let links: [EntityKey]

    private enum State {
        /// An entity without children is whole from the start, and needs no lock.
        case fixed(Snapshot)
        case growing(Locked<Contents>)
    }

    private let state: State

    init(_ template: Snapshot, links: [EntityKey], version: UInt64? = nil) {
        self.version = version ?? EntryMetadata.makeVersion()
        self.links = links
        state = links.isEmpty ? .fixed(template) : .growing(Locked(Contents(template: template, isWhole: false)))
    }

    var contents: Contents {
        switch state {
        case .fixed(let value): Contents(template: value, isWhole: true)
        case .growing(let contents): contents.withLock { $0 }
        }
    }

    var template: Snapshot { contents.template }

    /// The value, if it has been put together.
    var value: Snapshot? {
        let contents = contents
        return contents.isWhole ? contents.template : contents.valueAsRoot
    }

    /// Keeps a value that was put together. Never call it under a lock.
    func keep(_ value: Snapshot, isWhole: Bool) {
        guard case .growing(let state) = state else { return }
        // The old contents are returned, so that they are released outside the lock.
        _ = state.withLock { contents in
            exchange(
                &contents,
                with: Contents(
                    template: isWhole ? value : contents.template, isWhole: isWhole,
                    valueAsRoot: isWhole ? nil : value))
        }
    }

    /// The revision without the children that are gone, or nil if it requires one of them.
    func dropping(_ isGone: (EntityKey) -> Bool) -> Revision? {
        guard links.contains(where: isGone) else { return self }
        let template = template
        var entity = template.entity
        guard entity.replaceChildren({ isGone($0.key) ? nil : $0 }) else { return nil }
        let kept = Set(entity.children.map(\.key))
        return Revision(
            Snapshot(entity, children: template.children.filter { kept.contains($0.entity.key) }),
            links: links.filter(kept.contains))
    }
}
