import LarderSync

enum Answer: Hashable {
    case accepted
    case created(SyncID)
    case rejected

    var reply: PushReply {
        switch self {
        case .accepted: .accepted
        case .created(let id): .created(id)
        case .rejected: .rejected("no")
        }
    }
}

/// A page in a form that the oracle can read.
struct Page {
    var changes: [(id: SyncID, card: Card?)]
    var checkpoint: String
    var hasMore: Bool
    var startsOver = false
    /// By tag. Nil from a server that cannot tell.
    var included: [Int: (id: String, answer: Answer)]?

    var forStore: PullPage {
        var page = PullPage(checkpoint: checkpoint, hasMore: hasMore)
        for (id, card) in changes {
            if let card { page.changes.store(card) } else { page.changes.remove(Card.self, id: id) }
        }
        page.includedActions = included.map { Dictionary(uniqueKeysWithValues: $0.values.map { ($0, $1.reply) }) }
        return page
    }
}

/// A server that ignores repeats, numbers its cards, and pages through its changes in the order of their versions.
struct Server {
    private struct Row {
        var card: Card?
        var version: Int
        /// Outlasts the card.
        var tags: [Int]
    }

    let pageSize: Int
    let tellsWhatPagesInclude: Bool

    /// By tag.
    private(set) var answers: [Int: (id: String, answer: Answer)] = [:]
    private var rows: [SyncID: Row] = [:]
    private var lastNumbers: [String: Int] = [:]
    private var (version, lastID, era) = (0, 0, 0)

    init(pageSize: Int, tellsWhatPagesInclude: Bool) {
        (self.pageSize, self.tellsWhatPagesInclude) = (pageSize, tellsWhatPagesInclude)
    }

    var cards: Cards { rows.compactMapValues(\.card) }

    mutating func receive(_ request: PushRequest<Edit>, rejecting: Bool) throws(Violation) -> Answer {
        var edit = request.action
        if let (id, answer) = answers[edit.tag] {
            guard id == request.id else { throw Violation("\(edit) is repeated under another id") }
            return answer
        }
        guard request.number > lastNumbers[request.deviceID, default: 0] else {
            throw Violation("\(edit) is out of order")
        }
        guard !edit.ids.dropFirst(edit.kind == .create ? 1 : 0).contains(where: \.isTemporary) else {
            throw Violation("\(edit) is sent with a temporary id")
        }
        lastNumbers[request.deviceID] = request.number

        var answer = Answer.rejected
        if edit.kind == .create { edit.ids[0] = SyncID(lastID + 1) }
        if !rejecting, let after = edit.applied(to: cards) {
            answer = edit.kind == .create ? .created(edit.ids[0]) : .accepted
            if edit.kind == .create { lastID += 1 }
            for id in edit.kind == .tag ? edit.ids : [edit.ids[0]] {
                version += 1
                rows[id] = Row(card: after[id], version: version, tags: (rows[id]?.tags ?? []) + [edit.tag])
            }
        }
        answers[edit.tag] = (request.id, answer)
        return answer
    }

    /// Nil if the checkpoint has expired.
    func page(after checkpoint: String?) -> Page? {
        let parts = checkpoint?.split(separator: ".").compactMap { Int($0) } ?? [era, 0]
        guard parts[0] == era else { return nil }
        let newer = rows.filter { $0.value.version > parts[1] }.sorted { $0.value.version < $1.value.version }
        let listed = newer.prefix(pageSize)
        let tags = Set(listed.flatMap(\.value.tags))
        return Page(
            changes: listed.map { ($0.key, $0.value.card) },
            checkpoint: "\(era).\(listed.last?.value.version ?? parts[1])",
            hasMore: newer.count > pageSize,
            included: tellsWhatPagesInclude ? answers.filter { tags.contains($0.key) } : nil)
    }

    /// Forgets its deletions, and so every checkpoint.
    mutating func purge() {
        era += 1
        rows = rows.filter { $0.value.card != nil }
    }
}

struct Violation: Error {
    let problem: String

    init(_ problem: String) { self.problem = problem }
}
