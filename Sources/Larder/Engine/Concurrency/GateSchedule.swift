/// Decides whose turn it is at ``KeyGates``. It only keeps the books, and returns the tickets to wake.
///
/// A ticket joins the lines of all its keys in one step, so tickets for several keys cannot deadlock each other.
struct GateSchedule<Key: Hashable> {
    typealias TicketID = UInt64

    private struct Ticket {
        /// Nil asks for every key.
        let keys: Set<Key>?
        var linesAhead = 0
        var isInLines = false
        var hasTurn = false
    }

    private var tickets: [TicketID: Ticket] = [:]
    private var lines: [Key: ArraySlice<TicketID>] = [:]
    /// A ticket for every key, then all that came after it.
    private var heldBack: ArraySlice<TicketID> = []
    /// A ticket for one key that has had no company so far. This usual case needs no hashing and no allocation.
    private var lone: (id: TicketID, key: Key)?
    /// The same for a batch, which is spared a line for each of its keys.
    private var loneBatch: (id: TicketID, keys: Set<Key>)?
    private var lastID: TicketID = 0

    var waitingCount: Int { tickets.values.count { !$0.hasTurn } }

    var isIdle: Bool { lone == nil && loneBatch == nil && tickets.isEmpty }

    func isFree(_ key: Key) -> Bool {
        lone?.key != key && loneBatch?.keys.contains(key) != true && heldBack.isEmpty && lines[key] == nil
    }

    /// Whether a new ticket for `key` would queue behind one for every key, or one that waits for several.
    func isBehindBatch(_ key: Key) -> Bool {
        !heldBack.isEmpty
            || lines[key]?.contains { tickets[$0]?.hasTurn == false && tickets[$0]?.keys?.count != 1 } == true
    }

    mutating func enter(_ keys: Batch<Key>?) -> (id: TicketID, hasTurn: Bool) {
        lastID += 1
        if let (id, key) = lone.take() { _ = book(id, for: [key]) }
        if let (id, keys) = loneBatch.take() { _ = book(id, for: keys) }
        guard tickets.isEmpty, let keys else { return (lastID, book(lastID, for: keys.map { Set($0) })) }
        if keys.count == 1 { lone = (lastID, keys[0]) } else { loneBatch = (lastID, Set(keys)) }
        return (lastID, true)
    }

    /// Ends a turn, or gives up waiting for one.
    mutating func leave(_ id: TicketID) -> [TicketID] {
        if lone?.id == id || loneBatch?.id == id {
            (lone, loneBatch) = (nil, nil)
            return []
        }
        guard let ticket = tickets.removeValue(forKey: id) else { return [] }
        guard ticket.isInLines, let keys = ticket.keys else {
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
            tickets[next]?.linesAhead -= 1
            if grantTurn(to: next) { woken.append(next) }
        }
        return woken.sorted() + admitHeldBack()
    }

    /// Returns whether the ticket has its turn at once.
    private mutating func book(_ id: TicketID, for keys: Set<Key>?) -> Bool {
        tickets[id] = Ticket(keys: keys)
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
            tickets[id]?.isInLines = true
            for key in keys {
                if lines[key] != nil { tickets[id]?.linesAhead += 1 }
                lines[key, default: []].append(id)
            }
            if grantTurn(to: id) { woken.append(id) }
        }
        return woken
    }

    private mutating func grantTurn(to id: TicketID) -> Bool {
        guard let ticket = tickets[id], ticket.linesAhead == 0, !ticket.hasTurn else { return false }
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
