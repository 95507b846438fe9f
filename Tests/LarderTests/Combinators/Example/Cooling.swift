import Foundation

@testable import Larder

extension StorageProtocol {
    /// Throws `.conflict` for a write that comes less than `pause` after the last write of its key.
    public func coolingDown(for pause: Duration) -> Storage<Key, Value> { Storage(CoolingLayer(erased, pause)) }
}

private final class CoolingLayer: ForwardingLayer {
    let info: LayerInfo
    let base: AnyLayer

    private let pause: Duration
    private let gates = KeyGates<AnyKey>()
    private let hotUntil = Locked<[AnyKey: Date]>([:])

    init(_ base: AnyLayer, _ pause: Duration) {
        info = LayerInfo("coolingDown(for: \(pause))", over: [base.info])
        self.base = base
        self.pause = pause
    }

    var shortcuts: Shortcuts { base.shortcuts.hitOnly }  // a write must not go around this layer

    func peek(_ key: AnyKey) -> AnyEntry? { base.peek(key) }
    func read(_ keys: Batch<AnyKey>, _ request: Request) async -> Readings { await base.read(keys, request) }
    func observe(_ key: AnyKey?, _ observer: AnyObserver) -> [Registration] { base.observe(key, observer) }

    func apply(_ mutations: [AnyMutation], _ request: Request) async throws -> [AnyMutation]? {
        guard request.purpose == .direct else { return try await base.apply(mutations, request) }
        return try await cooling(mutations.map(\.key)) {
            try await base.apply(mutations, request)
        } hasWritten: {
            $0 != nil
        }
    }

    func edit(_ key: AnyKey, _ request: Request, _ editor: @escaping AnyEditor) async throws -> AnySteps {
        try await cooling([key]) {
            try await base.edit(key, request) { current in Batch(of: try editor(current).prefix(1)) }
        } hasWritten: {
            !$0.isEmpty
        }
    }

    private func cooling<Stored>(
        _ keys: [AnyKey], _ write: () async throws -> Stored, hasWritten: (Stored) -> Bool
    ) async throws -> Stored {
        try await gates.run(keys) {
            let now = info.now
            if let key = hotUntil.withLock({ table in keys.first { table[$0].map { now < $0 } == true } }) {
                throw StorageError(.conflict, layer: info.tierName, key: key, message: "it was only just written.")
            }
            let stored = try await write()
            guard hasWritten(stored) else { return stored }
            hotUntil.withLock { table in
                table = table.filter { now < $0.value }
                for key in keys { table[key] = now.adding(pause) }
            }
            return stored
        }
    }
}
