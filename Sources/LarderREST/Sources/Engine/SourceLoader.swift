import Foundation
import Larder

/// Fetches a source's value. The core shares its loads and keeps its value, and ``SourceProgress`` ranks its replies.
final class SourceLoader<Value: Decodable & Sendable>: Sendable {
    typealias Ticket = SourceProgress.Ticket

    enum Page: Sendable { case first, next }

    let declaration: SourceDeclaration<Value>
    let value: OptimisticValue<Value>
    /// Whether the user has named a storage for the value.
    let isKept: Bool
    let progress = Locked(SourceProgress())
    let loads = SharedLoads()

    private let editWatch: [Registration]

    init(_ declaration: SourceDeclaration<Value>, keptIn kept: (any Layer<SingleKey, Value>)?) {
        (self.declaration, isKept) = (declaration, kept != nil)
        let nowhere = { Storage<SingleKey, Value>(retrieve: { _ in nil }, set: { _, _ in }, remove: { _ in }).layer }
        value = OptimisticValue(keptIn: kept ?? nowhere()) { found, old in
            // Only a reply can tell that the server no longer has what was skipped.
            if found.metadata.loadedAt == nil, old.metadata.isPartial { found.metadata.isPartial = true }
        }
        editWatch = value.storage.observe(
            SingleKey(),
            .immediate { [progress] in if $0.isAcceptedEdit { progress.withLock { $0.editWasAccepted() } } })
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
        guard let entry = value.current else { return nil }
        return declaration.freshUntil(entry.metadata).map { declaration.client.info.now < $0 } ?? true ? entry : nil
    }

    func load() async throws -> Entry<Value> {
        if let freshEntry { return freshEntry }
        return try await join(.first)
    }

    func reload() async throws -> Entry<Value> {
        progress.withLock { $0.reloadWasAsked() }
        return try await join(.first, afresh: true)
    }

    func loadNextPage() async throws -> Entry<Value> {
        guard let shown = try await value.withTurn({ value.shown }) else { return try await load() }
        return shown.metadata.nextPage == nil ? shown : try await join(.next)
    }

    /// Shares the page's load, or starts it.
    func join(_ page: Page, afresh: Bool = false) async throws -> Entry<Value> {
        let flight = Miss(AnyKey(page))
        let loaded = try await loads.join(flight, layer: declaration.client.info, afresh: afresh) { [self] in
            let ticket = progress.withLock { $0.loadBegan() }
            let result = await Result.of {
                page == .first ? try await loadFirstPage(ticket) : try await loadNextPage(ticket, flight: flight)
            }
            // An observer that answers the outcome with another load must not be handed this one again.
            flight.supersede()
            let failure: (any Error)? = if case .failure(let error) = result { error } else { nil }
            progress.withLock { $0.loadEnded(ticket, failure: failure) }
            await value.audience.call()
            return try result.get().map(AnyValue.init)
        }
        guard let loaded else { throw StorageError(.notFound, layer: declaration.name) }
        return loaded.map { $0.as() }
    }

    /// Within a turn: has all work that began earlier count for nothing.
    func overruleLoads() {
        progress.withLock { $0.valueWasOverruled() }
        loads.supersedeAll()
    }

    func requireSameAccount(as ticket: Ticket) throws {
        if progress.withLock({ $0.isFromEarlierAccount(ticket) }) {
            throw declaration.client.loggedOut(declaration.name)
        }
    }
}

extension SourceLoader: AccountMember {
    func forgetAccount() async throws {
        try await value.withTurn {
            progress.withLock { $0.loggedOut() }
            loads.supersedeAll()
            value.clear()
            try await value.write(nil, Request(.fill), lineage: .wiped)
        }
    }
}
