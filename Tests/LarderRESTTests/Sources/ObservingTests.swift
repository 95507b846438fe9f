import Foundation
import Larder
import LarderREST
import LarderTesting
import Observation
import TestSupport
import TestTraits
import Testing

@Suite("Observing a source", .throttled)
struct ObservingTests {
    final class Owner {}

    @Test("onComplete fires once on failure, once on success, and at once when loaded")
    func onComplete() async throws {
        let server = try HTTPServer.replying(Reply(500), .profile())
        let (source, outcomes) = (server.api.source(Profile.self, at: "a"), Recorder<String>())
        for count in 1...3 {
            source.onComplete { outcomes.add((try? $0.get().name) ?? "failed") }
            if count < 3 { try await eventually { outcomes.all.count == count } }
        }
        #expect(outcomes.all == ["failed", "Ann", "Ann"])
        try await source.reload()
        #expect(outcomes.all.count == 3)
    }

    @Test("onChange fires for the first value and for real changes, until it is cancelled or its owner goes")
    func onChange() async throws {
        let server = try HTTPServer.replying(
            .profile(), .json(#"{"name":"Ann","x":1}"#), .profile("Bob"), .profile("Cy"))
        let source = server.api.source(Profile.self, at: "a")
        let (owned, cancelled, lasting) = (Recorder<String>(), Recorder<String>(), Recorder<String>())
        var owner: Owner? = Owner()
        source.onChange(owner: owner) { owned.add($0.name) }
        try await eventually { !owned.all.isEmpty && !source.state.isLoading }
        let subscription = source.onChange { cancelled.add($0.name) }
        source.onChange { lasting.add($0.name) }
        #expect(lasting.all == ["Ann"])
        for _ in 0..<2 { try await source.reload() }
        try await eventually { [owned, cancelled].allSatisfy { $0.all.count >= 2 } }
        owner = nil
        subscription.cancel()
        try await source.reload()
        try await eventually { lasting.all.last == "Cy" }
        #expect([owned.all, cancelled.all, lasting.all] == [["Ann", "Bob"], ["Ann", "Bob"], ["Ann", "Bob", "Cy"]])
    }

    @Test("Values that are not Equatable are compared by their replies")
    func notEquatable() async throws {
        struct Opaque: Decodable { let name: String }
        let server = try HTTPServer.replying(.profile(), .profile(), .profile("Bob"))
        let (plain, names) = (server.api.source(Opaque.self, at: "a"), Recorder<String>())
        try await plain.load()
        plain.onChange { names.add($0.name) }
        for _ in 0..<2 { try await plain.reload() }
        #expect(names.all == ["Ann", "Bob"])
    }

    @Test("A group completes when all its sources have, and changes when any does")
    func group() async throws {
        let pause = Pause()
        let server = try HTTPServer.counting { index, request in
            if request.path == "/posts" { try await pause.hold() }
            return request.path == "/posts" ? .json("[]") : request.path == "/me" ? .profile("\(index)") : Reply(500)
        }
        let (me, posts) = (server.api.source(Profile.self, at: "me"), server.api.source([Post].self, at: "posts"))
        let (completions, changes) = (Recorder<Int>(), Recorder<Int>())
        RESTSourceGroup(me, server.api.source(Int.self, at: "broken"), posts).onComplete { completions.add($0.count) }
        try await eventually { me.value != nil }
        #expect(completions.all.isEmpty)
        pause.release()
        try await eventually { completions.all == [1] }

        let group = RESTSourceGroup(me, posts)
        try await group.load()
        group.onComplete { completions.add($0.count) }
        group.onChange { changes.add(1) }
        var sequence = group.changes().makeAsyncIterator()
        #expect(await sequence.next() != nil)
        try await posts.reload()
        #expect(completions.all == [1, 0] && changes.all.count == 1)
        try await group.reload()
        #expect(await sequence.next() != nil && changes.all.count == 2)
    }

    @Test("The async forms never show loading as empty, and throw a failure that leaves nothing to show")
    func sequences() async throws {
        let server = try HTTPServer.replying(Reply(500), .profile(), .profile(), .profile("Bob"))
        let source = server.api.source(Profile.self, at: "a")
        var values = source.values().makeAsyncIterator()
        #expect(try await storageError { try await values.next() }?.code == .unavailable)
        try await source.load()
        #expect(try await values.next() == .ann)
        for _ in 0..<2 { try await source.reload() }
        #expect(try await values.next() == .bob)
        #expect(await source.states.first { !$0.isLoading }?.value == .bob)
    }

    @MainActor
    @Test("Observation tracks the value")
    func observation() async throws {
        let server = try HTTPServer.replying(.profile(), .profile("Bob"))
        let (observed, changes) = (ObservedSource(server.api.source(Profile.self, at: "a")), Recorder<Int>())
        #expect(observed.isLoading || observed.value == .ann)
        try await eventually { observed.value == .ann && !observed.isLoading }
        withObservationTracking {
            _ = observed.value
        } onChange: {
            changes.add(1)
        }
        try await observed.source.reload()
        try await eventually { observed.value == .bob }
        #expect(changes.all == [1])
    }

    enum Form: CaseIterable { case handler, owner, sequence, storage, observation }

    @MainActor
    @Test("Polling goes on through failures, and stops when nobody observes", arguments: Form.allCases)
    func polling(form: Form) async throws {
        let (server, clock) = (try HTTPServer.replying(.profile(), Reply(500), .profile("Bob")), TestStorageClock())
        let source = RESTService(baseURL: server.url, clock: clock).source(
            Profile.self, at: "a", pollingEvery: .seconds(5))
        try await source.load()
        #expect(clock.sleeperCount == 0)
        var observer: Any?
        switch form {
        case .handler: observer = Registration(unregister: source.onChange { _ in }.cancel)
        case .sequence: observer = source.states.makeAsyncIterator()
        case .storage: observer = source.asStorage().values().makeAsyncIterator()
        case .observation: observer = ObservedSource(source)
        case .owner:
            let owner = Owner()
            source.onChange(owner: owner) { _ in }
            observer = owner
        }
        for count in 1...3 {
            try await clock.waitForSleepers()
            #expect(server.requests.count == count && observer != nil)
            if count == 3 { observer = nil }
            if count < 3 || form == .owner { clock.advance(by: .seconds(5)) }
        }
        try await eventually { source.observerCount == 0 && clock.sleeperCount == 0 }
        #expect(source.value == .bob && server.requests.count == 3)
    }

    @Test("A source that is let go is freed, though it has a handler and a storage")
    func release() async throws {
        let (server, kept) = (try HTTPServer.replying(.profile()), MemoryStorage<String, Profile>())
        let (api, freed) = (server.api, Recorder<Int>())
        do {
            let source = api.source(Profile.self, at: "a", keptIn: kept.singleKey("a"))
            let witness = Registration { freed.add(1) }
            source.onChange { _ in withExtendedLifetime(witness) {} }
            try await source.load()
        }
        try await eventually { freed.all == [1] }
        #expect(kept.peek(forKey: "a") == .ann)
    }
}
