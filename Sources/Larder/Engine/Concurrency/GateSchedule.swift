/// Decides whose turn it is at ``KeyGates``. It only keeps the books, and returns the turns to give.
///
/// A ticket is *held back* behind one for every key, then *in the lines* of its keys, and *has its turn* when it is first
/// in each. It joins all its lines in one step, so tickets for several keys cannot deadlock each other.
struct GateSchedule<Key: Hashable> {
    typealias TicketID = UInt64
    /// A ticket, with what to wait for unless it has its turn.
    typealias Place = (ticket: TicketID, turn: Promise<Void>?)

    private struct Ticket {
        /// Nil asks for every key.
        let keys: Set<Key>?
        let isUpdate: Bool
        /// Nil while it is held back.
        var linesAhead: Int?
        var hasTurn = false
        var turn: Promise<Void>?
    }

    private var tickets: [TicketID: Ticket] = [:]
    private var lines: [Key: ArraySlice<TicketID>] = [:]
    private var heldBack: ArraySlice<TicketID> = []
    /// A ticket that has had no company so far. This usual case needs no hashing and no allocation.
    private var lone: (id: TicketID, keys: Batch<Key>, isUpdate: Bool)?
    private var lastID: TicketID = 0

    var waitingCount: Int { tickets.values.count { !$0.hasTurn } }

    var isIdle: Bool { lone == nil && tickets.isEmpty }

    mutating func isFree(_ key: Key) -> Bool {
        bookLone()
        return heldBack.isEmpty && lines[key] == nil
    }

    /// Whether a new ticket for `key` would queue behind an update, or behind a ticket that waits for other keys too.
    mutating func mayWaitForLoader(_ key: Key) -> Bool {
        bookLone()
        let ahead = (lines[key] ?? []).lazy.compactMap { [tickets] in tickets[$0] }
        return !heldBack.isEmpty || ahead.contains { $0.isUpdate || (!$0.hasTurn && $0.keys?.count != 1) }
    }

    mutating func enter(_ keys: Batch<Key>?, isUpdate: Bool = false) -> Place {
        lastID += 1
        if isIdle, let keys {
            lone = (lastID, keys, isUpdate)
            return (lastID, nil)
        }
        bookLone()
        if !book(lastID, for: keys, isUpdate: isUpdate) { tickets[lastID]?.turn = Promise() }
        return (lastID, tickets[lastID]?.turn)
    }

    /// Ends a turn, or gives up waiting for one.
    mutating func leave(_ id: TicketID) -> [Promise<Void>] {
        guard lone?.id == id else { return withdraw(id).compactMap { tickets[$0]?.turn } }
        lone = nil
        return []
    }

    /// Returns the tickets whose turn has come.
    private mutating func withdraw(_ id: TicketID) -> [TicketID] {
        guard let ticket = tickets.removeValue(forKey: id) else { return [] }
        guard ticket.linesAhead != nil, let keys = ticket.keys else {
            heldBack.removeFirstOccurrence(of: id)
            return admitHeldBack()
        }
        var woken: [TicketID] = []
        for key in keys {
            guard var line = lines.removeValue(forKey: key) else { continue }
            let wasFirst = line.first == id
            line.removeFirstOccurrence(of: id)
            guard let next = line.first else { continue }
            lines[key] = line
            guard wasFirst else { continue }
            tickets[next]?.linesAhead? -= 1
            if grantTurn(to: next) { woken.append(next) }
        }
        return woken.sorted() + admitHeldBack()
    }

    private mutating func bookLone() {
        if let (id, keys, isUpdate) = lone.take() { _ = book(id, for: keys, isUpdate: isUpdate) }
    }

    /// Returns whether the ticket has its turn at once.
    private mutating func book(_ id: TicketID, for keys: Batch<Key>?, isUpdate: Bool) -> Bool {
        tickets[id] = Ticket(keys: keys.map { Set($0) }, isUpdate: isUpdate)
        heldBack.append(id)
        return !admitHeldBack().isEmpty
    }

    private mutating func admitHeldBack() -> [TicketID] {
        var woken: [TicketID] = []
        while let id = heldBack.first {
            guard let keys = tickets[id]?.keys else {
                if lines.isEmpty, grantTurn(to: id) { woken.append(id) }
                break
            }
            heldBack.removeFirst()
            let linesAhead = keys.count { lines[$0] != nil }
            tickets[id]?.linesAhead = linesAhead
            for key in keys { lines[key, default: []].append(id) }
            if grantTurn(to: id) { woken.append(id) }
        }
        return woken
    }

    private mutating func grantTurn(to id: TicketID) -> Bool {
        guard let ticket = tickets[id], (ticket.linesAhead ?? 0) == 0, !ticket.hasTurn else { return false }
        tickets[id]?.hasTurn = true
        return true
    }
}

extension ArraySlice where Element: Equatable {
    /// O(1) for the first element, which is the usual case.
    fileprivate mutating func removeFirstOccurrence(of element: Element) {
        if first == element {
            removeFirst()
        } else if let index = firstIndex(of: element) {
            remove(at: index)
        }
    }
}
