import Observation

/// Tells Observation what was read of a query, and what has changed.
///
/// A key path into a generic class such as ``LiveQuery`` is made anew at each use. Those into this one are made once.
final class QuerySignals: Observable, Sendable {
    private let registrar = ObservationRegistrar()
    // Only their key paths are used.
    private let rows = false
    private let count = false

    func noteReadOfRows() { registrar.access(self, keyPath: \.rows) }

    func noteReadOfCount() { registrar.access(self, keyPath: \.count) }

    /// Never call it under a lock.
    func announce(_ page: Page, after old: Page) {
        if page.version != old.version { registrar.withMutation(of: self, keyPath: \.rows) {} }
        if page.count != old.count { registrar.withMutation(of: self, keyPath: \.count) {} }
    }
}
