import Foundation
import Larder

/// Thrown when another process has committed since a draft began. The draft is then made again.
struct Overtaken: Error {}

/// A store's request that the others hold their writes back, so that a long transaction can get through.
struct Turn: Sendable {
    static let longest: TimeInterval = 60

    let owner: UInt64
    /// How long to wait for its commit. Each waiter counts from when it sees the turn, so no clocks need agree.
    let seconds: TimeInterval
}

// Every commit rewrites the ledger, and lands only if the ledger is as its draft found it. That alone makes the
// transactions of all processes serial. No lock is held, so a process that is suspended or killed blocks nobody.
extension Archive {
    static let ledgerKey = "ledger"

    func readLedger() async throws -> Ledger {
        guard let entry = try await ledgerEntry() else { return Ledger() }
        var ledger = try Ledger.read(entry.value, storedAs: Self.ledgerKey)
        ledger.stored = entry.metadata
        return ledger
    }

    /// Whether nobody has committed since the ledger was read.
    func isCurrent(_ ledger: Ledger) async throws -> Bool {
        guard isShared else { return true }
        return WriteCondition.unchanged(from: ledger.stored).isMet(by: try await ledgerEntry()?.metadata)
    }

    /// Writes the ledger with a batch, and notes in it what it now is in the storage.
    ///
    /// - Parameters:
    ///   - ledger: The new ledger, which still says what the last one was.
    ///   - before: What must land first where batches are not atomic.
    ///   - after: The rest.
    func write(_ ledger: inout Ledger, before: [AnyMutation] = [], after: consuming [AnyMutation] = [])
        async throws
    {
        ledger.writer = id
        let bytes = ledger.bytes
        let own = [AnyMutation(Self.ledgerKey, bytes)]
        var batch = consume after
        batch.insert(contentsOf: isShared ? own + before : before + own, at: 0)
        var request = Request().signed(by: self)
        if isShared { request.firstCondition = .unchanged(from: ledger.stored) }
        // A write that is cancelled half-way may land, and memory would not have it.
        let stored = try await Worker.uninterrupted { [layer = storage.erased, batch, request] in
            try await layer.apply(batch, request)?.first?.entry?.metadata
        }
        guard isShared else { return }
        if let stored {
            ledger.stored = stored
            return
        }
        // A stack that retries may have been turned down because of its own first try.
        guard let entry = try await ledgerEntry(), entry.value == bytes else { throw Overtaken() }
        ledger.stored = entry.metadata
    }

    /// Asks the others to wait, as soon as no turn of theirs stands.
    func takeTurn(for duration: Duration) async throws {
        while true {
            try Task.checkCancellation()
            var ledger = try await readLedger()
            guard try await waitForTurn(in: ledger) else { continue }
            ledger.turn = Turn(owner: id, seconds: min(duration.timeInterval, Turn.longest))
            do { return try await write(&ledger) } catch is Overtaken {}
        }
    }

    /// Waits while another store has the turn. Returns false if the ledger has changed meanwhile.
    ///
    /// It follows real time, as the other process does, whatever the store's clock says.
    func waitForTurn(in ledger: Ledger) async throws -> Bool {
        guard let turn = ledger.turn, turn.owner != id else { return true }
        let start = ContinuousClock.now
        while start.duration(to: .now) < .seconds(turn.seconds) {
            let pause = min(max(start.duration(to: .now) / 8, .milliseconds(1)), .milliseconds(20))
            try await SystemClock().sleep(until: Date().adding(pause))
            guard try await isCurrent(ledger) else { return false }
        }
        return true
    }

    /// Calls `handler` when somebody else may have committed.
    func watchLedger(_ handler: @escaping @Sendable () -> Void) -> [Registration] {
        guard isShared else { return [] }
        return storage.layer.observe(Self.ledgerKey, .immediate(ignoring: self) { if $0.cause != .fill { handler() } })
    }

    private func ledgerEntry() async throws -> Entry<Data>? {
        try await isShared ? entries([Self.ledgerKey])[0]?.map { $0.as() } : storage.entry(forKey: Self.ledgerKey)
    }
}

extension AnyMutation {
    /// A set, or for nil a removal. The stack takes it as it is, where a typed one would be boxed and unboxed again.
    init(_ key: String, _ bytes: Data?) { self.init(key: AnyKey(key), entry: bytes.map { Entry(AnyValue($0)) }) }
}
