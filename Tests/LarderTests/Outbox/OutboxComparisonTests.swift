import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

/// Without ETags an outbox compares values. Only a true difference may count, and every true one must.
@Suite(.throttled)
struct OutboxComparisonTests {
    struct Order: Codable {
        var labels = Set((0..<12).map { "label \($0)" })
        var parts: [UUID: Set<Int>] = [UUID(): [1, 2, 3, 4], UUID(): [5, 6, 7], UUID(): []]
        var steps = ["pack", "ship"]
        var total = Decimal(sign: .plus, exponent: 0, significand: Decimal(UInt64.max)) * 1_000 + 1
        var placed = Date(timeIntervalSince1970: 1_750_000_000.123_456)
        var weight = 1.234_567_891
        var count = 0
    }

    let bytes = ScriptedStorage<String, Data>()
    let conflicts = Recorder<StorageError.Code>()

    private func makeOutbox<Value: Codable>(over remote: Storage<String, Value>) -> Outbox<String, Value> {
        Outbox(remote: remote, cache: MemoryStorage().withClock(TestStorageClock()), queue: MemoryStorage()) {
            [conflicts] in
            conflicts.add($0.error.code)
            return .discard
        }
    }

    private func remote(keepingDatesTo unit: TimeInterval) -> Storage<String, Order> {
        let encoder = JSONEncoder()
        encoder.dateEncodingStrategy = .custom { date, encoder in
            try ((date.timeIntervalSinceReferenceDate / unit).rounded(.down) * unit).encode(to: encoder)
        }
        return bytes.mapJSONObject(Order.self, encoder: encoder)
    }

    @Test(
        "A lone writer meets no conflict, however the remote orders sets and cuts dates",
        arguments: [0.001, 1, 60, 86_400])
    func loneWriter(unit: TimeInterval) async throws {
        let remote = remote(keepingDatesTo: unit)
        let outbox = makeOutbox(over: remote)
        let firstWrite = bytes.pauseNextWrite()
        try await outbox.set(Order(), forKey: "k")
        for round in 1...6 {
            try await outbox.update(forKey: "k") { ($0.count, $0.placed) = ($0.count + 1, $0.placed + 100_000.37) }
            guard round >= 3 else { continue }
            firstWrite.release()
            try await outbox.flush()
        }

        #expect(conflicts.all == [])
        #expect(try await remote.retrieve(forKey: "k").count == 6)
    }

    @Test("Nor if the remote keeps fewer digits of a fraction", arguments: [true, false])
    func roundedFraction(asFloat: Bool) async throws {
        let remote = MemoryStorage<String, Double>().mapValues(
            to: Double.self, transformIn: { $0 },
            transformOut: { asFloat ? Double(Float($0)) : ($0 * 100).rounded() / 100 })
        let outbox = makeOutbox(over: remote)
        try await outbox.set(1.234_567_891, forKey: "k")
        try await outbox.flush()
        try await outbox.update(forKey: "k") { $0 += 1 }
        try await outbox.flush()

        #expect(conflicts.all == [])
        #expect(try await abs(remote.retrieve(forKey: "k") - 2.23) < 0.01)
    }

    @Test("An update of a set and a date whose reply was lost is recognized")
    func lostReply() async throws {
        let remote = remote(keepingDatesTo: 1)
        try await remote.set(Order(), forKey: "k")
        let outbox = makeOutbox(over: remote)
        bytes.failNextWrite(with: TestFailure(), .afterEffect)
        try await outbox.update(forKey: "k") { ($0.labels, $0.placed) = ($0.labels.union(["new"]), $0.placed + 9.5) }
        try await outbox.update(forKey: "k") { $0.placed += 9.25 }
        try await eventually { bytes.unusedInstructionCount == 0 }
        try await outbox.flush()

        #expect(conflicts.all == [])
        #expect(try await remote.retrieve(forKey: "k").placed.timeIntervalSince1970 == 1_750_000_018)
    }

    static let smallChanges: [String: @Sendable (inout Order) -> Void] = [
        "the last digit": { $0.total += 1 }, "a millisecond": { $0.placed += 0.001 },
        "the order of a list": { $0.steps.reverse() }, "a set": { $0.labels.remove("label 3") },
        "fewer digits": { $0.weight = 1.23 },
        "the start of the day": { $0.placed = Date(timeIntervalSince1970: 1_749_945_600) },
    ]

    @Test("Another writer's smallest change is a conflict", arguments: smallChanges.keys.sorted())
    func otherWriter(change: String) async throws {
        let remote = bytes.mapJSONObject(Order.self)
        let outbox = makeOutbox(over: remote)
        try await outbox.set(Order(), forKey: "k")
        try await outbox.flush()
        try await remote.update(forKey: "k", #require(Self.smallChanges[change]))
        try await outbox.update(forKey: "k") { $0.count += 1 }
        try await outbox.flush()

        #expect(conflicts.all == [.conflict])
        #expect(try await remote.retrieve(forKey: "k").count == 0)
    }

    @Test("An update that is merged onto the server's answer keeps every digit")
    func merge() async throws {
        let (remote, order) = (bytes.mapJSONObject(Order.self), Order())
        try await remote.set(order, forKey: "k")
        let (outbox, landed) = (makeOutbox(over: remote), Pause())
        bytes.failNextWrite(with: TestFailure(), .afterEffect, after: landed)
        try await outbox.update(forKey: "k") { $0.count = 1 }
        try await landed.waitUntilReached()
        try await outbox.update(forKey: "k") { $0.total += 1 }
        var theirs = order
        (theirs.count, theirs.steps) = (1, [])
        bytes.contents = ["k": try JSONEncoder().encode(theirs)]
        landed.release()
        try await outbox.flush()

        let merged = try await remote.retrieve(forKey: "k")
        #expect(merged.total.description == "18446744073709551615002")
        #expect((merged.steps, merged.placed, merged.parts, conflicts.all) == ([], order.placed, order.parts, []))
    }

    /// Equal if the id is, and with a set that an encoder cannot see.
    struct Member: Codable, Equatable {
        var id = 1
        var visits = 0
        var roles = ["a", "b"]

        static func == (left: Self, right: Self) -> Bool { left.id == right.id }
    }

    @Test("A model's == excuses a different order, and nothing else", arguments: [0, 5])
    func equatable(visits: Int) async throws {
        let remote = bytes.mapJSONObject(Member.self)
        let outbox = makeOutbox(over: remote)
        try await outbox.set(Member(), forKey: "k")
        try await outbox.flush()
        try await remote.set(Member(visits: visits, roles: ["b", "a"]), forKey: "k")
        try await outbox.update(forKey: "k") { $0.visits += 1 }
        try await outbox.flush()

        #expect(conflicts.all == (visits == 0 ? [] : [.conflict]))
        #expect(try await remote.retrieve(forKey: "k").visits == max(visits, 1))
    }
}
