import Foundation
import Larder

/// Fetches a source's value, and decides which replies still count.
///
/// Each piece of work takes a ticket, in order. A reply lands only if nothing with a later ticket has.
final class SourceLoader<Value: Decodable & Sendable>: Sendable {
    struct Progress {
        var lastTicket = 0
        /// The latest ticket whose result stands, be that a reply, a write or a logout.
        var landed = 0
        /// The first ticket that is late enough for every reload so far.
        var demanded = 0
        /// The latest ticket that has brought a reply.
        var fetched = 0
        /// The latest ticket from before a logout.
        var forgotten = 0
        /// Counts the times that the list was replaced, which outdates the pages that are on their way.
        var lists = 0
        /// Counts the edits that the server has taken. A reply that was on its way may have missed one.
        var acceptedEdits = 0
        var cursor: PageCursor?
        var loadCount = 0
        var error: (any Error)?
        var skipped: [StorageError] = []
        /// From a logout until the source is next loaded or observed.
        var isPollingPaused = false

        mutating func takeTicket() -> Int {
            lastTicket += 1
            return lastTicket
        }
    }

    enum Page: Sendable { case first, next }

    let declaration: SourceDeclaration<Value>
    let value: SourceValue<Value>
    let progress = Locked(Progress())
    let loads = SharedLoads<Page, Entry<Value>>()

    init(_ declaration: SourceDeclaration<Value>, keptIn kept: (any Layer<SingleKey, Value>)?) {
        self.declaration = declaration
        value = SourceValue(keptIn: kept)
    }

    var state: RESTSourceState<Value> {
        // In this order, a load that has ended always has its value.
        let (progress, shown) = (progress.withLock { $0 }, value.shown)
        return RESTSourceState(
            value: shown?.value, error: progress.error, isLoading: progress.loadCount > 0,
            hasNextPage: shown?.metadata.nextPage != nil, skipped: progress.skipped, revision: shown?.metadata.version)
    }

    /// The entry that a load would return without a request.
    var freshEntry: Entry<Value>? {
        guard let entry = value.upToDate else { return nil }
        return declaration.freshUntil(entry.metadata).map { declaration.client.info.now < $0 } ?? true ? entry : nil
    }

    func load() async throws -> Entry<Value> {
        if let freshEntry { return freshEntry }
        return try await joinFirstPage()
    }

    func reload() async throws -> Entry<Value> {
        progress.withLock { $0.demanded = $0.lastTicket + 1 }
        loads.supersede([.first])
        return try await joinFirstPage()
    }

    func joinFirstPage() async throws -> Entry<Value> {
        try await join(.first) { try await self.loadFirstPage(ticket: $0) }
    }

    func loadNextPage() async throws -> Entry<Value> {
        guard let shown = try await value.exclusively({ value.shown }) else { return try await load() }
        guard shown.metadata.nextPage != nil, let pages = declaration.loading.pages else { return shown }
        return try await join(.next) { try await self.loadPage(after: shown, pages, ticket: $0) }
    }

    /// Has all work that began earlier count for nothing. Call it inside `exclusively`.
    func outdateEarlierWork() {
        progress.withLock { ($0.landed, $0.lists, $0.cursor, $0.error) = ($0.lastTicket, $0.lists + 1, nil, nil) }
        loads.supersedeAll()
    }

    func requireSameAccount(as ticket: Int) throws {
        guard ticket <= progress.withLock({ $0.forgotten }) else { return }
        throw declaration.client.loggedOut(declaration.name)
    }

    private func join(
        _ page: Page, _ work: @escaping @Sendable (_ ticket: Int) async throws -> Entry<Value>
    ) async throws -> Entry<Value> {
        let joinable = ChangeDetector(for: .load)
        let outcomes = await loads.join(Batch((page, joinable)), layer: declaration.client.info) { [self] _ in
            let ticket = progress.withLock { progress in
                (progress.loadCount, progress.isPollingPaused) = (progress.loadCount + 1, false)
                return progress.takeTicket()
            }
            let result = await Result.of { try await work(ticket) }
            // An observer that answers the outcome with another load must not be handed this one again.
            joinable.supersede()
            progress.withLock { progress in
                progress.loadCount -= 1
                guard case .failure(let error) = result, !(error is CancellationError) else { return }
                if ticket > progress.landed || ticket == progress.fetched { progress.error = error }
            }
            await value.audience.signal()
            return Batch(result)
        }
        return try outcomes[0].get()
    }

    private func loadFirstPage(ticket: Int) async throws -> Entry<Value> {
        while true {
            if let entry = try await fetchFirstPage(ticket: ticket) { return entry }
        }
    }

    private var editCount: Int { progress.withLock { $0.acceptedEdits } + value.editsByOthers }

    /// Returns nil if an edit has overtaken the reply, so that the server must be asked again.
    private func fetchFirstPage(ticket: Int) async throws -> Entry<Value>? {
        let (known, edits) = try await value.exclusively { (value.confirmed, editCount) }
        if progress.withLock({ $0.fetched >= $0.demanded }), let freshEntry { return freshEntry }
        let detector = value.track()
        defer { detector.end() }
        await value.claim(detector)
        let (cursor, payload) = (PageCursor(first: try declaration.url()), try await declaration.payload?())
        try requireSameAccount(as: ticket)
        let exchange = try await declaration.fetch(cursor, sending: payload, known: known)

        return try await value.exclusively { () -> Entry<Value>? in
            try requireSameAccount(as: ticket)
            let (isWanted, isEdited) = (progress.withLock { ticket > $0.landed }, editCount != edits)
            // Any other method would have its effect twice.
            if isWanted, isEdited, declaration.method == .get { return nil }
            let isLatest = isWanted && !isEdited
            if exchange.response.isMiss, declaration.method == .get {
                if isLatest, await value.fill(nil, under: detector) {
                    noteLanding(of: ticket, next: nil, skipped: [])
                }
                throw exchange.failure()
            }
            let base = exchange.response.status == 304 ? known : value.confirmed
            var reply = try declaration.read(exchange, sent: payload, known: base)
            let next = try declaration.loading.pages.flatMap { try cursor.next(after: exchange, by: $0.paging) }
            reply.value.metadata.nextPage = next?.url
            if isLatest, await value.fill(reply.value, from: exchange.response, under: detector) {
                noteLanding(of: ticket, next: next, skipped: reply.skipped)
            }
            return try await value.latest() ?? reply.value
        }
    }

    private func noteLanding(of ticket: Int, next: PageCursor?, skipped: [StorageError]) {
        progress.withLock { progress in
            (progress.landed, progress.fetched, progress.lists) = (ticket, ticket, progress.lists + 1)
            (progress.cursor, progress.error, progress.skipped) = (next, nil, skipped)
        }
        loads.supersede([.next])
    }

    private func loadPage(
        after shown: Entry<Value>, _ pages: RESTLoading<Value>.Pages, ticket: Int
    ) async throws -> Entry<Value> {
        let (url, begun) = try await value.exclusively {
            (value.confirmed?.metadata.nextPage, progress.withLock { $0 })
        }
        guard let url else { return try await load() }
        let cursor =
            try begun.cursor.flatMap { $0.url == url ? $0 : nil } ?? PageCursor(first: declaration.url(), at: url)
        let detector = value.track()
        defer { detector.end() }
        let payload = try await declaration.payload?()
        try requireSameAccount(as: ticket)
        let exchange = try await declaration.fetch(cursor, sending: payload, known: nil)

        return try await value.exclusively {
            try requireSameAccount(as: ticket)
            guard progress.withLock({ $0.lists }) == begun.lists, var list = value.confirmed else {
                return value.shown ?? shown
            }
            let page = try declaration.read(exchange, sent: nil, known: nil)
            let next = try cursor.next(after: exchange, by: pages.paging)
            list.value = pages.join(list.value, page.value.value)
            list.metadata.nextPage = next?.url
            if page.value.metadata.isPartial { list.metadata.isPartial = true }
            list.metadata.expiresAt = page.value.metadata.expiresAt ?? list.metadata.expiresAt
            if await value.fill(list, under: detector) {
                progress.withLock { ($0.cursor, $0.error, $0.skipped) = (next, nil, page.skipped) }
                loads.supersede([.next])
            }
            return try await value.latest() ?? list
        }
    }
}

extension SourceLoader: AccountMember {
    func forgetAccount() async throws {
        try await value.exclusively {
            outdateEarlierWork()
            progress.withLock { ($0.forgotten, $0.skipped, $0.isPollingPaused) = ($0.lastTicket, [], true) }
            value.clear()
            try await value.write(nil, Request(.fill))
            try await (value.kept as? any AccountMember)?.forgetAccount()
        }
    }
}
