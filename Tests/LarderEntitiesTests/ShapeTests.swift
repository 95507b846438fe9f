import Foundation
import Larder
import LarderEntities
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct ShapeTests {
    enum Shape: CaseIterable {
        case chain, diamonds, ring

        var graph: (root: Link, innermost: Int) {
            switch self {
            case .chain: (Link.chain(10_000), 9_999)
            case .diamonds: (Link.diamonds(30), 90)
            case .ring: (Link.chain(2_000, endingIn: [Link(id: 0)]), 0)
            }
        }
    }

    indirect enum Partner: EntityContainer, Codable {
        case nobody
        case dancer(Dancer)

        static var nestedEntities: [NestedEntity<Self>] {
            [.init(case: Partner.dancer) { if case .dancer(let dancer) = $0 { dancer } else { nil } }]
        }
    }

    struct Dancer: Aggregate, PersistentEntity {
        static let storedName = "dancer"
        static var nestedEntities: [NestedEntity<Self>] { [.init(inside: \.partner)] }

        let id: Int
        var partner = Partner.nobody

        var partnerID: Int? { if case .dancer(let dancer) = partner { dancer.id } else { nil } }
    }

    /// Runs a task on a stack that a recursion over a long chain would overflow.
    final class SmallStack: TaskExecutor {
        func enqueue(_ job: consuming ExecutorJob) {
            let job = UnownedJob(job)
            let thread = Thread { job.runSynchronously(on: self.asUnownedTaskExecutor()) }
            thread.stackSize = 256 << 10
            thread.start()
        }
    }

    @Test("An edit of the innermost entity is one event, and the graph is freed", arguments: Shape.allCases)
    func innermostEdit(shape: Shape) async throws {
        let (entities, keeper) = (EntityStore(), Keeper())
        do {
            let root = keeper.keep(try await entities.observe(Link.self, id: 0))
            let innermost = try await store(shape, in: entities)
            var values = root.values.makeAsyncIterator()
            for text in ["first", "second"] { try await entities.update(Link.self, id: innermost) { $0.text = text } }

            var texts: [String?] = []
            for _ in 0..<3 { texts.append(await values.next()??.innermost.text) }
            #expect(texts == ["", "first", "second"])
        }
        keeper.releaseAll()
        #expect(entities.footprint == (0, 0, 0))
    }

    @Test("A deep graph is persisted, and loaded, read and freed on a small stack", arguments: Shape.allCases)
    func smallStack(shape: Shape) async throws {
        let bytes = MemoryStorage<String, Data>()
        let innermost = try await store(shape, in: EntityStore(persistingTo: bytes))
        let entities = EntityStore(persistingTo: bytes)
        let handle = Locked(try await entities.load(Link.self, id: 0))
        try await entities.update(Link.self, id: innermost) { $0.text = "edited" }

        let text = await Task(executorPreference: SmallStack()) {
            let root = handle.withLock { $0.take() }
            return withExtendedLifetime(root) { root?.value?.innermost.text }
        }.value
        #expect(text == "edited")
        #expect(entities.footprint.nodes == 0)
    }

    @Test("A cycle is cut where it leads back, whichever member is read, and storing that value loses nothing")
    func cycle() async throws {
        let entities = EntityStore(retention: .strong)
        let first = try await entities.store(Link(id: 1, text: "a", next: [Link(id: 2, next: [Link(id: 1)])]))
        try await entities.store(#require(first.value))
        try await entities.update(Link.self, id: 1) { $0.next[0].text = "b" }

        let edit = try await storageError {
            try await entities.update(Link.self, id: 1) { $0.next[0].next[0].text = "" }
        }
        #expect(edit?.code == .invalidArgument)
        #expect(first.value == Link(id: 1, text: "a", next: [Link(id: 2, text: "b", next: [Link(id: 1, text: "a")])]))
        #expect(
            entities.find(Link.self, id: 2)?.value
                == Link(id: 2, text: "b", next: [Link(id: 1, text: "a", next: [Link(id: 2, text: "b")])]))
    }

    @Test("A cycle of required fields works in memory, and is refused by a store that could not load it again")
    func requiredCycle() async throws {
        let pair = Dancer(id: 1, partner: .dancer(Dancer(id: 2, partner: .dancer(Dancer(id: 1)))))
        let (entities, bytes) = (EntityStore(retention: .strong), MemoryStorage<String, Data>())
        try await entities.store(pair)
        #expect(entities.find(Dancer.self, ids: 1...2).value?.map(\.partnerID) == [2, 1])

        #expect(try await storageError { try await EntityStore(persistingTo: bytes).store(pair) }?.code == .unencodable)
        #expect(try await bytes.keys().collect() == [])
    }

    @Test("Removing the end of a long chain of required fields removes all of it")
    func requiredChain() async throws {
        let entities = EntityStore(persistingTo: MemoryStorage<String, Data>())
        let first = try await entities.store((1...3_000).reduce(Dancer(id: 0)) { Dancer(id: $1, partner: .dancer($0)) })
        #expect(first.value?.partnerID == 2_999)
        try await entities.remove(Dancer.self, id: 0)
        #expect(first.value?.id == nil)
        #expect(entities.footprint.nodes == 1)
    }

    private func store(_ shape: Shape, in entities: EntityStore) async throws -> Int {
        var (link, innermost) = shape.graph
        try await entities.store(link)
        // Swift frees a nested value by recursion, so the test lets go of its own chain one link at a time.
        while let next = link.next.first { link = next }
        return innermost
    }
}
