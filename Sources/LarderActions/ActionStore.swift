import Larder

/// State that lives in a storage, and changes only through typed actions.
///
///     let todos = try await ActionStore<[String], TodoAction>(storage.singleKey("todos"), initial: []) { state, action in
///         switch action {
///         case .add(let title): state.append(title)
///         }
///     }
///     try await todos.dispatch(.add("milk"))
///     print(todos.state)
///
/// Actions run one at a time, each as an atomic update of the storage. The store is a read-only storage of its state.
public final class ActionStore<State: Sendable, Action: Sendable>: ReadOnlyStorageProtocol {
    /// A store has one value, and so keyless forms of every read.
    public typealias Key = SingleKey
    /// The state.
    public typealias Value = State
    /// Applies an action to the state, or throws to refuse it. It may run more than once, so it has no other effect.
    public typealias Reducer = @Sendable (inout State, Action) throws -> Void

    package let focus: Focus<State>
    let subscribers = Subscribers<ActionEvent<State, Action>>()
    /// Called at each commit, before the next action can start.
    let effects = Registry<@Sendable (ActionEvent<State, Action>) -> Void>()

    private let reducer: Reducer
    private let storage: ReadOnlyStorage<SingleKey, State>
    private let sent: SerialLine

    private init(focus: Focus<State>, sent: SerialLine, reducer: @escaping Reducer) {
        self.focus = focus
        self.sent = sent
        self.reducer = reducer
        storage = focus.singleKeyStorage(named: "actions").asReadOnlyStorage()
    }

    /// Loads the state, and makes a store of it. It throws if there is a state that cannot be read.
    ///
    /// - Parameters:
    ///   - storage: Where the state is kept.
    ///   - initial: The state while nothing is stored. It is not saved until an action is.
    ///   - reducer: Applies an action to the state.
    public convenience init(
        _ storage: some StorageProtocol<SingleKey, State>, initial: State, reducer: @escaping Reducer
    ) async throws {
        let root = try await LiveValue<State>.focus(loading: storage.layer)
        self.init(focus: root.unwrapped(default: initial), sent: SerialLine(), reducer: reducer)
    }

    // MARK: Reading

    /// The current state, from any thread. It includes every action whose dispatch has returned.
    public var state: State { focus.current().value }

    /// A value that is derived from the state: the current one, then each different one.
    ///
    ///     for await count in todos.values(of: \.count) { badge.show(count) }
    ///
    /// A consumer that falls far behind skips ahead, and always ends on the latest value.
    public func values<Derived: Equatable & Sendable>(
        of derive: @escaping @Sendable (State) -> Derived
    ) -> StorageSequence<Derived, Never> {
        focus.map(derive).values
    }

    /// Reads the storage again, past any copies in front of it. If that throws, the state stays as it is.
    public func reload() async throws { try await focus.root.reload() }

    /// Returns ``state``.
    public nonisolated(nonsending) func retrieve(forKey key: SingleKey) async throws -> State { state }

    /// This store with its type erased, offering only reads.
    public func asReadOnlyStorage() -> ReadOnlyStorage<SingleKey, State> { storage }

    // MARK: Changing

    /// Applies `action`, saves the result, and returns that state once every subscriber has heard of it.
    ///
    /// If the reducer or the save throws, nothing changes and no subscriber is called. A task that is cancelled before
    /// the reducer runs throws `CancellationError`. One that is cancelled after the save only stops waiting.
    @discardableResult
    public func dispatch(_ action: Action) async throws -> State {
        // The last run of the reducer is the one that was saved.
        let oldState = Locked(state)
        let deliveries = Locked<[Promise<Void>]>([])
        let options = WriteOptions(didCommit: { [self] in
            let event = ActionEvent(store: self, action: action, oldState: oldState.withLock { $0 }, state: state)
            for effect in effects.elements { effect(event) }
            let queued = subscribers.enqueue(event) + ActionStores.subscribers.enqueue(AnyActionEvent(event))
            deliveries.withLock { $0 = queued }
        })
        let result = try await focus.edit(options) { [reducer] current in
            try Task.checkCancellation()
            _ = oldState.withLock { exchange(&$0, with: current.value) }
            var state = current.value
            try reducer(&state, action)
            return .set(state)
        }
        // Waiting is what bounds the queue of a slow subscriber without dropping events.
        for delivery in deliveries.withLock({ $0 }) { try? await delivery.value() }
        return result.value
    }

    /// Dispatches `action` without waiting, as a button or a subscriber must. Sent actions run in the order sent.
    ///
    /// A failure goes to the storage's `onBackgroundFailure`.
    public func send(_ action: Action) {
        sent.run { [self] in
            do { try await dispatch(action) } catch { focus.root.info.reportAtFront(error) }
        }
    }

    /// Waits until the actions sent so far have been dispatched.
    public func flush() async { await sent.drain() }

    /// The state that `actions` lead to, from `start` or else from the initial state. The store does not change.
    public func state(replaying actions: some Sequence<Action>, from start: State? = nil) throws -> State {
        try actions.reduce(into: start ?? focus.defaultValue(), reducer)
    }

    /// A store of one part of the state, with actions, a reducer and subscribers of its own.
    ///
    ///     let cart = app.module(\.cart) { (cart: inout Cart, action: CartAction) in … }
    ///
    /// The part is saved with the whole, and the actions of a store and all its modules run in one order.
    public func module<Part: Sendable, PartAction: Sendable>(
        _ keyPath: WritableKeyPath<State, Part> & Sendable,
        reducer: @escaping @Sendable (inout Part, PartAction) throws -> Void
    ) -> ActionStore<Part, PartAction> {
        ActionStore<Part, PartAction>(focus: focus.part(FocusStep(keyPath)), sent: sent, reducer: reducer)
    }
}
