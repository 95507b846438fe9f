import Larder
import LarderActions
import LarderEntities
import Observation

/// Keeps an entity store in step with a server, and takes edits while that cannot be reached.
///
///     let sync = try await SyncStore(entities, syncing: [Issue.self], reducer: reduce, push: push, pull: pull)
///     try await sync.dispatch(.rename(id, to: "The lid sticks"))  // shows now, and is sent when it can be
///
/// The entities are always the server's last known state, with the unsent actions replayed over it. Read them from
/// the entity store as usual. Actions are sent in order and at least once, for as long as this object is kept.
///
/// - Important: Change the synchronized types only through actions. A direct write is never sent, and a pull or a
///   replay may undo it.
public final class SyncStore<Action: Codable & Sendable>: Sendable {
    /// Notes what an action does to the entities, or throws to refuse it.
    ///
    /// - Important: It runs again at each replay. So give it no other effect, and take new ids and the time from the
    ///   action.
    public typealias Reducer = ActionStore<EntityTransaction, Action>.Reducer
    /// Sends one action, and returns the server's last word on it. If it throws, the action is sent again later.
    ///
    /// - Important: Return ``PushReply/rejected(_:)`` for each lasting refusal, such as a 404. Thrown, it holds up all
    ///   later actions for ever.
    public typealias Push = @Sendable (PushRequest<Action>) async throws -> PushReply
    /// Fetches one page of changes. The pages up to the last must have the effect of every action that was accepted.
    public typealias Pull = @Sendable (PullRequest) async throws -> PullPage

    struct State {
        var log = ActionLog(LogChange(head: LogHead(device: "")))
        /// Rises each time that the log is read from the storage. What was asked of the server before is then void.
        var session = 0
        /// Where the entity store stood after the last step.
        var commitNumber: UInt64?
        /// The action that may have reached the server, though no answer is known.
        var lastSent: Int?
        /// The calls of `send` that have yet to run.
        var sendCount = 0
        var activity = Activity()
    }

    /// The store that shows the entities.
    public let entities: EntityStore

    let types: TentativeTypes
    let options: SyncOptions
    let reducer: Reducer
    let push: Push
    let pull: Pull

    let state = Locked(State())
    /// Held from the start of a step until the log in memory has it.
    let steps = Gate()
    /// Held for a round of pushing and pulling.
    let rounds = Gate()
    let sent = SerialLine()
    let triggers = Locked(IDTable<Task<Void, Never>>())
    let watchers = Registry<Signal>()
    let registrar = ObservationRegistrar()
    package let courier: Courier<SingleKey>

    /// Opens what an earlier run left, without waiting for the server.
    ///
    /// - Parameters:
    ///   - entities: A store that persists, to a storage with `.atomicBatches` and `.listing`, such as SQLite.
    ///   - types: The entities that belong to the server. Actions may write only these, what they hold, and aliases.
    ///   - options: When to synchronize.
    ///   - reducer: Applies an action to the entities.
    ///   - push: Sends an action to the server.
    ///   - pull: Fetches the server's changes.
    public init(
        _ entities: EntityStore, syncing types: [any PersistentEntity.Type], options: SyncOptions = SyncOptions(),
        reducer: @escaping Reducer, push: @escaping Push, pull: @escaping Pull
    ) async throws {
        guard let storage = entities.storageInfo else { throw StorageError.notPersisted }
        try storage.require(.atomicBatches)
        try storage.require(.listing)
        guard options.interval.map({ $0 > .zero }) ?? true else { throw StorageError.badInterval }
        self.entities = entities
        self.types = try TentativeTypes(types, in: entities)
        self.options = options
        self.reducer = reducer
        self.push = push
        self.pull = pull
        courier = Courier(backoff: options.backoff)

        try await step { _ in }
        if let interval = options.interval { synchronize(every: interval) }
        if options.isAutomatic { requestRound() }
    }

    deinit {
        for trigger in triggers.withLock({ $0.removeAll() }) { trigger.cancel() }
    }

    // MARK: Editing

    /// Applies `action` to the entities and queues it, in one step that is as durable as the storage.
    ///
    /// It does not wait for the server. If the reducer throws, nothing changes.
    ///
    /// - Returns: The action's id.
    @discardableResult
    public func dispatch(_ action: Action) async throws -> String {
        await finishSends()
        let id = Outside.uniqueText()
        try await queue(action, as: id)
        return id
    }

    /// Dispatches `action` without waiting, as a button must. It runs before any action that is given later.
    ///
    /// If it fails, the action joins ``undoneActions``, and the error goes to the storage's `onBackgroundFailure`.
    ///
    /// - Important: If it cannot be kept there either, as on a full device, it is lost, which a second error says. Use
    ///   ``dispatch(_:)`` for what the user has typed.
    public func send(_ action: Action) {
        state.withLock { $0.sendCount += 1 }
        sent.run { [self] in
            let id = Outside.uniqueText()
            do {
                try await queue(action, as: id)
            } catch {
                let keeping = await Result.of { try await keepAsUndone(action, as: id, because: error) }
                report(error)
                if case .failure(let cause) = keeping { report(StorageError.actionIsLost(id, because: cause)) }
            }
            state.withLock { $0.sendCount -= 1 }
        }
    }

    /// The id that an entity has now: the real one in place of a temporary one, once the entities show that.
    ///
    /// Actions and handles follow by themselves. This is for an id that the app kept over a restart. The latest 1,000
    /// are remembered.
    public func currentID(for id: SyncID) -> SyncID { state.withLock { $0.log.translatorAsShown }.translate(id) }

    // MARK: Giving up

    /// Stops trying to send an action, and undoes it as a rejection would. It throws `.notFound` unless it is waiting.
    ///
    /// If an earlier try did reach the server, a pull brings its effect back.
    public func takeBack(actionID: String, reason: String) async throws {
        try await step { step in
            guard let number = step.log.numbersByID[actionID], step.log.entries[number]?.phase == .waiting else {
                throw StorageError.notWaiting(actionID)
            }
            step.undo(number, reason: reason)
        }
        try await step { try await replay(in: &$0) }
        if options.isAutomatic { requestRound(despiteBackOff: true) }
    }

    /// Forgets one of ``undoneActions``, once the user has seen it or the app has saved its text.
    public func dismiss(_ undone: UndoneAction<Action>) async throws {
        try await step { step in
            if let number = step.log.numbersByID[undone.id] { step.change.entries[number] = .some(nil) }
        }
    }

    /// Removes every entity, alias and action and the checkpoint, in one step, as logging out must.
    ///
    /// A call to the server that is under way is cancelled, and its reply is ignored. The store then rests until the
    /// next ``dispatch(_:)`` or ``synchronize()``, so that no trigger brings the account's data back. A store that is
    /// opened later does not rest, so open one only for an account that is logged in.
    ///
    /// - Important: Unsent actions are lost. Look at ``SyncStatus/waitingCount`` first.
    public func wipe() async throws {
        await finishSends()
        suspend()
        try await entities.removeAll()
        try await step { _ in }
    }
}
