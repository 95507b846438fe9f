import Foundation

/// A place in the graph of who waits for whom, which is kept free of circles.
///
/// Unchecked: its state is only touched under the graph's lock. A subclass says why its own is safe.
class WaitNode: @unchecked Sendable {
    enum Circle {
        case none
        /// It leads through a node that does several jobs, so the jobs themselves may not wait for each other.
        case apparent
        case real
    }

    /// The shared work that the current task does.
    @TaskLocal static var current: WaitNode?

    /// Not a ``Locked``: with no state in it, Thread Sanitizer takes each use of one for a race.
    private static let graph = NSLock()

    private var awaited: [ObjectIdentifier: (node: WaitNode, count: Int, order: Int)] = Dictionary()
    /// Numbers the waits, so that promotions do not go by the order of addresses.
    private var waitsBegun = 0
    /// The greatest urgency among those who have joined this work, or any that waits for it.
    private var promotion = Urgency.prefetch
    private var promotionHandlers = IDTable<@Sendable (Urgency) -> Void>()

    /// How many pieces of shared work this one is nested in, itself included.
    let depth: Int

    init(within enclosing: WaitNode? = nil) { depth = (enclosing?.depth ?? 0) + 1 }

    /// Whether the node stands for several jobs. It must not change once others can wait for the node.
    var isShared: Bool { false }

    /// What takes the work's reports of progress, if anything does.
    var progressReporter: LoadProgressReporter? { nil }

    /// Records that this node waits for `other`, unless that would close a circle.
    final func beginWaiting(for other: WaitNode) -> Circle {
        Self.graph.withLock {
            guard other.leads(to: self, through: { _ in true }) else {
                waitsBegun += 1
                awaited[ObjectIdentifier(other), default: (other, 0, waitsBegun)].count += 1
                other.raise(to: promotion)
                return .none
            }
            return other.leads(to: self) { !$0.isShared } ? .real : .apparent
        }
    }

    final func endWaiting(for other: WaitNode) {
        Self.graph.withLock {
            let id = ObjectIdentifier(other)
            awaited[id]?.count -= 1
            if awaited[id]?.count == 0 { awaited[id] = nil }
        }
    }

    /// Makes this work at least so urgent, and with it all that it waits for, now or later.
    final func promote(to urgency: Urgency) { Self.graph.withLock { raise(to: urgency) } }

    /// Tells `handler` of the promotion so far, and of each later one. It runs under the graph's lock.
    final func onPromotion(_ handler: @escaping @Sendable (Urgency) -> Void) -> Registration {
        let id = Self.graph.withLock {
            handler(promotion)
            return promotionHandlers.add(handler)
        }
        return Registration { _ = Self.graph.withLock { self.promotionHandlers.remove(id) } }
    }

    private func raise(to urgency: Urgency) {
        guard promotion < urgency else { return }
        var unvisited = [self]
        while let node = unvisited.popLast() {
            guard node.promotion < urgency else { continue }
            node.promotion = urgency
            for handler in Outside.ordered(valuesOf: node.promotionHandlers.elements) { handler(urgency) }
            unvisited += node.awaited.values.sorted { $0.order < $1.order }.map(\.node)
        }
    }

    private func leads(to target: WaitNode, through isPassable: (WaitNode) -> Bool) -> Bool {
        guard self === target || !awaited.isEmpty else { return false }
        var unvisited = [self]
        var visited: Set<ObjectIdentifier> = []
        while let node = unvisited.popLast() {
            guard isPassable(node), visited.insert(ObjectIdentifier(node)).inserted else { continue }
            if node === target { return true }
            unvisited += node.awaited.values.map(\.node)
        }
        return false
    }
}
