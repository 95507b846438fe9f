import Synchronization

/// The open detectors on one tier's keys. Only keys with work in progress take up memory.
package final class ChangeDetectors<Key: Hashable & Sendable>: Sendable {
    /// One key's detectors. Mostly there is one, which then takes no allocation.
    private struct Group {
        var first: ChangeDetector?
        var others: [ObjectIdentifier: ChangeDetector] = Dictionary()

        var all: Batch<ChangeDetector> {
            var all = first.map(Batch.init) ?? Batch()
            if !others.isEmpty { for detector in others.values { all.append(detector) } }
            return all
        }

        mutating func add(_ detector: ChangeDetector) {
            if first == nil { first = detector } else { others[ObjectIdentifier(detector)] = detector }
        }

        /// Returns whether none is left.
        mutating func remove(_ detector: ChangeDetector) -> Bool {
            if first === detector { first = nil } else { others[ObjectIdentifier(detector)] = nil }
            return first == nil && others.isEmpty
        }
    }

    private let table = Locked(KeyTable<Key, Group>())
    private let count = Atomic(0)

    package init() {}

    package var isEmpty: Bool { count.load(ordering: .sequentiallyConsistent) == 0 }

    package func add(_ detector: ChangeDetector, forKey key: Key) {
        insert(detector, forKey: key)
        detector.onEnd { self.remove(detector, forKey: key) }
    }

    package func add(_ detector: ChangeDetector, forKey key: Key) where Key == AnyKey {
        insert(detector, forKey: key)
        if !detector.settle(in: self, under: key) { detector.onEnd { self.remove(detector, forKey: key) } }
    }

    private func insert(_ detector: ChangeDetector, forKey key: Key) {
        count.add(1, ordering: .sequentiallyConsistent)
        table.withLock { $0.change(key) { if $0?.add(detector) == nil { $0 = Group(first: detector) } } }
    }

    /// For the end of a detector that was added.
    func remove(_ detector: ChangeDetector, forKey key: Key) {
        table.withLock { Self.remove(detector, forKey: key, from: &$0) }
        count.subtract(1, ordering: .sequentiallyConsistent)
    }

    /// Tells the key's detectors that `request` has written it. Safe under a lock.
    package func noteWrite(of key: Key, _ request: Request) {
        // An ordinary fill changes nothing that a read could not have given. A refresh does.
        guard request.purpose == .fill, request.depth < .origin else { return supersede(key, sparing: request.authors) }
        guard !isEmpty else { return }
        table.withLock { table in
            guard let group = table[key] else { return }
            // Mostly the only one is the fill's own.
            if group.others.isEmpty, group.first === request.detector { return }
            for detector in group.all where !request.authors.spare(detector) { detector.noteFill() }
        }
    }

    /// Supersedes the detectors of one key, or of all. Safe under a lock.
    package func supersede(_ key: Key?, sparing authors: [Author] = []) {
        guard !isEmpty else { return }
        table.withLock { table in
            for key in key.map(Batch.init) ?? Batch(of: table.keys) {
                for detector in table[key]?.all ?? Batch() where !authors.spare(detector) {
                    detector.supersede()
                    // It has no more to learn. Kept, it would be told of every later write.
                    Self.remove(detector, forKey: key, from: &table)
                }
            }
        }
    }

    private static func remove(_ detector: ChangeDetector, forKey key: Key, from table: inout KeyTable<Key, Group>) {
        table.change(key) { if $0?.remove(detector) == true { $0 = nil } }
    }
}

extension [Author] {
    fileprivate func spare(_ detector: ChangeDetector) -> Bool { indices.contains { self[$0].detector === detector } }
}
