import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct HotKeyTests {
    enum Shape: CaseIterable {
        case tier, combined, pushing
    }

    let back = ScriptedStorage(["n": "0"])
    let server = ScriptedStorage<String, Int>()
    var counts: Storage<String, Int> {
        back.mapValues(transformIn: { Int($0) ?? 0 }, transformOut: { try Self.spell($0) })
    }

    private struct Line {
        let gates: KeyGates<AnyKey>
        let updates: UpdateGroups

        var waitingCount: Int { gates.waitingCount + updates.ridingCount }
    }

    private static func spell(_ count: Int) throws -> String {
        guard count >= 0 else { throw TestFailure() }
        return String(count)
    }

    /// Starts an update for each of `changes`, in order, behind one that holds the gate until all of them wait.
    private func queue(
        _ changes: [@Sendable (inout Int) throws -> Void], on stack: Storage<String, Int>, at line: Line,
        meanwhile: ([Task<Int, any Error>]) -> Void = { _ in }
    ) async throws -> [Int?] {
        let writing = back.pauseNextWrite()
        async let first = stack.update(forKey: "n") { $0 += 1 }
        try await writing.waitUntilReached()
        var updates: [Task<Int, any Error>] = []
        for change in changes {
            updates.append(Task { try await stack.update(forKey: "n", change) })
            try await eventually { line.waitingCount == updates.count }
        }
        meanwhile(updates)
        writing.release()
        var results: [Int?] = [try await first]
        for update in updates { results.append(try? await update.value) }
        return results
    }

    private func make(_ shape: Shape) -> (Storage<String, Int>, Line) {
        switch shape {
        case .tier:
            return (counts, Line(gates: back.context.tier.gates, updates: back.context.tier.updates))
        case .combined:
            let base = counts.pushing(to: server)
            let layer = CombinedLayer(front: MemoryStorage<String, Int>().erased, back: base.erased)
            return (Storage(layer), Line(gates: layer.gates, updates: layer.updates))
        case .pushing:
            let layer = PushingLayer(front: counts.erased, back: server.erased)
            return (Storage(layer), Line(gates: layer.gates, updates: layer.updates))
        }
    }

    @Test("Queued updates share a write, and each has its own result, event and push", arguments: Shape.allCases)
    func shared(shape: Shape) async throws {
        let (stack, line) = make(shape)
        var (above, beneath) = (
            stack.values(forKey: "n").makeAsyncIterator(), back.values(forKey: "n").makeAsyncIterator()
        )
        _ = try await (above.next(), beneath.next())
        back.takeCalls()

        let results = try await queue(
            [{ $0 += 10 }, { _ in throw TestFailure() }, { $0 *= 2 }, { $0 += 1 }], on: stack, at: line)

        #expect(results == [1, 11, nil, 22, 23])
        #expect(back.calls.filter { $0 != .retrieve("n") } == [.set("1", forKey: "n"), .set("23", forKey: "n")])
        #expect(back.calls.count <= 6)
        for value in [1, 11, 22, 23] {
            #expect(try await above.next() == value)
            #expect(try await beneath.next() == String(value))
        }
        if shape != .tier { #expect(server.calls == [1, 11, 22, 23].map { .set($0, forKey: "n") }) }
    }

    @Test("A value that cannot be encoded fails only its own update", arguments: Shape.allCases)
    func unencodable(shape: Shape) async throws {
        let (stack, line) = make(shape)

        let results = try await queue([{ $0 += 1 }, { $0 = -1 }, { $0 += 1 }], on: stack, at: line)

        #expect(results == [1, 2, nil, 3])
        #expect(back.contents == ["n": "3"])
    }

    @Test("A push that fails leaves the updates before it stored, and those after it to run again")
    func failedPush() async throws {
        let (stack, line) = make(.pushing)
        for _ in 0..<2 { server.passNextWrite() }
        for _ in 0..<2 { server.failNextWrite(with: TestFailure()) }

        let results = try await queue([{ $0 += 1 }, { $0 += 10 }, { $0 += 100 }], on: stack, at: line)

        #expect(results == [1, 2, nil, 102])
        #expect(back.contents == ["n": "102"] && server.contents == ["n": 102])
    }

    @Test("A write that fails is each update's failure, and none is made again")
    func failedWrite() async throws {
        let (stack, line) = make(.tier)

        let results = try await queue([{ $0 += 1 }, { $0 += 1 }], on: stack, at: line) { _ in
            back.failNextWrite(with: TestFailure(), .afterEffect)
        }

        #expect(results == [1, nil, nil])
        #expect(back.contents == ["n": "3"])
    }

    @Test("An update that is cancelled while it waits is left out")
    func cancelled() async throws {
        let (stack, line) = make(.combined)

        let results = try await queue([{ $0 += 10 }, { $0 += 100 }], on: stack, at: line) { $0[0].cancel() }

        #expect(results == [1, nil, 101])
    }

    @Test("Updates keep their order when the one that they wait behind is cancelled")
    func cancelledHead() async throws {
        let (stack, line) = make(.tier)
        let changes: [@Sendable (inout Int) -> Void] = [{ $0 = -5 }, { $0 += 1 }, { $0 *= 10 }, { $0 += 3 }]

        #expect(try await queue(changes, on: stack, at: line) { $0[0].cancel() } == [1, nil, 2, 20, 23])
    }

    @Test("A front that writes one value at a time is only given the last of the updates that share a write")
    func slowFront() async throws {
        let front = ScriptedStorage<String, Int>()
        let layer = CombinedLayer(front: front.erased, back: counts.erased)
        let line = Line(gates: layer.gates, updates: layer.updates)

        #expect(try await queue([{ $0 += 1 }, { $0 += 1 }], on: Storage(layer), at: line) == [1, 2, 3])
        #expect(front.calls == [.set(1, forKey: "n"), .set(3, forKey: "n")])
    }

    @Test("An update that is queued behind a removal starts from what shows after it")
    func afterRemoval() async throws {
        let layer = CombinedLayer(front: MemoryStorage<String, Int>().erased, back: counts.defaulting(to: 100).erased)
        let (stack, writing) = (Storage<String, Int>(layer), back.pauseNextWrite())
        async let write: Void = stack.set(1, forKey: "n")
        try await writing.waitUntilReached()
        async let removal = stack.modify(forKey: "n") { $0 = nil }
        try await eventually { layer.gates.waitingCount == 1 }
        async let update = stack.update(forKey: "n") { $0 += 1 }
        try await eventually { layer.updates.ridingCount == 1 }

        writing.release()

        try await write
        #expect(try await [removal, update] == [nil, 101])
    }

    @Test("Ten thousand updates of one key are all counted")
    func crowd() async throws {
        let stack = MemoryStorage().combined(with: counts)

        let results = try await concurrently(10_000) { _ in try await stack.update(forKey: "n") { $0 += 1 } }

        #expect(results.sorted() == Array(1...10_000))
    }
}
