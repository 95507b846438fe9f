/// One load's place in the graph of which loads wait for which, kept so that a circle throws instead of hanging.
final class LoadDependencies: Sendable {
    /// The load that the current task works for.
    @TaskLocal static var current: LoadDependencies?

    /// What each load that is waiting waits for. A waiter keeps both ends of its edge alive.
    private static let graph = Locked<[ObjectIdentifier: [ObjectIdentifier]]>([:])

    private var id: ObjectIdentifier { ObjectIdentifier(self) }

    /// Records that this load waits for `other`. Returns false, recording nothing, if `other` waits for this one.
    func beginWaiting(for other: LoadDependencies) -> Bool {
        Self.graph.withLock { graph in
            var unvisited = [other.id]
            var visited: Set<ObjectIdentifier> = []
            while let load = unvisited.popLast() {
                if load == id { return false }
                if visited.insert(load).inserted { unvisited += graph[load] ?? [] }
            }
            graph[id, default: []].append(other.id)
            return true
        }
    }

    func endWaiting(for other: LoadDependencies) {
        Self.graph.withLock { graph in
            guard let index = graph[id]?.firstIndex(of: other.id) else { return }
            graph[id]?.remove(at: index)
            if graph[id]?.isEmpty == true { graph[id] = nil }
        }
    }
}
