import Synchronization

/// The open detectors on one tier's keys. Only keys with work in progress take up memory.
package final class ChangeDetectors: Sendable {
    private typealias Group = KeyTable<ObjectIdentifier, ChangeDetector>

    private let table = Locked(KeyTable<AnyKey, Group>())
    private let count = Atomic(0)

    package init() {}

    package var isEmpty: Bool { count.load(ordering: .sequentiallyConsistent) == 0 }

    package func add(_ detector: ChangeDetector, forKey key: AnyKey) {
        count.add(1, ordering: .sequentiallyConsistent)
        table.withLock { Self.change(key, in: &$0) { $0[ObjectIdentifier(detector)] = detector } }
        if !detector.settle(in: self, under: key) { detector.onEnd { self.remove(detector, forKey: key) } }
    }

    /// For the end of a detector that was added.
    func remove(_ detector: ChangeDetector, forKey key: AnyKey) {
        table.withLock { Self.change(key, in: &$0) { $0[ObjectIdentifier(detector)] = nil } }
        count.subtract(1, ordering: .sequentiallyConsistent)
    }

    /// Tells the key's detectors that `request` has written it. Safe under a lock.
    package func noteWrite(of key: AnyKey, _ request: Request) {
        guard request.isOrdinaryFill else { return supersede(key, sparing: request.authors) }
        guard !isEmpty else { return }
        table.withLock { table in
            table[key]?.visit { if $0 !== request.detector, !request.authors.spare($0) { $0.noteFill() } }
        }
    }

    /// Supersedes the detectors of one key, or of all. Safe under a lock.
    package func supersede(_ key: AnyKey?, sparing authors: [Author] = []) {
        guard !isEmpty else { return }
        table.withLock { table in
            for key in key.map(Batch.init) ?? Batch(of: table.keys) {
                table[key]?.visit { detector in
                    guard !authors.spare(detector) else { return }
                    detector.supersede()
                    // It has no more to learn. Kept, it would be told of every later write.
                    Self.change(key, in: &table) { $0[ObjectIdentifier(detector)] = nil }
                }
            }
        }
    }

    @inline(__always)
    private static func change(_ key: AnyKey, in table: inout KeyTable<AnyKey, Group>, _ body: (inout Group) -> Void) {
        table.change(key) { stored in
            var group = stored.take() ?? Group()
            body(&group)
            if !group.isEmpty { stored = group }
        }
    }
}

extension [Author] {
    fileprivate func spare(_ detector: ChangeDetector) -> Bool { indices.contains { self[$0].detector === detector } }
}
