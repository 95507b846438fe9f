import Larder
import Observation

/// The start of a list of entities, which follows every transaction. It keeps what it shows in memory.
///
///     let inbox = try await entities.query(assigned, in: me.id, order: .reverse, limit: 50)
///     List(inbox.value) { issue in Text(issue.title) }.badge(inbox.count)
///
/// It is `Observable`, and can be read from any thread. It is also a read-only storage of its array, which is what
/// `ObservedValue(inbox)` takes. A change to an entity that it does not show wakes nobody, unless the count moves.
/// It closes when it is released, with its sequences.
public final class LiveQuery<Entity: Sendable>: Observable, Sendable {
    let store: EntityStore
    let id: OpenQueries.ID
    let events = Broadcaster<SingleKey, Page>()
    let signals = QuerySignals()

    private let index: AnyEntityIndex

    init(of index: AnyEntityIndex, in store: EntityStore) {
        (self.index, self.store, id) = (index, store, store.makeWatcherID())
    }

    deinit { _ = store.withState { [id] in $0.queries.close(id, in: &$0.graph) } }

    /// The entities in the window, in order. It never waits for a write or for I/O.
    public var value: [Entity] {
        signals.noteReadOfRows()
        return page.entities()
    }

    /// How many entities match, in the window or beyond it.
    public var count: Int {
        signals.noteReadOfCount()
        return page.count
    }

    /// Whether ``loadMore(_:)`` would find more.
    public var hasMore: Bool {
        signals.noteReadOfRows()
        signals.noteReadOfCount()
        let page = page
        return page.keys.count < page.count
    }

    /// The current entities, then those after each transaction that writes one of them, or moves rows or the count.
    ///
    /// A consumer that falls far behind skips ahead, and always ends on the latest. The sequence keeps the query open,
    /// and ends when its task is cancelled.
    public var values: StorageSequence<[Entity], Never> {
        StorageSequence { [self] in
            let buffer = EventBuffer<SingleKey, Page>(capacity: 512)
            // In one step, so that no commit falls between the first value and the later ones.
            let (first, registration) = store.state.withLock {
                (Locked($0.queries.all[id]?.page), events.add(buffer.observer, forKey: nil))
            }
            return {
                defer { withExtendedLifetime((self, registration)) {} }
                if !Task.isCancelled, let page = first.withLock({ $0.take() }) { return page.entities() }
                while let event = await buffer.next() {
                    // A full buffer leaves an event without a page, and always a newer one behind it.
                    if let page = event.page { return page.entities() }
                }
                return nil
            }
        }
    }

    /// Makes the window longer by `count` entities. At the end of the list, it makes room for later ones.
    public func loadMore(_ count: Int) async throws {
        guard count >= 0 else { throw StorageError.negativeLimit }
        try await store.withIndex(index) { draft in
            guard var window = store.state.withLock({ $0.queries.all[id]?.window }) else { return }
            window.limit += min(count, .max - window.limit)
            draft.windows[id] = window
        }
    }

    var page: Page { store.state.withLock { $0.queries.all[id]?.page } ?? Page() }
}

extension Event<SingleKey, Page> {
    var page: Page? { if case .entry(let make) = outcome { try? make().value } else { nil } }
}
