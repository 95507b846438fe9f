import Foundation

/// One write as it is kept in an outbox's queue.
struct QueuedWrite<Key: Hashable & Codable & Sendable, Value: Codable & Sendable>: Codable, Sendable {
    /// A value in a box, so that a stored nil is not taken for a removal.
    struct Content: Codable, Sendable {
        var value: Value
    }

    /// What an `update` started from.
    struct Basis: Codable, Sendable {
        /// Nil if the key had no value.
        var content: Content?
        var etag: String?
        /// True if a loader gave the value because the remote had none, and otherwise absent.
        var wasLoaded: Bool?

        init(_ entry: Entry<Value>?) {
            content = entry.map { Content(value: $0.value) }
            etag = entry?.metadata.origin["etag"]
            if entry?.metadata.isLoadedPastRemote == true { wasLoaded = true }
        }
    }

    /// Fails to decode for any format but the current one.
    struct Format: Codable, Sendable {
        static var current: Int { 1 }

        init() {}

        init(from decoder: any Decoder) throws {
            guard try Int(from: decoder) == Self.current else {
                throw MalformedBytes("it was queued by a newer version of Larder")
            }
        }

        func encode(to encoder: any Encoder) throws { try Self.current.encode(to: encoder) }
    }

    /// What may still be read of a write whose value cannot be.
    struct Label: Decodable, Sendable {
        private enum CodingKeys: CodingKey {
            case format, key
        }

        let isNewer: Bool
        let key: Key?

        init(from decoder: any Decoder) throws {
            let members = try decoder.container(keyedBy: CodingKeys.self)
            isNewer = try members.decode(Int.self, forKey: .format) > Format.current
            key = try? members.decode(Key.self, forKey: .key)
        }
    }

    var format = Format()
    var key: Key
    /// Nil for a removal.
    var content: Content?
    /// Nil for a write that lands whatever the remote holds.
    var basis: Basis?
    /// Whether the write has gone out before, and so may have landed.
    var wasSent = false

    var entry: Entry<Value>? { content.map { Entry($0.value) } }

    /// Whether the remote still has what the update started from.
    func isBased(on remote: Entry<Value>?) throws -> Bool {
        if let etag = basis?.etag, let currentTag = Basis(remote).etag { return etag == currentTag }
        if remote == nil, basis?.wasLoaded == true { return true }
        return try Snapshot(remote?.value).matches(Snapshot(basis?.content?.value))
    }

    /// Whether the remote has all that this write changed. A server may have changed other fields, such as a date.
    func hasLanded(in remote: Entry<Value>?) throws -> Bool {
        guard wasSent else { return false }
        let found = try Snapshot(remote?.value)
        if try found.matches(Snapshot(content?.value)) { return true }
        return try edit()?.isMade(in: found.tree, by: Rounding.slight.allows) ?? true
    }

    /// Makes this update start from `stored`, which is what became of the write before it.
    ///
    /// - Parameter isOwn: Whether `stored` is the server's answer to that write. If it is not, someone else may have
    ///   changed a field that this update changes too. The update then stays as it is, and will meet a conflict.
    mutating func rebase(on stored: Entry<Value>?, isOwn: Bool) throws {
        let found = try Snapshot(stored?.value)
        if try !found.matches(Snapshot(basis?.content?.value)) {
            let edit = try edit()
            guard isOwn || edit?.isAhead(of: found.tree, by: Rounding.slight.allows) ?? true else { return }
            let merged: JSONValue? = if let edit { edit.applied(to: found.tree) } else { found.tree }
            if let merged {
                guard let value = Snapshot<Value>.value(of: merged) else { return }
                content = Content(value: value)
            } else {
                content = nil
            }
        }
        basis = Basis(stored)
    }

    /// What the update changed, or nil if it changed nothing.
    private func edit() throws -> JSONDifference? {
        try JSONDifference(from: Snapshot(basis?.content?.value).tree, to: Snapshot(content?.value).tree)
    }
}

extension EntryMetadata {
    /// Whether an outbox's cache got the entry from a loader, such as that of `retrieve(forKey:orLoad:)`.
    var isLoadedPastRemote: Bool {
        get { origin["larder-loaded"] != nil }
        set { origin["larder-loaded"] = newValue ? "1" : nil }
    }
}
