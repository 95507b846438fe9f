/// The memory's face to the engine, with boxed keys and values.
final class BoxedMemory<Stored: Hashable & Sendable, Held: Sendable>: Layer, InstantLayer {
    let memory: MemoryLayer<Stored, Held>
    let info: LayerInfo
    var instant: (any InstantLayer)? { self }
    var shortcuts: Shortcuts { Shortcuts(memory.compiled.shortcuts(memory)) }

    init(_ memory: MemoryLayer<Stored, Held>) {
        self.memory = memory
        info = memory.info
    }

    func peek(_ key: AnyKey) -> AnyEntry? { memory.unexpired(memory.resident(for: key)) }

    func read(_ keys: Batch<AnyKey>, _ request: Request) -> Readings { memory.read(keys) }

    func read(_ keys: Batch<AnyKey>) -> Readings { memory.read(keys) }

    func keys(in selection: Selection<AnyKey>) -> KeyPage<AnyKey> {
        let now = memory.now
        let live = memory.table.read { table, _ in table.keys { now < $0.deadline && $0.has(tag: selection.query.tag) }
        }
        return KeyPage(live.map(AnyKey.init).filter(selection.includes))
    }

    func apply(_ mutations: consuming [AnyMutation], _ request: Request) -> [AnyMutation]? {
        memory.apply(mutations, request)
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await memory.edit(key, request, editor)
    }

    func removeAll(in selection: Selection<AnyKey>, _ request: Request) {
        let event = request.purpose == .eviction ? nil : Event<AnyKey, AnyValue>(cleared: selection, request)
        memory.clear(selection, sparing: request.authors, announcing: event)
    }

    func tend(_ key: AnyKey, _ upkeep: Upkeep) { if upkeep.renews { memory.renew(key.as()) } }

    func track(_ key: AnyKey, _ detector: ChangeDetector) { memory.detectors.add(detector, forKey: key) }

    func claim(_ key: AnyKey, _ detector: ChangeDetector, through guards: Guards) {}

    func dropAtOnce(_ target: Target<AnyKey>, sparing authors: [Author]) -> Bool {
        switch target {
        case .key(let key): _ = memory.apply([Mutation(key: key, entry: nil)], Request(.eviction, authors: authors))
        case .all(let selection): memory.clear(selection, sparing: authors, announcing: nil)
        }
        return true
    }

    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] {
        [memory.events.add(observer, forKey: key)]
    }
}
