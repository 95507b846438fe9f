import Larder

extension LawRun {
    mutating func retrieve(_ key: Key) async throws {
        let value = try await valueIfFound { [storage] in try await storage.retrieve(forKey: key) }
        try samples.expect(value, toBe: model.retrieve(key))
    }

    mutating func retrieveIfPresent(_ key: Key) async throws {
        let value = try await storage.retrieveIfPresent(forKey: key)
        try samples.expect(value, toBe: model.retrieve(key))
    }

    mutating func retrieve(batch keys: [Key]) async throws {
        let found = try await storage.retrieve(forKeys: keys)
        for key in keys + found.keys {
            let expected = keys.contains(key) ? model.retrieve(key) : nil
            try samples.expect(found[key], toBe: expected, as: "gave for \(samples.show(key: key))")
        }
    }

    mutating func contains(_ key: Key) async throws {
        let (actual, expected) = (try await storage.contains(key), model.contains(key))
        guard actual != expected, expected || !options.mayStoreDefault else { return }
        throw LawProblem("gave \(actual), but \(expected) was expected")
    }

    /// Nil is always a fair answer.
    func peek(_ key: Key) throws {
        guard let value = storage.peek(forKey: key) else { return }
        try samples.expect(value, toBe: model.visibleValue(forKey: key))
    }

    func list() async throws {
        var listed: [Key] = []
        for try await key in storage.keys() { listed.append(key) }
        let expected = options.mayStoreDefault ? model.keys.union(listed) : model.keys
        guard listed.count == expected.count, Set(listed) == expected else {
            throw LawProblem("gave \(samples.show(keys: listed)), but \(samples.show(keys: expected)) was expected")
        }
        if storage.capabilities.contains(.orderedListing), let storage = storage as? Storage<String, Value> {
            try await Self.listInOrder(listed.compactMap { $0 as? String }.sorted(), in: storage)
        }
    }

    private static func listInOrder(_ keys: [String], in storage: Storage<String, Value>) async throws {
        func expect(_ range: KeyRange, toList expected: some Sequence<String>) async throws {
            let listed: [String] = try await storage.keys(
                from: range.lowerBound, below: range.upperBound, order: range.order, limit: range.limit
            ).reduce(into: []) { $0.append($1) }
            guard !listed.elementsEqual(expected) else { return }
            throw LawProblem("gave \(listed) for \(range), but \(Array(expected)) was expected")
        }
        try await expect(KeyRange(from: keys.dropFirst().first ?? ""), toList: keys.count > 1 ? keys[1...] : keys[...])
        try await expect(KeyRange(from: "", below: keys.last), toList: keys.dropLast())
        try await expect(KeyRange(from: "", order: .reverse, limit: 2), toList: keys.reversed().prefix(2))
    }

    mutating func load(_ value: Value, _ key: Key, callers: Int) async throws {
        let counter = Locked(0)
        let results = try await atOnce(callers) { [storage] in
            try await storage.retrieve(forKey: key) {
                counter.withLock { $0 += 1 }
                return value
            }
        }
        let loads = counter.withLock { $0 }
        let isMiss = !model.contains(key) && (loads > 0 || !options.mayStoreDefault)
        if isMiss { model.set(value, forKey: key) }
        for result in results { try samples.expect(result, toBe: model.retrieve(key)) }
        guard loads != (isMiss ? 1 : 0) else { return }
        throw LawProblem("ran the loader \(loads) times on a \(isMiss ? "miss" : "hit")")
    }

    func checkPushed(_ expected: Value?, _ key: Key) async throws {
        guard let back = options.pushedTo else { return }
        try samples.expect(try await back.retrieveIfPresent(forKey: key), toBe: expected)
    }

    // MARK: Observing

    mutating func observeValues(_ key: Key) {
        values = storage.values(forKey: key).makeAsyncIterator()
        lastObserved = .none
    }

    /// A storage that keeps no versions may give a value again, but never any other than the last and the current.
    mutating func awaitValue(_ key: Key) async throws {
        let expected = model.visibleValue(forKey: key)
        if let last = lastObserved, samples.matches(last, expected) { return }
        while let observed = try await values?.next() {
            if let last = lastObserved, samples.matches(last, observed) { continue }
            lastObserved = .some(observed)
            return try samples.expect(observed, toBe: expected)
        }
        throw LawProblem("found that the sequence had ended")
    }

    /// A storage that watches other processes may say `.invalidated` at any time.
    mutating func awaitChange(_ kind: StorageChangeKind, _ key: Key?) async throws {
        if kind == .cleared, !storage.capabilities.contains(.clearing) { return }
        while let change = await changes?.next() {
            if change.kind == .invalidated { continue }
            if change.key == key, change.kind == kind { return }
            if options.mayStoreDefault, kind != .set { return }
            throw LawProblem("gave \"\(change.kind)\" of \(change.key.map(samples.show(key:)) ?? "any key") instead")
        }
        throw LawProblem("found that the sequence had ended")
    }
}
