import Foundation
import Larder
import LarderEntities
import LarderTesting
import Observation
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct QueryTests {
    @Test("A window loads only its rows, knows the count, and refills as rows leave", arguments: Home.allCases)
    func window(home: Home) async throws {
        let entities = try home.makeStore()
        try await entities.store(Issue.ranked(0..<1_200) + Issue.ranked(2_000..<2_010, label: "idea"))
        let bugs = try await entities.query(Issue.byLabel, in: "bug", order: .reverse, limit: 3)
        #expect(bugs.ids == [1_199, 1_198, 1_197] && bugs.count == 1_200)
        if home == .sqlite { #expect(entities.footprint.nodes == 3) }

        try await entities.transaction {
            $0.remove(Issue.self, id: 1_199)
            $0.update(Issue.self, id: 1_198) { $0.labels = ["idea"] }
            $0.update(Issue.self, id: 5) { $0.rank = 1_196 }
        }
        #expect(bugs.ids == [1_197, 1_196, 5] && bugs.count == 1_198)
        try await bugs.loadMore(2)
        #expect(bugs.ids == [1_197, 1_196, 5, 1_195, 1_194])
        try await bugs.loadMore(.max)
        #expect(bugs.value.count == 1_198)
    }

    @Test("Ties go by id, however large or negative it is", arguments: Home.allCases)
    func ties(home: Home) async throws {
        let (entities, ids) = (try home.makeStore(), [.min, -4_097, -65, -64, -1, 0, 1, 63, 64, Int.max])
        try await entities.store(ids.reversed().map { Issue(id: $0) })
        #expect(try await entities.query(Issue.byLabel, in: "bug").ids == ids)
    }

    @Test("A window that grows keeps up with edits to the rows that it had", arguments: Home.allCases)
    func growing(home: Home) async throws {
        let entities = try home.makeStore()
        try await entities.store((0..<4).map { Issue(id: $0, rank: $0, assignee: Author(id: 1, name: "Ann")) })
        let bugs = try await entities.query(Issue.byLabel, in: "bug", limit: 1)
        #expect(bugs.ids == [0])
        try await bugs.loadMore(1)
        try await bugs.loadMore(9)
        #expect(bugs.ids == [0, 1, 2, 3])
        try await entities.transaction {
            $0.update(Author.self, id: 1) { $0.name = "Bo" }
            $0.store(Issue(id: 4, rank: 4))
        }
        #expect(bugs.value.map(\.assignee?.name) == ["Bo", "Bo", "Bo", "Bo", nil])
        try await entities.update(Issue.self, id: 0) { $0.assignee = nil }
        #expect(bugs.value.map(\.assignee?.name) == [nil, "Bo", "Bo", "Bo", nil])
    }

    @Test("A range takes each kind of bound, and leaves out nil", arguments: Home.allCases)
    func ranges(home: Home) async throws {
        let entities = try home.makeStore(indexes: [Issue.byLabel, Issue.byAssignee])
        try await entities.store(Issue.ranked(-2..<3))
        func ids(_ range: some RangeExpression<Int>) async throws -> [Int] {
            try await entities.query(Issue.byLabel, in: "bug", range: range).ids
        }
        #expect(
            try await [ids(-1..<1), ids(-1...1), ids(1...), ids(..<(-1)), ids(...(-1)), ids(1..<1)] == [
                [-1, 0], [-1, 0, 1], [1, 2], [-2], [-2, -1], [],
            ])
        try await entities.update(Issue.self, id: 0) { $0.assignee = Author(id: 1, name: "Ann") }
        #expect(try await entities.query(Issue.byAssignee, range: ..<"B").ids == [0])
        let error = try await storageError { try await entities.query(Issue.byLabel, in: "bug", range: 0.5...) }
        #expect(error?.code == .invalidArgument)
    }

    @Test("A prefix finds each entity once, and text that looks like a key stays text", arguments: Home.allCases)
    func prefixes(home: Home) async throws {
        let entities = try home.makeStore()
        let labels = [["crash", "crate"], ["cr"], ["cr 1\""], ["caf\u{E9}"], ["c"], [""], ["cr\0:"]]
        try await entities.store(labels.enumerated().map { Issue(id: $0, rank: -$0, labels: $1) })
        let found = try await entities.query(Issue.byLabel, startingWith: "cr", limit: 3)
        #expect(found.ids == [6, 2, 1] && found.count == 4)
        #expect(try await entities.query(Issue.byLabel, in: "cr").ids == [1])
        #expect(try await entities.query(Issue.byLabel, in: "cafe\u{301}").ids == [3])
        #expect(try await entities.query(Issue.byLabel, startingWith: "").count == 7)
        try await entities.remove(Issue.self, id: 2)
        #expect(found.ids == [6, 1, 0] && found.count == 3)
    }

    @Test("A change outside the window wakes nobody, unless the count moves", arguments: Home.allCases)
    func waking(home: Home) async throws {
        let entities = try home.makeStore()
        try await entities.store(Issue.ranked(0..<10))
        let bugs = try await entities.query(Issue.byLabel, in: "bug", limit: 2)
        var values = bugs.values.makeAsyncIterator()
        let woken = Recorder<String>()
        withObservationTracking {
            _ = bugs.value
        } onChange: {
            woken.add("value")
        }
        withObservationTracking {
            _ = bugs.count
        } onChange: {
            woken.add("count")
        }

        try await entities.update(Issue.self, id: 7) { $0.rank = 5 }
        #expect(woken.all == [])
        try await entities.remove(Issue.self, id: 8)
        #expect(woken.all == ["count"])
        try await entities.update(Issue.self, id: 9) { $0.rank = -1 }
        #expect(woken.all == ["count", "value"])
        #expect(await values.take(3).map { $0.map(\.id) } == [[0, 1], [0, 1], [9, 0]])
    }

    @MainActor
    @Test("ObservedValue follows a query")
    func observedValue() async throws {
        let entities = try Home.sqlite.makeStore()
        let shown = ObservedValue(try await entities.query(Issue.byLabel, in: "bug", limit: 2))
        try await entities.store(Issue.ranked(0..<3))
        try await eventually { @MainActor in shown.value?.map(\.id) == [0, 1] }
    }

    @Test("With 100 queries open, an edit makes the same calls as with one, and wakes only that one")
    func manyQueries() async throws {
        var calls: [Int] = []
        for count in [1, 100] {
            let bytes = ScriptedStorage.ordered()
            let entities = EntityStore(persistingTo: bytes, indexes: [Issue.byLabel])
            try await entities.store((0..<count).flatMap { Issue.ranked($0 * 3..<$0 * 3 + 3, label: "\($0)") })
            var queries: [LiveQuery<Issue>] = []
            let woken = Recorder<Int>()
            for number in 0..<count {
                let query = try await entities.query(Issue.byLabel, in: "\(number)", limit: 2)
                withObservationTracking {
                    _ = (query.value, query.count)
                } onChange: {
                    woken.add(number)
                }
                queries.append(query)
            }
            bytes.takeCalls()
            try await entities.update(Issue.self, id: 0) { $0.rank = 9 }
            calls.append(bytes.calls.count)
            #expect(woken.all == [0] && queries[0].ids == [1, 2])
        }
        #expect(calls[0] == calls[1])
    }

    @Test("A first screen makes the same calls in a store twenty times the size")
    func firstScreen() async throws {
        var calls: [Int] = []
        for count in [50, 1_000] {
            let bytes = ScriptedStorage.ordered()
            let writer = EntityStore(persistingTo: bytes, indexes: [Issue.byLabel])
            try await writer.store(Issue.ranked(0..<count))
            try await writer.transaction { for id in 0..<count / 10 { $0.remove(Issue.self, id: id) } }
            bytes.takeCalls()
            _ = try await EntityStore(persistingTo: bytes, indexes: [Issue.byLabel]).query(
                Issue.byLabel, in: "bug", limit: 5)
            calls.append(bytes.calls.count)
        }
        #expect(calls[0] == calls[1])
    }

    @Test("A query that is released frees what it showed, and a failed write leaves an open one as it was")
    func lifetime() async throws {
        let bytes = ScriptedStorage.ordered()
        let entities = EntityStore(persistingTo: bytes, indexes: [Issue.byLabel])
        try await entities.store(Issue.ranked(0..<5))
        var bugs: LiveQuery? = try await entities.query(Issue.byLabel, in: "bug", limit: 2)
        bytes.failNextWrite(with: TestFailure())
        #expect(try await storageError { try await entities.remove(Issue.self, id: 0) }?.code == .unavailable)
        #expect(bugs?.ids == [0, 1] && bugs?.count == 5)
        bugs = nil
        try await eventually { entities.footprint == (0, 0, 0) }
    }

    @Test("A query of an index that the store lacks, or with a negative limit, is refused")
    func misuse() async throws {
        let entities = try Home.memory.makeStore()
        let errors = [
            try await storageError { try await entities.query(Issue.byAssignee) },
            try await storageError { try await entities.query(Issue.byLabel, in: "bug", limit: -1) },
            try await storageError { try await entities.query(Issue.byLabel, in: "bug").loadMore(-1) },
            try await storageError {
                try await EntityStore(indexes: [Issue.byLabel, Issue.byLabel]).store(Issue(id: 1))
            },
        ]
        #expect(errors.allSatisfy { $0?.code == .invalidArgument })
    }
}
