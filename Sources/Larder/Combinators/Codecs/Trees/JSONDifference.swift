/// What an edit changed in a JSON document, such that the same edit can be made in another.
///
/// Objects are compared member by member. Anything else, an array too, changes as a whole. Nil stands for a document or
/// a member that is absent.
package struct JSONDifference: Sendable {
    /// Whether a part that was found in a document passes for the one that was expected.
    package typealias Match = (_ found: JSONValue?, _ expected: JSONValue?) -> Bool

    private let old: JSONValue?
    private let new: JSONValue?
    /// The members that differ, if `new` is an object.
    private let members: [String: JSONDifference]?

    /// Nil if the two are equal.
    package init?(from old: JSONValue?, to new: JSONValue?) {
        (self.old, self.new) = (old, new)
        guard let newMembers = new?.dictionary else {
            if old == new { return nil }
            members = nil
            return
        }
        let oldMembers = old?.dictionary
        var members: [String: JSONDifference] = [:]
        for name in Set(newMembers.keys).union((oldMembers ?? [:]).keys) {
            members[name] = JSONDifference(from: oldMembers?[name], to: newMembers[name])
        }
        if oldMembers != nil, members.isEmpty { return nil }
        self.members = members
    }

    /// `document` with the edit made. All that the edit left alone stays as it is there.
    package func applied(to document: JSONValue?) -> JSONValue? {
        guard let members, var result = document?.dictionary else { return new }
        for (name, member) in members { result[name] = member.applied(to: result[name]) }
        return .dictionary(result)
    }

    /// Whether `document` still has the old value in every place that the edit changes.
    package func isAhead(of document: JSONValue?, by matches: Match = { $0 == $1 }) -> Bool {
        guard let members, old?.dictionary != nil, let found = document?.dictionary else {
            return matches(document, old)
        }
        return members.allSatisfy { $1.isAhead(of: found[$0], by: matches) }
    }

    /// Whether `document` already has the new value in every place that the edit changes.
    package func isMade(in document: JSONValue?, by matches: Match = { $0 == $1 }) -> Bool {
        guard let members, let found = document?.dictionary else { return matches(document, new) }
        return members.allSatisfy { $1.isMade(in: found[$0], by: matches) }
    }

    /// The edit as a JSON Merge Patch (RFC 7396). That cannot tell null from absent, so it is nil if nothing else differs.
    package var mergePatch: JSONValue? {
        guard let members, old?.dictionary != nil else {
            let replacement: JSONValue = new ?? .null
            return replacement == old ?? .null ? .none : .some(replacement)
        }
        let patch = members.compactMapValues(\.mergePatch)
        return patch.isEmpty ? .none : .some(.dictionary(patch))
    }
}
