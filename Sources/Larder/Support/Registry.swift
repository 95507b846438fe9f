/// Handlers and the like, each kept for as long as its ``Registration`` lives.
package final class Registry<Element: Sendable>: Sendable {
    private let table = Locked(IDTable<Element>())

    package init() {}

    /// A snapshot, so that they can be called outside the lock.
    package var elements: [Element] { Outside.ordered(valuesOf: table.withLock { $0.elements }) }

    package func add(_ element: Element) -> Registration {
        let id = table.withLock { $0.add(element) }
        return Registration { [table] in _ = table.withLock { $0.remove(id) } }
    }
}
