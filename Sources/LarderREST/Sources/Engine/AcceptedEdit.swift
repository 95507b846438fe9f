import Larder

/// Signs the fill that keeps an edit. Like any fill it is never pushed on, but it is newer than the loads under way.
private final class AcceptedEdit: Sendable {
    static let author = AcceptedEdit()
}

extension Request {
    /// The request that keeps an edit which the server has taken.
    static var acceptedEdit: Request { Request(.fill).signed(by: AcceptedEdit.author) }
}

extension Event {
    /// Whether a source has kept an edit of the key. Being a fill, that supersedes no load by itself.
    var isAcceptedEdit: Bool { cause == .fill && isAuthored(by: AcceptedEdit.author) }

    /// Whether a reply that was already on its way has an outdated copy of the key.
    var outdatesLoads: Bool {
        cause == .change(.set) || cause == .change(.removed) || isAuthored(by: AcceptedEdit.author)
    }
}
