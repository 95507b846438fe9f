/// The policy's two first-in, first-out queues, linked through the slots so that any entry can leave at once.
struct SlotQueues: ~Copyable {
    struct Ends {
        fileprivate var first: Int32 = -1
        fileprivate var last: Int32 = -1
        fileprivate var costs = SizeSum()

        /// The sum of the entries' costs.
        var cost: Int { costs.clamped }
        /// The slot that has waited longest.
        var oldest: Int? { first < 0 ? nil : Int(first) }
    }

    struct Node {
        fileprivate var older: Int32
        fileprivate var newer: Int32
        let hash: UInt32
        let queue: EvictionPolicy.Queue
        let cost: Int
    }

    private(set) var small = Ends()
    private(set) var main = Ends()
    private(set) var count = 0
    private var nodes = FlatArray<Node>()

    /// A slot's node stays readable after it has left its queue.
    subscript(slot: Int) -> Node { nodes[slot] }

    /// The slots in a queue, starting with the oldest.
    func slots(in queue: EvictionPolicy.Queue) -> [Int] {
        var slots: [Int] = []
        var next = self[queue].first
        while next >= 0 {
            slots.append(Int(next))
            next = nodes[Int(next)].newer
        }
        return slots
    }

    /// The slot must be in no queue, and at most one past the highest so far.
    @inline(never)
    mutating func append(_ slot: Int, to queue: EvictionPolicy.Queue, hash: UInt32, cost: Int) {
        var ends = self[queue]
        let node = Node(older: ends.last, newer: -1, hash: hash, queue: queue, cost: cost)
        if slot == nodes.count { nodes.append(node) } else { nodes[slot] = node }
        if ends.last < 0 { ends.first = Int32(slot) } else { nodes[Int(ends.last)].newer = Int32(slot) }
        ends.last = Int32(slot)
        ends.costs.add(cost)
        self[queue] = ends
        count += 1
    }

    mutating func remove(_ slot: Int) {
        let node = nodes[slot]
        var ends = self[node.queue]
        if node.older < 0 { ends.first = node.newer } else { nodes[Int(node.older)].newer = node.newer }
        if node.newer < 0 { ends.last = node.older } else { nodes[Int(node.newer)].older = node.older }
        ends.costs.subtract(node.cost)
        self[node.queue] = ends
        count -= 1
    }

    mutating func moveToEndOfMain(_ slot: Int) {
        remove(slot)
        append(slot, to: .main, hash: nodes[slot].hash, cost: nodes[slot].cost)
    }

    private subscript(queue: EvictionPolicy.Queue) -> Ends {
        get { queue == .small ? small : main }
        set { if queue == .small { small = newValue } else { main = newValue } }
    }
}
