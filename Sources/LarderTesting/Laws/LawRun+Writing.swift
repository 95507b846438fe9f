import Larder

extension LawRun {
    mutating func set(_ value: Value, _ key: Key) async throws {
        try await storage.set(value, forKey: key)
        model.set(value, forKey: key)
    }

    mutating func set(_ value: Value, _ key: Key, tags: Set<String>) async throws {
        try await storage.set(value, forKey: key, tags: tags)
        model.set(value, forKey: key, tags: tags)
    }

    mutating func setExpiring(_ value: Value, _ key: Key, isSliding: Bool) async throws {
        // On a real clock the deadline must not come during the run, so it counts in hours.
        let lifetime = Duration.seconds(LawStep.lifetime * (clock == nil ? 3_600 : 1))
        try await storage.set(value, forKey: key, expiresIn: lifetime, sliding: isSliding)
        model.set(value, forKey: key, lifetime: lifetime, isSliding: isSliding)
    }

    mutating func set(batch: [Key: Value]) async throws {
        try await storage.set(contentsOf: batch)
        for (key, value) in batch { model.set(value, forKey: key) }
    }

    mutating func remove(_ key: Key) async throws {
        try await storage.remove(forKey: key)
        model.remove(key)
    }

    mutating func remove(batch keys: [Key]) async throws {
        try await storage.remove(forKeys: keys)
        for key in keys { model.remove(key) }
    }

    mutating func removeAll() async throws {
        try await storage.removeAll()
        model.removeAll()
    }

    mutating func removeAll(tagged tag: String) async throws {
        try await storage.removeAll(tagged: tag)
        model.removeAll(tagged: tag)
    }

    mutating func update(_ key: Key, to value: Value, default initial: Value?) async throws {
        let seen = Locked<Value?>(nil)
        let change: @Sendable (inout Value) -> Void = { current in
            let old = exchange(&current, with: value)
            seen.withLock { $0 = old }
        }
        let result = try await valueIfFound { [storage] in
            guard let initial else { return try await storage.update(forKey: key, change) }
            return try await storage.update(forKey: key, default: initial, change)
        }
        let start = model.visibleValue(forKey: key) ?? initial
        try samples.expect(seen.withLock { $0 }, toBe: start, as: "started from")
        try samples.expect(result, toBe: start == nil ? nil : value)
        if start != nil { model.update(key, to: value) }
    }

    mutating func updateThrowing(_ key: Key) async throws {
        do {
            try await storage.update(forKey: key, default: samples.values[0]) { [samples] value in
                value = samples.values[samples.index(of: value) == 0 ? 1 : 0]
                throw Refusal()
            }
        } catch is Refusal {
            // The update has read through to the back all the same.
            _ = model.contains(key)
            return
        }
        throw LawProblem("did not throw the closure's error")
    }

    /// Any values can count, by going round the samples. A lost update makes one of them come up too often.
    mutating func updateConcurrently(_ key: Key, count: Int) async throws {
        let (samples, period) = (samples, samples.values.count)
        let results = try await atOnce(count) { [eraseAgain] in
            try await eraseAgain().update(forKey: key) { value in
                value = samples.values[((samples.index(of: value) ?? 0) + 1) % period]
            }
        }
        let start = model.visibleValue(forKey: key).flatMap(samples.index(of:)) ?? 0
        let expected = (1...count).map { (start + $0) % period }
        guard results.compactMap(samples.index(of:)).sorted() == expected.sorted() else {
            throw LawProblem("gave results that no order of the updates explains: some started from the same value")
        }
        model.update(key, to: samples.values[(start + count) % period])
    }

    /// The key is claimed but not tracked, so only the backend's own check can stop the fill.
    ///
    /// Within a process the gates would hide a backend that ignores conditions.
    mutating func fill(_ key: Key, with late: Value, afterSetting value: Value) async throws {
        guard storage.capabilities.contains(.sharedUpdates), storage.statistics.count == 1 else { return }
        let detector = ChangeDetector(for: .update)
        defer { detector.end() }
        await storage.layer.claim(key, detector, through: Guards())
        try await set(value, key)
        let request = Request().forFront(.fill, under: detector)
        _ = try await storage.layer.apply([Mutation(key: key, entry: Entry(late))], request)
    }
}

/// What the closure of an update throws on purpose.
private struct Refusal: Error {}
