import Larder
import LarderLens
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Observing lenses", .throttled)
struct ObservingTests {
    /// Counts its living instances.
    private final class Token: Equatable, Sendable {
        let number: Int
        private let living: Locked<Int>

        init(_ number: Int, living: Locked<Int>) {
            self.number = number
            self.living = living
            living.withLock { $0 += 1 }
        }

        deinit { living.withLock { $0 -= 1 } }

        static func == (first: Token, second: Token) -> Bool { first.number == second.number }
    }

    @Test("Values start with the current one, and fire for ancestors but not for siblings or equal values")
    func onlyOwnPart() async throws {
        let account = try await Fixture().account
        let protection = account.lens(\.protection, default: Protection())
        let level = protection.lens(\.level)
        let (levels, parents) = (level.values.makeAsyncIterator(), protection.values.makeAsyncIterator())
        let transitions = level.transitions.makeAsyncIterator()
        let isHigh = level.map { $0 > 2 }.values.makeAsyncIterator()
        try await protection.lens(\.enabled).set(true)
        try await account.lens(\.name).set("Ada")
        try await level.set(1)
        try await level.set(2)
        try await account.set(Account(protection: Protection(level: 3)))
        #expect(try await levels.take(3) == [1, 2, 3])
        #expect(try await parents.take(4).map(\.level) == [1, 1, 2, 3])
        #expect(try await transitions.take(2).map { [$0.old, $0.new] } == [[1, 2], [2, 3]])
        #expect(try await isHigh.take(2) == [false, true])
    }

    @Test("An observer that starts during a write ends on the written value")
    func subscribingDuringWrite() async throws {
        let fixture = try await Fixture()
        let visits = fixture.account.lens(\.visits)
        let pause = fixture.storage.pauseNextWrite(.afterEffect)
        async let write: Void = visits.set(1)
        try await pause.waitUntilReached()
        let values = visits.values.makeAsyncIterator()
        pause.release()
        try await write
        #expect(try await values.take(2) == [0, 1])
    }

    @Test("An observer of an element that joins the list later hears its edits")
    func lateElement() async throws {
        let devices = try await Fixture().account.lens(\.devices)
        let names = devices.lens(id: 1).lens(\.name).values.makeAsyncIterator()
        try await devices.update { $0.append(Device(id: 1, name: "a")) }
        try await devices.update { $0[0].name = "b" }
        #expect(try await names.take(3) == [nil, "a", "b"])
    }

    @Test("Observers of two roots can write each other's")
    func crossWrites() async throws {
        let memory = MemoryStorage<Int, Int>()
        let lenses = [try await Lens(memory.singleKey(0), default: 0), try await Lens(memory.singleKey(1), default: 1)]
        try await concurrently(2) { index in
            for await value in lenses[index].values {
                if value <= 50, value > lenses[1 - index].value { try await lenses[1 - index].set(value + 1) }
                if value >= 50 { break }
            }
        }
        #expect(lenses.map(\.value) == [50, 51])
    }

    @Test("10,000 lenses and streams leave nothing registered, and nor does a dropped root")
    func nothingStays() async throws {
        let storage = ScriptedStorage<String, Account>()
        do {
            let account = try await Lens(storage.singleKey("account"), default: Account())
            for index in 0..<10_000 {
                let flag = account.lens(\.flags).lens(key: "\(index)")
                let streams = (flag.values.makeAsyncIterator(), flag.changes())
                if index == 0 { withExtendedLifetime(streams) { #expect(account.focus.root.observerCount == 2) } }
            }
            _ = try await account.lens(\.visits).retrieve { 1 }
            try await eventually { account.focus.root.observerCount == 0 }
            #expect(storage.context.tier.events.observerCount == 1)
            withExtendedLifetime(account) {}
        }
        try await eventually { storage.context.tier.events.observerCount == 0 }
    }

    @Test("A consumer that stalls through 100,000 writes holds few values, and ends on the latest")
    func stalledConsumer() async throws {
        let living = Locked(0)
        let lens = try await Lens(MemoryStorage<Int, Token>().singleKey(0), default: Token(0, living: living))
        var transitions = lens.transitions.makeAsyncIterator()
        for number in 1...100_000 { try await lens.set(Token(number, living: living)) }
        #expect(living.withLock { $0 } < 1_000)
        var last = 0
        while last < 100_000, let (old, new) = await transitions.next() {
            try #require(old.number == last && new.number > last)
            last = new.number
        }
        #expect(last == 100_000)
    }
}
