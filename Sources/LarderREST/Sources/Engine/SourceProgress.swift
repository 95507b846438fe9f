import Larder

/// How a source's requests stand, and which of their replies still count. It does nothing itself.
///
/// Each piece of work takes a ticket, in order. A reply lands only if nothing with a later ticket has.
struct SourceProgress {
    typealias Ticket = Int

    /// What has become of a reply while it was on its way.
    enum Standing {
        case current
        /// The server has taken an edit since.
        case mayLackEdit
        /// A later reply, a write or a logout stands.
        case overtaken
    }

    private(set) var loadCount = 0
    private(set) var cursor: PageCursor?
    private(set) var error: (any Error)?
    private(set) var skipped: [StorageError] = []
    /// What the value was last read from, for a patch to be made in.
    private(set) var document: ServerDocument?
    /// From a logout until the source is next loaded or observed.
    private(set) var isPollingPaused = false

    private var lastTicket: Ticket = 0
    /// The ticket whose result stands, be that a reply, a write or a logout.
    private var lastResult: Ticket?
    /// Until a reply with this ticket or a later one lands, even a fresh value does not satisfy a load.
    private var replyDueFrom: Ticket?
    /// Counts the edits that the server has taken, through any source that keeps the same value.
    private var editCount = 0
    private var lastLogOut: Ticket = 0

    var isReplyDue: Bool { replyDueFrom != nil }

    /// - Parameter start: How things stood when the request was made.
    func standing(of ticket: Ticket, since start: Self) -> Standing {
        ticket < lastResult ?? 0 ? .overtaken : editCount == start.editCount ? .current : .mayLackEdit
    }

    func isFromEarlierAccount(_ ticket: Ticket) -> Bool { ticket < lastLogOut }

    mutating func takeTicket() -> Ticket {
        lastTicket += 1
        return lastTicket
    }

    mutating func observerArrived() { isPollingPaused = false }

    mutating func reloadWasAsked() { replyDueFrom = lastTicket + 1 }

    /// Asks for a reply unless anything has landed since the source was made, and returns whether it did.
    mutating func refreshOnce() -> Bool {
        if lastResult == nil { replyDueFrom = replyDueFrom ?? 1 }
        return lastResult == nil
    }

    mutating func loadBegan() -> Ticket {
        loadCount += 1
        isPollingPaused = false
        return takeTicket()
    }

    mutating func loadEnded(_ ticket: Ticket, failure: (any Error)? = nil) {
        loadCount -= 1
        if let failure, !(failure is CancellationError), ticket >= lastResult ?? 0 { error = failure }
    }

    /// - Parameter reply: Nil if the resource is gone.
    mutating func replyLanded<Value>(_ ticket: Ticket, _ reply: SourceDeclaration<Value>.Reply?) {
        lastResult = ticket
        if ticket >= replyDueFrom ?? 0 { replyDueFrom = nil }
        (cursor, error, skipped) = (reply?.next, nil, reply?.skipped ?? [])
        document = reply.flatMap { $0.document?.replacing(document) ?? document }
    }

    mutating func pageLanded<Value>(_ page: SourceDeclaration<Value>.Reply) {
        (cursor, error, skipped) = (page.next, nil, page.skipped)
        if let more = page.document { document = document?.appending(more) }
    }

    /// - Parameter patched: The document with the edit in it, if that is known. It only counts if nothing came between.
    mutating func editEnded(leaving patched: ServerDocument?, since start: Self?) {
        if let patched, let start, lastResult == start.lastResult {
            document = patched
        } else {
            document?.isOutdated = true
        }
    }

    mutating func editWasAccepted() { editCount += 1 }

    /// The app has written, removed or invalidated the value.
    mutating func valueWasOverruled() {
        lastResult = takeTicket()
        (cursor, error) = (nil, nil)
        document?.isOutdated = true
    }

    mutating func loggedOut() {
        valueWasOverruled()
        (lastLogOut, skipped, document, isPollingPaused) = (lastTicket, [], nil, true)
    }
}
