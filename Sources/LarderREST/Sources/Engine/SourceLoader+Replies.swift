import Foundation
import Larder

// A reply says how things stood when it was asked for. So it lands only in a turn, which first finds out what has
// happened since: a later reply, a write, an edit or a logout.
extension SourceLoader {
    func loadFirstPage(_ ticket: Ticket) async throws -> Entry<Value> {
        while true {
            let (known, before) = try await value.withTurn { (value.confirmed, progress.withLock { $0 }) }
            if !before.isReplyDue, let freshEntry { return freshEntry }
            let fill = await beginFill()
            defer { fill.end() }
            value.storage.track(SingleKey(), fill)
            let cursor = PageCursor(first: try declaration.url())
            let (exchange, payload) = try await fetch(cursor, known: known, ticket)

            let landed = try await value.withTurn { () -> Entry<Value>? in
                try requireSameAccount(as: ticket)
                let standing = progress.withLock { $0.standing(of: ticket, since: before) }
                // Only a GET is sent again. Any other method would have its effect twice.
                if standing == .mayLackEdit, declaration.method == .get { return nil }
                let base = exchange.response.status == 304 ? known : value.confirmed
                let isGone = exchange.response.isMiss && declaration.method == .get
                let reply = isGone ? nil : try declaration.read(exchange, at: cursor, sent: payload, known: base)
                if standing == .current, await value.fill(reply?.entry, .fill(under: fill)) {
                    progress.withLock { $0.replyLanded(ticket, reply) }
                    loads.supersede([AnyKey(Page.next)])
                }
                guard let reply else { throw exchange.failure() }
                return try await value.latest() ?? reply.entry
            }
            if let landed { return landed }
        }
    }

    /// - Parameter flight: Superseded once the list has been replaced.
    func loadNextPage(_ ticket: Ticket, flight: ChangeDetector) async throws -> Entry<Value> {
        let changes = ChangeDetector(for: .load)
        defer { changes.end() }
        value.storage.track(SingleKey(), changes)
        let (start, before) = try await value.withTurn { (value.confirmed, progress.withLock { $0 }) }
        guard let start, let url = start.metadata.nextPage, let pages = declaration.loading.pages else {
            return try await load()
        }
        let cursor =
            try before.cursor.flatMap { $0.url == url ? $0 : nil } ?? PageCursor(first: declaration.url(), at: url)
        let fill = await beginFill()
        defer { fill.end() }
        let (exchange, _) = try await fetch(cursor, known: nil, ticket)

        return try await value.withTurn {
            try requireSameAccount(as: ticket)
            // The page joins the list as it is now, so only a change from here on can stop it.
            value.storage.track(SingleKey(), fill)
            let shown = try await value.latest()
            guard !flight.isSuperseded, var list = value.confirmed, list.metadata.nextPage == url else {
                return shown ?? start
            }
            let page = try declaration.read(exchange, at: cursor, sent: nil, known: nil)
            var items = page.entry.value
            if changes.isSuperseded || progress.withLock({ $0.standing(of: ticket, since: before) }) != .current {
                // The page's copies may be from before the edit, which may have changed, added or removed any item.
                items = pages.subtract(list.value, pages.subtract(start.value, items))
            }
            list.value = pages.join(list.value, items)
            list.metadata.takePage(page.entry.metadata)
            if await value.fill(list, .fill(under: fill), lineage: .extended(by: items)) {
                progress.withLock { $0.pageLanded(page) }
                flight.supersede()
            }
            return try await value.latest() ?? list
        }
    }

    /// Has the storage note this moment, so that the reply cannot undo later changes to its items or to what they nest.
    private func beginFill() async -> ChangeDetector {
        // A shared tier's claim would refuse the reply after any other source's fill.
        let detector = ChangeDetector(for: .load, claimsSharedTiers: false)
        await value.storage.claim(SingleKey(), detector, through: Guards())
        return detector
    }

    private func fetch(
        _ cursor: PageCursor, known: Entry<Value>?, _ ticket: Ticket
    ) async throws -> (Exchange, payload: (any Encodable & Sendable)?) {
        let payload = try await declaration.payload?()
        try requireSameAccount(as: ticket)
        return (try await declaration.fetch(cursor, sending: payload, known: known), payload)
    }
}

extension Request {
    fileprivate static func fill(under detector: ChangeDetector) -> Request {
        Request().forFront(.fill, under: detector)
    }
}
