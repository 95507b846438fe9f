/// One context for each of a system's stores, so that storages opened apart share their gates and observers.
///
/// A context is kept for good, which suits the few stores that a program names in its source.
package struct SharedContexts<Store: Hashable & Sendable, Value: Sendable>: Sendable {
    private let contexts = Locked<[Store: BackendContext<String, Value>]>([:])

    package init() {}

    package func context(for store: Store, make: () -> BackendContext<String, Value>) -> BackendContext<String, Value> {
        contexts.withLock { contexts in
            let context = contexts[store] ?? make()
            contexts[store] = context
            return context
        }
    }
}
