import Foundation
import Larder

/// What the ledger says about an index, which is all that a process needs in order not to leave it wrong.
///
/// An index is a set of keys that start with its tag. They are short, since a large write costs by the pages it touches.
///
/// | key | |
/// |---|---|
/// | `<tag>:<group>` | a *group*, whose value is the number of its entries |
/// | `<tag>:<group> <sort key> <id's order> <id>` | an *entry*; what follows the group is its *position* |
/// | `<tag>:<group> <sort key> <id's order>` | the entry of an entity whose id is an `Int` |
/// | `<tag>?<entity's key>` | a *stale mark*, left by a process that could not work out the entity's entries |
/// | `<tag>!<entity's key>` | an entity that was left out because it could not be read, to try again at a launch |
struct IndexState: Equatable, Sendable {
    static let keyPrefix = "ix#"
    static let tagLength = keyPrefix.utf8.count + 5

    let name: String
    let version: Int
    /// The key prefix of the entities in the index.
    let entityPrefix: String
    /// The key prefixes of all that those can hold.
    let nestedPrefixes: [String]
    /// Each build has a new one, so that it never meets what an earlier one left.
    var tag = IndexState.makeTag()
    /// The first stored key that the build has yet to look at, or nil once it is complete.
    var resumeAt: String?
    var hasStaleMarks = false

    var isBuilt: Bool { resumeAt == nil }
    var staleMarkPrefix: String { tag + "?" }
    var unreadableMarkPrefix: String { tag + "!" }

    func covers(_ storedKey: String) -> Bool { storedKey.starts(withBytesOf: entityPrefix) }

    func sees(_ storedKey: String) -> Bool { nestedPrefixes.contains(where: storedKey.starts(withBytesOf:)) }

    func addEntries(for placement: AnyEntityIndex.Placement?, id: @autoclosure () -> String, to entries: inout [String])
    {
        guard let placement else { return }
        let position = placement.spellsID ? placement.order : "\(placement.order) \(id())"
        for group in placement.groups {
            var entry = ""
            entry.reserveCapacity(Self.tagLength + group.utf8.count + position.utf8.count + 2)
            entry += tag
            entry += ":" + group + " "
            entry += position
            entries.append(entry)
        }
    }

    /// The id of the entity at a position, as its stored key has it.
    static func id(at position: String) -> String? {
        guard let rest = position.afterSpace else { return nil }
        return rest.afterSpace ?? IndexValue.integer(spelled: rest).map(String.init)
    }

    mutating func restart() { (tag, resumeAt, hasStaleMarks) = (Self.makeTag(), entityPrefix, false) }

    static func makeTag() -> String {
        keyPrefix + IndexValue(integer: Int(Outside.randomFraction() * 0x1p30) | 1 << 30).text.dropping(bytes: 2)
    }
}

/// The entries of one entity in all indexes, before and after a draft.
struct Refiling {
    /// Nil for a stored entity of a type that this process has not met.
    let key: EntityKey?
    var old: [String]
    var new: [String]

    /// The entries that go or come, with -1 or 1.
    var differences: [(entry: String, change: Int)] {
        guard !old.isEmpty else { return new.map { ($0, 1) } }
        let (before, after) = (Set(old), Set(new))
        return old.filter { !after.contains($0) }.map { ($0, -1) } + new.filter { !before.contains($0) }.map { ($0, 1) }
    }
}
