/// An action on its way to the server. Each temporary id in it that the server has replaced is now the real one.
public struct PushRequest<Action: Sendable>: Sendable {
    /// What the user did.
    public let action: Action
    /// A UUID that is the same each time this action is sent. A server ignores a repeat by it.
    public let id: String
    /// A UUID for the store that sends it. It changes with a wipe.
    public let deviceID: String
    /// The action's place among those of the device. Numbers rise, and skip the actions that were never sent.
    ///
    /// - Important: A store that is restored from a backup uses numbers again. It never uses an ``id`` again.
    public let number: Int

    /// Creates a request, for a test of your `push`.
    public init(action: Action, id: String, deviceID: String, number: Int) {
        (self.action, self.id, self.deviceID, self.number) = (action, id, deviceID, number)
    }
}

/// The server's last word on an action. For anything short of that, such as an outage, `push` throws.
public struct PushReply: Hashable, Sendable {
    enum Verdict: Hashable {
        case accepted(assigning: [SyncID: SyncID])
        case created(SyncID)
        case rejected(reason: String)
    }

    let verdict: Verdict

    /// The server has applied the action, now or when it was sent before.
    public static let accepted: PushReply = PushReply(verdict: .accepted(assigning: [:]))

    /// The server has applied the action, and has given `id` to the one entity that it made with a temporary id.
    public static func created(_ id: SyncID) -> PushReply { PushReply(verdict: .created(id)) }

    /// The server has applied an action that made several entities. `ids` has the real id for each temporary one.
    public static func accepted(assigning ids: [SyncID: SyncID]) -> PushReply {
        PushReply(verdict: .accepted(assigning: ids))
    }

    /// The server will never apply the action. It is taken back, with those that depend on it.
    ///
    /// - Parameter reason: Becomes ``UndoneAction/reason``.
    public static func rejected(_ reason: String) -> PushReply { PushReply(verdict: .rejected(reason: reason)) }
}
