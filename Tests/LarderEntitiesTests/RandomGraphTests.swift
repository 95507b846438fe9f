import Larder
import LarderEntities
import LarderSQLite
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct RandomGraphTests {
    @Test("Random graphs and edits agree with a naive model", arguments: 1...10 as ClosedRange<UInt64>)
    func inMemory(seed: UInt64) async throws {
        var run = RandomRun(seed: seed, entities: EntityStore(retention: .strong))
        for _ in 0..<60 {
            try await run.step()
            try await run.check()
        }
    }

    @Test("They agree before and after reopening from SQLite", arguments: 11...20 as ClosedRange<UInt64>)
    func reopening(seed: UInt64) async throws {
        let folder = try TemporaryFolder()
        func open() throws -> EntityStore { EntityStore(persistingTo: try SQLiteStorage(url: folder["entities.db"])) }
        var run = RandomRun(seed: seed, entities: try open())
        for _ in 0..<6 {
            // Only what a few handles hold is in memory, so most writes meet parents that are not.
            var held: [EntityHandle<Item>] = []
            for step in 0..<10 {
                if step % 4 == 3 { held.append(try await run.entities.observe(Item.self, id: run.random(0..<6))) }
                try await run.step()
            }
            try await run.check()
            held = []
            #expect(run.entities.footprint.nodes == 0)
            run.entities = try open()
            try await run.check()
        }
    }
}

private struct RandomRun {
    typealias Ref = NaiveModel.Ref

    var entities: EntityStore
    private var model = NaiveModel()
    private var generator: SeededGenerator
    private var time = 0

    init(seed: UInt64, entities: EntityStore) {
        self.entities = entities
        generator = SeededGenerator(seed: seed)
    }

    mutating func random(_ range: Range<Int>) -> Int { .random(in: range, using: &generator) }

    /// One transaction of a few writes with stamps that are out of order, or the removal of a type.
    mutating func step() async throws {
        time += 1
        guard random(0..<25) > 0 else {
            let isItems = random(0..<2) == 0
            for ref in isItems ? Ref.items : Ref.owners { _ = model.remove(ref, stamp: time) }
            return try await isItems
                ? entities.removeAll(Item.self, stamp: time) : entities.removeAll(Owner.self, stamp: time)
        }
        var discarded = 0
        let entities = entities
        let receipt = try await entities.transaction { transaction in
            for _ in 0...random(0..<4) { discarded += write(to: &transaction) }
        }
        try #require(receipt.discardedCount == discarded, "at step \(time)")
    }

    func check() async throws {
        for ref in Ref.items + Ref.owners {
            let value: (any Flattening)? =
                switch ref {
                case .item(let id): try await entities.load(Item.self, id: id)?.value
                case .owner(let id): try await entities.load(Owner.self, id: id)?.value
                }
            var seen: Set<Ref> = []
            let agrees = value.map { model.matches($0, seen: &seen) } ?? (model.rows[ref] == nil)
            try #require(agrees, "\(ref) at step \(time)")
        }
    }

    /// Returns how many entities the model discards.
    private mutating func write(to transaction: inout EntityTransaction) -> Int {
        let (id, stamp, label) = (random(0..<6), time - random(0..<4), random(0..<1_000))
        switch random(0..<10) {
        case 0..<2:
            transaction.remove(Item.self, id: id, stamp: stamp)
            return model.remove(.item(id), stamp: stamp)
        case 2:
            transaction.remove(Owner.self, id: id % 3, stamp: stamp)
            return model.remove(.owner(id % 3), stamp: stamp)
        case 3..<7:
            guard var row = model.rows[.item(id)], let owner = row.required.first?.target,
                var ownerRow = model.rows[owner]
            else { fallthrough }
            // The new labels depend on what the update is shown.
            row.label = label + row.edges.count { $0.field == .list }
            row.edges.removeAll { $0.field == .fan }
            ownerRow.label += 1
            transaction.update(Item.self, id: id, stamp: stamp) {
                $0.label = label + $0.list.count
                $0.fan = nil
                $0.owner.label += 1
            }
            return model.store([.item(id): row, owner: ownerRow], stamp: stamp)
        default:
            var world = NaiveModel(randomUsing: &generator)
            // A copy that would empty its entity may pass for a cut, whose rules the model leaves out.
            for ref in Ref.items + Ref.owners where world.isBare(ref) && !model.isBare(ref) {
                world.rows[ref]?.edges.append(NaiveModel.Edge(field: .list, target: .item(random(0..<6))))
            }
            let reached = world.descendants(of: .item(id)).union([.item(id)])
            transaction.store(world.item(id), stamp: stamp)
            return model.store(world.rows.filter { reached.contains($0.key) }, stamp: stamp)
        }
    }
}
