/// The flight of a ``ReadThrough``. It *claims* its keys in the front, *loads* them, and *keeps* what it has found.
///
/// Unchecked: only its own task uses its variable.
final class Load: SharedLoads.Flight, @unchecked Sendable {
    private let reader: any ReadThrough
    private let info: LayerInfo
    private let source: Source
    /// The run takes it, and changes it in place from step to step.
    @exclusivity(unchecked) private var readersRequest: Request?

    @inline(__always)
    init(for reader: some ReadThrough, _ request: consuming Request, from source: Source, onTheSpot: Bool) {
        (self.reader, info) = (reader, reader.frontInfo)
        (readersRequest, self.source) = (request, source)
        super.init(of: reader.loads, onTheSpot: onTheSpot)
    }

    // The steps between the waits are not inlined. They would make this frame too large for its task's first slab.
    override nonisolated(nonsending) func run() async {
        let misses = misses
        guard var request = readersRequest.take() else { return land(misses) }
        let lacksValues = begin(misses, &request)
        if info.pace == .instant { info.countLoads(misses.count) } else { await claim(request) }

        var loaded = misses
        if isPlain(misses, request) {
            let chosen = aimAtSource(&request)
            note(await source.read(misses.map(\.key), request), for: misses, request)
            (request.skipsCopies, request.frontHoldsDeadlines) = chosen
        } else {
            loaded = await loadWhatIsStillMissing(request, lacksValues: lacksValues)
        }

        if !keepAtOnce(&loaded, &request) { await keep(&loaded, &request) }
        finish(misses)
    }

    // MARK: Claiming

    /// Returns whether the look left values out. A copy may have to be written back, and is then needed whole.
    @inline(never)
    private func begin(_ misses: Batch<Miss>, _ request: inout Request) -> Bool {
        request.sign(by: reader, for: misses)
        // Others share this load, and each wants the outcome of its own key.
        (request.stopsAtFailure, request.mayWait) = (false, !isOnTheSpot)
        if sharesMisses(request) { request.missMemory?.offer(misses, request) }
        return !exchange(&request.needsValue, with: true)
    }

    /// A front with an origin of its own shares that origin's misses, which say nothing about this source.
    private func sharesMisses(_ request: Request) -> Bool { request.missMemory != nil && !info.reachesOrigin }

    private func claim(_ request: Request) async {
        let (claimed, front) = (misses.only { !$0.isBypassing }, reader.front)
        info.countLoads(claimed.count)
        if info.leasesLoads, claimed.count == 1 { return await claimLease(for: claimed[0], request) }
        guard claimed.count > 1, info.tiers.contains(where: { $0.capabilities.contains(.sharedUpdates) }) else {
            for miss in claimed { await front.claim(miss.key, miss, through: Guards()) }
            return
        }
        // The claims are I/O, so they overlap. One that is left out, after a cancellation, must not be filled.
        let outcomes = await claimed.each(stopsAtFailure: false) { await front.claim($0.key, $0, through: Guards()) }
        for (miss, outcome) in zip(claimed, outcomes) where outcome.failure != nil { miss.supersede() }
    }

    /// The claim may wait for another node's load. Only a look can tell whether an entry that it meets ends the wait.
    private func claimLease(for miss: Miss, _ request: Request) async {
        miss.isAnswered = { [reader] in await !reader.glance(at: miss.key, request).isOpen }
        // The closure holds the miss.
        defer { miss.isAnswered = nil }
        await reader.front.claim(miss.key, miss, through: Guards())
    }

    // MARK: Loading

    /// Whether neither the front nor another process may know anything of the keys.
    @inline(never)
    private func isPlain(_ misses: Batch<Miss>, _ request: Request) -> Bool {
        !sharesMisses(request) && !misses.contains { $0.hasCopy || $0.needsSecondLook(forValue: false) }
    }

    /// Returns the misses that had to be loaded.
    private func loadWhatIsStillMissing(_ request: Request, lacksValues: Bool) async -> Batch<Miss> {
        await reader.lookAgain(at: misses.only { $0.needsSecondLook(forValue: lacksValues) }, request)
        request.missMemory?.adopt(misses, in: info)
        var request = request
        _ = aimAtSource(&request)
        let open = misses.only(where: \.isOpen)
        let plain = open.only { $0.copy?.metadata.origin.isEmpty != false }
        if !plain.isEmpty { note(await source.read(plain.map(\.key), request), for: plain, request) }
        // A copy that its origin may confirm is asked about alone, since the request carries what it said before.
        let confirmable = open.only(where: \.isOpen)
        let readings = await confirmable.each(stopsAtFailure: false) { [source, request] in
            try await source.revalidate($0, request)
        }
        note(readings, for: confirmable, request)
        return open
    }

    /// Returns what it has replaced, which the front is to get again.
    private func aimAtSource(_ request: inout Request) -> (skipsCopies: Bool, frontHoldsDeadlines: Bool) {
        let holdsDeadlines = request.frontHoldsDeadlines || info.capabilities.contains(.metadata)
        return (
            exchange(&request.skipsCopies, with: false), exchange(&request.frontHoldsDeadlines, with: holdsDeadlines)
        )
    }

    @inline(never)
    private func note(_ readings: Readings, for asked: Batch<Miss>, _ request: Request) {
        asked.visit(with: readings) { $0.loaded($1, taggedBy: request.tagger, in: info) }
    }

    // MARK: Keeping

    /// Returns false, having done nothing, unless the front is memory.
    @inline(never)
    private func keepAtOnce(_ loaded: inout Batch<Miss>, _ request: inout Request) -> Bool {
        guard let front = reader.instantFront else { return false }
        let keeping = beginKeeping(&loaded, &request)
        var unfilled = keeping.misses
        while !unfilled.isEmpty, let fills = nextFills(of: &unfilled, &request) {
            note(front.apply(fills, request), for: &unfilled, request)
        }
        reader.didKeep(loaded, keeping, request)
        return true
    }

    /// A fill that fails is reported, and does not fail the read.
    private func keep(_ loaded: inout Batch<Miss>, _ request: inout Request) async {
        let keeping = beginKeeping(&loaded, &request)
        var unfilled = keeping.misses
        do {
            while let fills = nextFills(of: &unfilled, &request) {
                note(try await reader.front.apply(fills, request), for: &unfilled, request)
            }
        } catch {
            info.report(error)
            request.onLostFill?()
        }
        reader.didKeep(loaded, keeping, request)
        if sharesMisses(request) { await request.missMemory?.share(loaded) }
    }

    /// Leaves out the loads that failed, and settles whether the others are to be filled and how observers take that.
    private func beginKeeping(_ loaded: inout Batch<Miss>, _ request: inout Request) -> Keeping {
        if loaded.contains(where: { $0.failure != nil }) { loaded = loaded.only { $0.failure == nil } }
        if !loaded.contains(where: { $0.isLasting }) { request.isFleeting = true }
        if let mayFill = request.mayFill, loaded.contains(where: \.needsFill), !mayFill() {
            for miss in loaded { miss.needsFill = false }
        }
        return reader.willKeep(loaded, &request)
    }

    /// Gives up on the keys that have changed, and readies the request to write the others as one batch.
    private func nextFills(of unfilled: inout Batch<Miss>, _ request: inout Request) -> [AnyMutation]? {
        if unfilled.contains(where: { !$0.needsFill || $0.isSuperseded }) {
            let needed = unfilled.only(where: \.needsFill)
            unfilled = needed.only { !$0.isSuperseded }
            if unfilled.count < needed.count { request.onLostFill?() }
        }
        guard !unfilled.isEmpty else { return nil }
        request.purpose = .fill
        request.detector = unfilled.count == 1 ? unfilled[0] : ChangeDetector(joining: Array(unfilled))
        return unfilled.count == 1 ? [unfilled[0].fill] : unfilled.compactMap(\.fill)
    }

    /// The front takes all or none, so if a key has changed at the last moment, the others are left to be tried again.
    private func note(_ stored: [AnyMutation]?, for unfilled: inout Batch<Miss>, _ request: Request) {
        if let stored {
            var position = 0
            unfilled.visit { miss in
                miss.filled(with: stored[position].entry)
                position += 1
            }
        } else {
            request.onLostFill?()
        }
        if stored != nil || !unfilled.contains(where: \.isSuperseded) { unfilled = Batch() }
    }

    @inline(never)
    private func finish(_ misses: Batch<Miss>) {
        misses.visit { $0.finish(in: info) }
        land(misses)
    }
}
