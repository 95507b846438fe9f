import LarderEntities

/// Asks for the next page of the server's changes.
public struct PullRequest: Sendable {
    /// The checkpoint of the page before. Nil asks for everything.
    public let checkpoint: String?
    /// The same as ``PushRequest/deviceID``.
    public let deviceID: String

    /// Creates a request, for a test of your `pull`.
    public init(checkpoint: String?, deviceID: String) { (self.checkpoint, self.deviceID) = (checkpoint, deviceID) }
}

/// Some of what has changed on the server. The changes and the checkpoint land together.
///
///     var page = PullPage(checkpoint: reply.cursor, hasMore: reply.hasMore)
///     page.changes.store(reply.issues)
///     for id in reply.deleted { page.changes.remove(Issue.self, id: id) }
public struct PullPage: Sendable {
    /// The entities as the server has them, and its deletions. They land whatever their stamps are.
    public var changes: EntityTransaction = EntityTransaction()
    /// Where the next pull starts. Nil leaves that as it is.
    public var checkpoint: String?
    /// Whether to ask for another page at once.
    public var hasMore: Bool
    /// Whether this page begins a listing of everything. Once it ends, the entities that it lacked are removed.
    ///
    /// It is for a server that cannot tell what has changed, and always sends the whole list.
    public var startsOver: Bool = false
    /// The replies to the device's actions whose effect is in this page, by ``PushRequest/id``.
    ///
    /// An action whose reply was lost may be in the page, and must not be shown over it again. Only the last action
    /// that the device sent matters. Leave this nil if the server cannot tell: pages then wait until a repeat of that
    /// action has been answered.
    public var includedActions: [String: PushReply]?

    private(set) var isCheckpointExpired = false

    /// Creates a page that has no changes yet.
    public init(checkpoint: String?, hasMore: Bool = false) {
        self.checkpoint = checkpoint
        self.hasMore = hasMore
    }

    /// Says that the server no longer knows the checkpoint. Everything is pulled again, and unsent actions stay.
    public static var checkpointExpired: PullPage {
        var page = PullPage(checkpoint: nil)
        page.isCheckpointExpired = true
        return page
    }
}
