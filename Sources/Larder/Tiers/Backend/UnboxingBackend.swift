/// A backend that takes its batches boxed, in place of the typed ones of ``StorageBackend``.
///
/// It unboxes them where their types are known. Generic code takes longer over that than a database does over the rows.
package protocol UnboxingBackend: StorageBackend {
    /// One entry for each key, in their order. A key may come more than once.
    func read(boxed keys: [AnyKey]) async throws -> [AnyEntry?]

    /// Writes a batch as one step, or returns false and writes nothing if its first key does not meet a `condition`.
    func write(boxed mutations: [AnyMutation], ifFirstMeets condition: WriteCondition?) async throws -> Bool
}

extension Layer where Key == AnyKey, Value == AnyValue {
    /// One entry for each key, in their order. It throws if any key cannot be read.
    package func entries(inOrderOf keys: [AnyKey], _ request: Request) async throws -> [AnyEntry?] {
        let readings = await read(Batch(of: keys), request)
        return try readings.indices.map { try readings[$0].get() }
    }
}
