extension StorageProtocol {
    /// Reads from this storage alone, and sends every write to `back` as well.
    ///
    ///     let settings = disk.pushing(to: server)
    ///
    /// `back` is written first. If that fails, the call throws and this storage keeps the value that it had.
    public func pushing(to back: some WriteOnlyStorageProtocol<Key, Value>) -> Storage<Key, Value> {
        Storage(PushingLayer(front: layer, back: back.writingLayer))
    }
}

extension WriteOnlyStorageProtocol {
    /// Sends every write to `back`, and then to this storage.
    public func pushing(to back: some WriteOnlyStorageProtocol<Key, Value>) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(PushingLayer(front: writingLayer, back: back.writingLayer))
    }
}

private final class PushingLayer<Key: Hashable & Sendable, Value: Sendable>: ForwardingLayer {
    let info: LayerInfo
    /// The front, which takes every read.
    let base: any Layer<Key, Value>

    private let back: any Layer<Key, Value>
    private let gates = KeyGates<Key>()

    init(front: any Layer<Key, Value>, back: any Layer<Key, Value>) {
        let neededOfBoth: StorageCapabilities = [.clearing, .tags]
        info = LayerInfo(
            "pushing", over: [front.info, back.info],
            capabilities: front.info.capabilities.subtracting([.atomicBatches, .sharedUpdates])
                .subtracting(neededOfBoth.subtracting(back.info.capabilities)))
        base = front
        self.back = back
    }

    var shortcuts: Shortcuts<Key, Value> { Shortcuts(hit: base.shortcuts.hit) }

    func apply(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws -> [Mutation<Key, Value>]? {
        guard !request.staysInCaches else { return try await base.apply(mutations, request) }
        return try await gates.run(mutations.map(\.key)) {
            try await push(mutations, request)
            return try await completing { [base] in try await base.apply(mutations, request) }
        }
    }

    /// The back is written before the front, so the front's write is checked against what the update started from.
    func update(_ key: Key, _ request: Request, _ transform: @escaping Transform<Value>) async throws -> Entry<Value>? {
        try await gates.run([key]) {
            var hasPushed = false
            while true {
                // It notices direct writes to the front, but not this update's own effects or any fill.
                let reservation = Reservation(for: .seed)
                base.reserve([key], reservation)
                defer { reservation.end() }
                let request = request.signed(by: self, reservation: reservation)
                let seen = try await base.readForUpdate(key, request)
                let next: Entry<Value>?
                do {
                    next = try transform(seen)
                } catch  where hasPushed {
                    // The back has a result that was never stored, and no other will replace it.
                    try await push([Mutation(key: key, entry: seen?.isMadeUp == false ? seen : nil)], request)
                    throw error
                }
                try await push([Mutation(key: key, entry: next)], request)
                hasPushed = true
                do {
                    return try await completing { [self] in
                        try await base.update(key, request) { [self] current in
                            guard !reservation.isSuperseded, isSame(current, seen) else { throw FrontChanged() }
                            return next
                        }
                    }
                } catch is FrontChanged {
                    try Task.checkCancellation()
                }
            }
        }
    }

    /// Whether no other process has written the key between the two looks.
    private func isSame(_ first: Entry<Value>?, _ second: Entry<Value>?) -> Bool {
        guard base.info.capabilities.contains(.sharedUpdates) else { return true }
        return WriteCondition.unchanged(from: first?.metadata).isMet(by: second?.metadata)
            && first?.metadata.origin["etag"] == second?.metadata.origin["etag"]
    }

    func removeAll(in selection: Selection<Key>, _ request: Request) async throws {
        guard !request.staysInCaches else { return try await base.removeAll(in: selection, request) }
        try info.require(selection.clearingCapability)
        try await gates.runAlone {
            try await back.removeAll(in: selection, request)
            try await completing { [base] in try await base.removeAll(in: selection, request) }
        }
    }

    private func push(_ mutations: [Mutation<Key, Value>], _ request: Request) async throws {
        var request = request
        request.purpose = .write
        request.reservation = nil
        _ = try await back.apply(mutations, request)
    }

    /// Once the back has a write, cancelling the caller must not keep it from the front.
    private func completing<Success: Sendable>(
        _ write: @escaping @Sendable () async throws -> Success
    ) async throws -> Success {
        try await Worker.start { await Result.of(write) }.value.get()
    }
}

/// Someone else wrote the front while an update was being pushed.
private struct FrontChanged: Error {}
