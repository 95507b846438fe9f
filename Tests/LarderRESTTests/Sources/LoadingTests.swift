import Foundation
import Larder
import LarderREST
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Loading a source", .throttled)
struct LoadingTests {
    @Test("Nothing is sent until a load, and concurrent and later loads share that request")
    func laziness() async throws {
        let pause = Pause()
        let server = try HTTPServer { _ in
            try await pause.hold()
            return .json(#"[{"name": "Ann"}]"#)
        }
        let idle = server.api.source(Profile.self, at: "idle", pollingEvery: .milliseconds(1))
        let cached = MemoryStorage<SingleKey, Profile>().combined(with: idle)
        let results = server.api.source([Profile].self, at: "search", query: ["q": "a b"])
        async let loads = concurrently(20) { _ in try await results.load() }
        try await pause.waitUntilReached()
        #expect(results.state.isLoading && results.value == nil)
        pause.release()
        #expect(try await loads == Array(repeating: [.ann], count: 20))
        #expect(try await results.load() == [.ann])
        #expect(server.log == ["GET /search?q=a%20b"] && idle.value == nil && cached.peek() == nil)
    }

    @Test(
        "Any method can be declared; a reload encodes the payload afresh, and the reply has a type of its own",
        arguments: [RESTMethod.put, .post, .patch, .delete])
    func payloads(method: RESTMethod) async throws {
        let server = try HTTPServer { .json(#"{"id": \#($0.body.count)}"#) }
        let name = Locked("A")
        let source = server.api.source(Post.self, method: method, at: "a") { Profile(name: name.withLock { $0 }) }
        #expect(try await source.load().id == 12)
        name.withLock { $0 = "Bob" }
        #expect(try await [source.load().id, source.reload().id] == [12, 14])
        #expect(server.requests.map { $0.method + $0.text } == ["A", "Bob"].map { #"\#(method){"name":"\#($0)"}"# })
    }

    @Test("A reply without a body is a success, and stands for what was sent")
    func noContent() async throws {
        let server = try HTTPServer.replying(.json("", status: 204))
        #expect(try await server.api.source(Profile.self, method: .put, at: "a") { Profile.ann }.load() == .ann)
        #expect(try await server.api.source(RESTEmpty.self, method: .delete, at: "a").load() == RESTEmpty())
        #expect(try await server.api.source(Profile?.self, method: .delete, at: "a").load() == nil)
        #expect(
            try await storageError { try await server.api.source(Profile.self, at: "a").load() }?.code == .undecodable)
    }

    @Test("A load fetches again, with the validator, once the value is older than its maximum age")
    func maxAge() async throws {
        let server = try HTTPServer.replying(.profile("Ann", ["ETag": #""1""#]), Reply(304))
        let clock = TestStorageClock()
        let source = RESTService(baseURL: server.url, clock: clock).source(Profile.self, at: "a", maxAge: .seconds(10))
        for (seconds, count) in [(0, 1), (9, 1), (1, 2), (9, 2), (1, 3)] {
            clock.advance(by: .seconds(seconds))
            #expect(try await source.load() == .ann && server.requests.count == count)
        }
        #expect(server.sent("if-none-match") == ["-", #""1""#, #""1""#])
    }

    @Test("A failure keeps the value and shows in the state; a 404 removes it")
    func failures() async throws {
        let server = try HTTPServer.replying(.profile(), Reply(500), .json("["), .profile("Bob"), Reply(404))
        let source = server.api.source(Profile.self, at: "a")
        try await source.load()
        for code in [StorageError.Code.unavailable, .undecodable] {
            #expect(try await storageError { try await source.reload() }?.code == code)
            #expect(source.value == .ann && (source.state.error as? StorageError)?.code == code)
        }
        #expect(try await source.reload() == .bob && source.state.error == nil)
        #expect(try await storageError { try await source.reload() }?.code == .notFound && source.value == nil)
        #expect(try await source.retrieveIfPresent() == nil)
    }

    @Test("A slow reply replaces neither a later reply nor a later write", arguments: [true, false])
    func lateReply(isReloaded: Bool) async throws {
        let pause = Pause()
        let server = try HTTPServer.counting { index, _ in
            if index == 0 { try await pause.hold() }
            return .profile(index == 0 ? "Ann" : "Bob")
        }
        let source = server.api.source(Profile.self, at: "a")
        async let slow = source.load()
        try await pause.waitUntilReached()
        if isReloaded { try await source.reload() } else { try await source.set(.bob) }
        pause.release()
        #expect(try await slow == .bob && source.value == .bob)
    }

    @Test("A source is a single-key storage, whose writes stay local")
    func asStorage() async throws {
        let server = try HTTPServer.replying(.profile())
        let storage: Storage<SingleKey, Profile> = server.api.source(Profile.self, at: "a").asStorage()
        #expect(storage.peek() == nil)
        var values = storage.values().makeAsyncIterator()
        #expect(try await values.next() == .ann)
        try await storage.update { $0.visits = 1 }
        #expect(try await values.next() == Profile(name: "Ann", visits: 1) && server.log == ["GET /a"])
        try await storage.remove()
        #expect(try await storage.retrieve() == .ann && server.log == ["GET /a", "GET /a"])
    }

    @Test("The laws of an overlay hold", arguments: [true, false])
    func laws(isKept: Bool) async throws {
        let api = try StubTransport { _ in RESTResponse(status: 200, body: Data("7".utf8)) }.service()
        try await checkStorageLaws(
            keys: [SingleKey()], values: [1, 2, 3], options: .init(backValues: [SingleKey(): 7])
        ) {
            api.source(Int.self, at: "a", keptIn: isKept ? MemoryStorage<String, Int>().singleKey("a") : nil)
        }
    }

    @Test("In place, an omitted field is kept, a null one cleared, and an unknown one ignored")
    func inPlace() async throws {
        let server = try HTTPServer.replying(
            .json(#"{"name": "Ann", "bio": "Hi", "visits": 1}"#), .json(#"{"visits": 2, "extra": []}"#),
            .json(#"{"bio": null}"#), .json(#"{"name": null}"#))
        let source = server.api.source(Profile.self, at: "a", loading: .inPlace)
        try await source.load()
        #expect(try await source.reload() == Profile(name: "Ann", bio: "Hi", visits: 2))
        #expect(try await source.reload() == Profile(name: "Ann", visits: 2))
        #expect(
            try await storageError { try await source.reload() }?.code == .undecodable && source.value?.name == "Ann")
    }
}
