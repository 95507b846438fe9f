/// A place in the graph of who waits for whom, which is kept free of circles.
final class WaitNode: Sendable {
    /// How often each node waits for each other. A waiter keeps both ends of its edge alive.
    private static let graph = Locked<[ObjectIdentifier: [ObjectIdentifier: Int]]>([:])

    private var id: ObjectIdentifier { ObjectIdentifier(self) }

    /// Records that this node waits for `other`. Returns false, recording nothing, if that would close a circle.
    func beginWaiting(for other: WaitNode) -> Bool {
        Self.graph.withLock { graph in
            var unvisited = [other.id]
            var visited: Set<ObjectIdentifier> = []
            while let node = unvisited.popLast() {
                if node == id { return false }
                if visited.insert(node).inserted, let edges = graph[node] { unvisited += edges.keys }
            }
            graph[id, default: [:]][other.id, default: 0] += 1
            return true
        }
    }

    func endWaiting(for other: WaitNode) {
        Self.graph.withLock { graph in
            graph[id]?[other.id]? -= 1
            if graph[id]?[other.id] == 0 { graph[id]?[other.id] = nil }
            if graph[id]?.isEmpty == true { graph[id] = nil }
        }
    }
}
