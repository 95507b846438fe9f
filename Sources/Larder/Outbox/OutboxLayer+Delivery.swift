extension OutboxLayer {
    /// Delivers the key's writes up to the one with the number `last`. A throw leaves the rest in the queue.
    func deliver(_ key: Key, through last: Int) async throws {
        try await delivering.run([key]) {
            while let number = queue.line(for: key)?.numbers.first, number <= last {
                try await deliver(number, of: key)
            }
        }
    }

    /// Stores a changed form of the key's first write, unless that has been wiped.
    func rewrite(_ number: Int, _ write: Write, _ change: (inout Write) -> Void) async throws {
        var write = write
        change(&write)
        try await editing.run([write.key]) {
            if queue.isFirst(number, of: write.key) { try await queue.replace(number, with: write) }
        }
    }

    private func deliver(_ number: Int, of key: Key) async throws {
        let write: Write
        switch try await queue.read(number, of: key) {
        case .whole(let whole): write = whole
        case .unreadable(let error):
            return try await giveUp(number, of: key, copy: .doubtful) { queue.setFirstAside(of: key, because: error) }
        case .missing:
            return try await giveUp(number, of: key, copy: .doubtful) { queue.forgetMissingFirst(of: key) }
        }
        switch try await connections.run({ try await send(write, number) }) {
        case nil: return
        case .stored(let stored): try await complete(number, of: key, stored: stored, isOwn: true)
        case .alreadyLanded(let current): try await complete(number, of: key, stored: current, isOwn: false)
        case .conflict(let current):
            let conflict = StorageError(
                .conflict, layer: remote.info.tierName, key: key,
                message: "the value for \(StorageError.quote(key)) changed before its update could be delivered.")
            try await resolve(conflict, number, write, copy: .outdated(by: current))
        case .refused(let error):
            // A try may have landed, and the cache may hold what a loader gave while a removal waited.
            let isDoubtful = write.wasSent || error.isOutcomeUnknown || write.content == nil
            try await resolve(error, number, write, copy: isDoubtful ? .doubtful : .good)
        }
    }

    /// What is known of the cache's copy when a write is not delivered.
    private enum Copy {
        case good
        case doubtful
        case outdated(by: Entry<Value>?)
    }

    private func resolve(_ error: StorageError, _ number: Int, _ write: Write, copy: Copy) async throws {
        let key = write.key
        guard queue.isFirst(number, of: key) else { return }
        let remoteValue: Value? = if case .outdated(let current) = copy { current?.value } else { nil }
        let failure = OutboxFailure(key: key, value: write.content?.value, remoteValue: remoteValue, error: error)
        switch (await onFailure(failure), copy) {
        case (.discard, _): try await giveUp(number, of: key, copy: copy) { try await queue.removeFirst(of: key) }
        case (.overwrite, .outdated): try await rewrite(number, write) { ($0.basis, $0.overwrites) = (nil, true) }
        default: throw error
        }
    }

    /// The write leaves the queue last, so that a crash at any step only has it delivered again.
    private func complete(_ number: Int, of key: Key, stored: Entry<Value>?, isOwn: Bool) async throws {
        try await editing.run([key]) {
            guard let line = queue.line(for: key), line.numbers.first == number else { return }
            if !line.showsLoadedCopy { try await keep(stored, forKey: key) }
            // The next update started from this write, whose version on the remote is known only now.
            if let following = line.numbers.dropFirst().first,
                case .whole(let next) = try await queue.read(following, of: key), next.basis != nil
            {
                try await queue.replace(following, with: next.rebased(on: stored, isOwn: isOwn))
            }
            try await queue.removeUnreadable(of: key, before: number)
            try await queue.removeFirst(of: key)
            guard line.numbers.count == 1 else { return }
            let wasShown = try? Write.comparing(key) {
                try Snapshot(stored?.value).tree == Snapshot(line.latest?.value).tree
            }
            if wasShown == true { return }
            detectors.supersede(AnyKey(key))
            events.publishUncertainty(about: [key], Request())
        }
    }

    /// Goes on without the key's first write, which `dequeue` takes out of its line.
    private func giveUp(_ number: Int, of key: Key, copy: Copy, dequeue: () async throws -> Void) async throws {
        try await editing.run([key]) {
            guard queue.isFirst(number, of: key) else { return }
            queue.setShowsLoadedCopy(false, forKey: key)
            switch copy {
            case .good: break
            case .doubtful: try await cache.evict([key], authors: Request().signed(by: self).authors)
            case .outdated(let current): try await keep(current, forKey: key)
            }
            try await dequeue()
            detectors.supersede(AnyKey(key))
            events.publish(Event(key: key, cause: .change(.invalidated)))
        }
    }

    /// The remote has the write, so a cache that cannot take it only loses its copy.
    private func keep(_ entry: Entry<Value>?, forKey key: Key) async throws {
        var copy = entry
        copy?.isFromOrigin = false
        let request = Request(.copy).signed(by: self)
        do {
            _ = try await cache.apply([Mutation(key: key, entry: copy)], request)
        } catch {
            info.report(error)
            try await cache.evict([key], authors: request.authors)
        }
    }
}
