extension StorageProtocol {
    /// Reads from this storage alone, and sends every write to `back` as well.
    ///
    ///     let settings = disk.pushing(to: server)
    ///
    /// `back` is written first. If that fails, the call throws and this storage keeps the value that it had.
    public func pushing(to back: some WriteOnlyStorageProtocol<Key, Value>) -> Storage<Key, Value> {
        Storage(PushingLayer(front: erased, back: back.erasedWrites))
    }
}

extension WriteOnlyStorageProtocol {
    /// Sends every write to `back`, and then to this storage.
    public func pushing(to back: some WriteOnlyStorageProtocol<Key, Value>) -> WriteOnlyStorage<Key, Value> {
        WriteOnlyStorage(PushingLayer(front: erasedWrites, back: back.erasedWrites))
    }
}

final class PushingLayer: ForwardingLayer {
    let info: LayerInfo
    /// The front, which takes every read.
    let base: AnyLayer

    private let back: AnyLayer
    let gates = KeyGates<AnyKey>()
    let updates = UpdateGroups()

    init(front: AnyLayer, back: AnyLayer) {
        let neededOfBoth: StorageCapabilities = [.clearing, .tags]
        info = LayerInfo(
            "pushing", over: [front.info, back.info],
            capabilities: front.info.capabilities.subtracting([.atomicBatches, .conditionalBatches])
                .subtracting(neededOfBoth.subtracting(back.info.capabilities)))
        base = front
        self.back = back
    }

    var shortcuts: Shortcuts { base.shortcuts.hitOnly }

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings {
        await base.read(keys, request)
    }

    func progressSources(for key: AnyKey) -> [ProgressSource] {
        base.progressSources(for: key) + back.progressSources(for: key)
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        guard !request.staysInCaches else { return try await base.apply(mutations, request) }
        return try await gates.run(mutations.map(\.key)) {
            try await push(mutations, request)
            // Once the back has a write, cancelling the caller must not keep it from the front.
            return try await Worker.uninterrupted { [base] in try await base.apply(mutations, request) }
        }
    }

    /// The back is written before the front, so the front's write is checked against what the update started from.
    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await updates.run(key, request, editor, at: gates) { [self] editor in
            var hasPushed = false
            while true {
                // It notices direct writes to the front, but not this update's own effects or any fill.
                let detector = ChangeDetector(for: .seed, on: key, in: base)
                defer { detector.end() }
                let request = request.signed(by: self, detector: detector)
                let seen = try await base.readForUpdate(key, request)
                let steps = try await push(editor(seen), of: key, request)
                guard !steps.isEmpty else {
                    // The back has a result that was never stored, and no other will replace it.
                    if hasPushed { _ = try await push(Steps(seen?.isMadeUp == false ? seen : nil), of: key, request) }
                    return steps
                }
                hasPushed = true
                let stored = try await Worker.uninterrupted { [self] in
                    try await base.edit(key, request) { [self] in
                        !detector.isSuperseded && isSame($0, seen) ? steps : Steps()
                    }
                }
                if !stored.isEmpty { return stored }
                try Task.checkCancellation()
            }
        }
    }

    /// Whether no other process has written the key between the two looks.
    private func isSame(_ first: AnyEntry?, _ second: AnyEntry?) -> Bool {
        guard base.info.capabilities.contains(.sharedUpdates) else { return true }
        return WriteCondition.unchanged(from: first?.metadata).isMet(by: second?.metadata)
            && first?.metadata.origin["etag"] == second?.metadata.origin["etag"]
    }

    func removeAll(in selection: Selection<AnyKey>, _ request: Request) async throws {
        guard !request.staysInCaches else { return try await base.removeAll(in: selection, request) }
        try info.require(selection.clearingCapability)
        try await gates.runAlone {
            try await back.removeAll(in: selection, request)
            try await Worker.uninterrupted { [base] in try await base.removeAll(in: selection, request) }
        }
    }

    private func push(_ mutations: [AnyMutation], _ request: Request) async throws {
        var request = request
        request.purpose = .direct
        request.detector = nil
        _ = try await back.apply(mutations, request)
    }

    /// Pushes each step, and returns those that went through. Only the failure of the first is thrown.
    private func push(_ steps: AnySteps, of key: AnyKey, _ request: Request) async throws -> AnySteps {
        for (position, step) in steps.enumerated() {
            do {
                try await push([Mutation(key: key, entry: step)], request)
            } catch  where position > 0 {
                return Batch(of: steps.prefix(position))
            }
        }
        return steps
    }
}
