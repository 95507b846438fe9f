import Larder
import LarderTesting
import TestSupport

/// A tier that is not memory, whose reads and writes a test can stop or fail on either side of their effect.
final class PuppetTier: StorageWrapper {
    enum Step {
        case beforeRead, afterRead, beforeWrite, afterWrite
    }

    fileprivate struct State {
        var entries: [String: Entry<Int>]
        var interruptions: [Step: [@Sendable () async throws -> Void]] = [:]
        var reads = 0
    }

    let context: BackendContext<String, Int>
    private let state: Locked<State>
    private let storage: Storage<String, Int>

    init(
        _ name: String = "puppet", _ values: [String: Int] = [:],
        capabilities: StorageCapabilities = [.listing, .clearing, .metadata, .tags]
    ) {
        context = BackendContext(name: name, capabilities: capabilities)
        state = Locked(State(entries: values.mapValues { Entry($0) }))
        storage = Storage(backend: PuppetBackend(context: context, state: state))
    }

    func asStorage() -> Storage<String, Int> { storage }

    var contents: [String: Int] { state.withLock { $0.entries.mapValues(\.value) } }
    var reads: Int { state.withLock { $0.reads } }

    /// Changes an entry without Larder knowing, as an eviction or another process would.
    func tamper(_ key: String, _ entry: Entry<Int>?) { state.withLock { $0.entries[key] = entry } }

    /// Stops the next operation that reaches `step`.
    func pauseNext(_ step: Step) -> Pause {
        let pause = Pause()
        state.withLock { $0.interruptions[step, default: []].append(pause.hold) }
        return pause
    }

    func failNext(_ step: Step) {
        state.withLock { $0.interruptions[step, default: []].append { throw TestFailure() } }
    }
}

private struct PuppetBackend: StorageBackend {
    let context: BackendContext<String, Int>
    let state: Locked<PuppetTier.State>

    func read(_ key: String, options: ReadOptions) async throws -> Entry<Int>? {
        try await reach(.beforeRead)
        let entry = state.withLock { state in
            state.reads += 1
            return state.entries[key]
        }
        try await reach(.afterRead)
        if let metadata = entry?.metadata, !options.knownOrigin.isEmpty, metadata.origin == options.knownOrigin {
            throw NotModified(metadata: metadata)
        }
        return entry
    }

    func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) async throws -> Entry<Int>? {
        try await reach(.beforeWrite)
        var entry = mutation.entry
        if !context.info.capabilities.contains(.metadata) { entry?.metadata = EntryMetadata() }
        try state.withLock { [entry] state in
            guard condition.isMet(by: state.entries[mutation.key]?.metadata) else { throw StorageError(.conflict) }
            state.entries[mutation.key] = entry
        }
        try await reach(.afterWrite)
        return nil
    }

    func keys(matching query: KeyQuery) -> KeyPage<String> {
        let live = state.withLock { $0.entries }.filter { !$0.value.metadata.isExpired(at: context.now) }
        return KeyPage(live.filter { query.matches($0.key, tags: $0.value.metadata.tags) }.map(\.key))
    }

    func removeAll(matching query: KeyQuery) async throws {
        try await reach(.beforeWrite)
        state.withLock { $0.entries = $0.entries.filter { !query.matches($0.key, tags: $0.value.metadata.tags) } }
        try await reach(.afterWrite)
    }

    private func reach(_ step: PuppetTier.Step) async throws {
        let interruption = state.withLock { state in
            state.interruptions[step]?.isEmpty == false ? state.interruptions[step]?.removeFirst() : nil
        }
        try await interruption?()
    }
}
