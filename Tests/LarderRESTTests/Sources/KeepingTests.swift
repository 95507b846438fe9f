import Foundation
import Larder
import LarderEntities
import LarderREST
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Keeping a source's value", .throttled)
struct KeepingTests {
    let folder: TemporaryFolder

    init() throws { folder = try TemporaryFolder() }

    var disk: Storage<String, Profile> { DiskStorage(directory: folder.url).mapJSONObject(Profile.self) }

    @Test("After a restart, the kept value shows while the source refreshes, and while it is offline")
    func restart() async throws {
        let pause = Pause()
        let server = try HTTPServer.counting { index, _ in
            if index > 0 { try await pause.hold() }
            return .profile(index == 0 ? "Ann" : "Bob")
        }
        func launch() -> RESTSource<Profile> { server.api.source(Profile.self, at: "me", keptIn: disk.singleKey("me")) }
        for _ in 0..<2 { try await launch().load() }
        #expect(server.requests.count == 1)

        var values = launch().values().makeAsyncIterator()
        #expect(try await values.next() == .ann)
        pause.release()
        #expect(try await values.next() == .bob)

        server.stop()
        let offline = await launch().states.first { $0.error != nil }
        #expect(offline?.value == .bob && (offline?.error as? StorageError)?.code == .unavailable)
    }

    @Test("The age of a kept value counts from when it was loaded")
    func age() async throws {
        let (server, clock) = (try HTTPServer.replying(.profile()), TestStorageClock())
        for (seconds, count) in [(0, 1), (59, 1), (1, 2)] {
            clock.advance(by: .seconds(seconds))
            try await RESTService(baseURL: server.url, clock: clock)
                .source(Profile.self, at: "me", maxAge: .seconds(60), keptIn: disk.singleKey("me")).load()
            #expect(server.requests.count == count)
        }
    }

    @Test("A loaded value is never pushed on, and no-store is never kept")
    func copies() async throws {
        let server = try HTTPServer.replying(.profile(), .profile("Bob", ["Cache-Control": "no-store"]))
        let (front, pushed) = (MemoryStorage<String, Profile>(), MemoryStorage<String, Profile>())
        let me = server.api.source(Profile.self, at: "me", keptIn: front.pushing(to: pushed).singleKey("me"))
        try await me.load()
        #expect(front.peek(forKey: "me") == .ann && pushed.peek(forKey: "me") == nil)
        #expect(try await me.reload() == .bob && front.peek(forKey: "me") == nil)
        #expect(try await me.load() == .bob && server.requests.count == 2)
    }

    @Test("A storage that fails is reported, and the server still answers")
    func failingStorage() async throws {
        let (server, reports) = (try HTTPServer.replying(.profile()), Recorder<Int>())
        let broken = Storage<SingleKey, Profile>(
            retrieve: { _ in throw TestFailure() }, set: { _, _ in throw TestFailure() }, remove: { _ in })
        let me = server.api.source(Profile.self, at: "me", keptIn: broken).onBackgroundFailure { _ in reports.add(1) }
        #expect(try await me.retrieve() == .ann && reports.all.count == 2)
        #expect(try await storageError { try await me.set(.bob) } != nil && me.peek() == .ann)
    }

    @Test("A list follows its items, and a slow reply does not undo a change to one")
    func list() async throws {
        let pause = Pause()
        let server = try HTTPServer.counting { index, _ in
            if index == 1 { try await pause.hold() }
            return .json(
                #"[{"id": 2, "title": "\#(index)"}, {"id": 1, "title": "\#(index)"}]"#, headers: ["ETag": #""1""#])
        }
        let posts = MemoryStorage<Int, Post>()
        let feed = server.api.source(
            [Post].self, at: "posts", keptIn: posts.list(order: MemoryStorage<SingleKey, [Int]>()))
        try await feed.load()
        async let refreshed = feed.reload()
        try await pause.waitUntilReached()
        try await posts.update(forKey: 1) { $0.title = "mine" }
        try await eventually { feed.value?.map(\.title) == ["0", "mine"] }
        pause.release()
        #expect(try await refreshed.map(\.title) == ["1", "mine"])
        try await posts.remove(forKey: 2)
        #expect(try await feed.load().map(\.id) == [1])
        try await feed.reload()
        #expect(server.sent("if-none-match") == ["-", #""1""#, "-"])
    }

    @Test("A list's slow reply does not undo an edit that another source made to an item", arguments: [true, false])
    func editedItem(isEntity: Bool) async throws {
        let pause = Pause()
        let server = try HTTPServer { request in
            guard request.path == "/posts" else { return request.method == "GET" ? .json(#"{"id": 7}"#) : Reply(204) }
            try await pause.hold()
            return .json(#"[{"id": 7, "title": "old"}, {"id": 8, "title": "other"}]"#)
        }
        let posts =
            isEntity
            ? EntityStore(persistingTo: MemoryStorage<String, Data>()).storage(for: Post.self)
            : MemoryStorage<Int, Post>().asStorage()
        let feed = server.api.source(
            [Post].self, at: "posts", keptIn: posts.list(order: MemoryStorage<SingleKey, [Int]>()))
        async let loaded = feed.load()
        try await pause.waitUntilReached()
        try await server.api.source(Post.self, at: "posts/7", keptIn: posts.singleKey(7)).patch { $0.title = "mine" }
        pause.release()
        #expect(try await loaded.map(\.title) == ["mine", "other"])
    }

    @Test("A no-store list outlasts changes to the storage of its items, and an update keeps none of them")
    func noStoreList() async throws {
        let server = try HTTPServer.replying(.json(#"[{"id": 1}]"#, headers: ["Cache-Control": "no-store"]))
        let (posts, order) = (MemoryStorage<Int, Post>(), MemoryStorage<SingleKey, [Int]>())
        let feed = server.api.source([Post].self, at: "posts", keptIn: posts.list(order: order))
        try await feed.load()
        try await posts.set(Post(id: 2), forKey: 2)
        #expect(try await feed.load() == [Post(id: 1)] && server.requests.count == 1)
        try await feed.update { $0[0].title = "mine" }
        #expect(feed.value == [Post(id: 1, title: "mine")] && posts.peek(forKey: 1) == nil && order.peek() == nil)
    }

    @Test("After a logout during slow requests, nothing of the first account remains or is sent")
    func logOut() async throws {
        let pause = Pause()
        let server = try HTTPServer { request in
            let user = request.headers["authorization"]?.dropFirst(7) ?? "nobody"
            if user == "ann", request.path.hasSuffix("slow") || request.method == "PATCH" { try await pause.hold() }
            return .profile(String(user))
        }
        let api = RESTService(baseURL: server.url, credential: .bearer("ann")) { .bearer("ann") }
        let (cache, unnamed) = (
            disk.combined(with: api.profiles()), MemoryStorage<String, Profile>().combined(with: api.profiles())
        )
        let me = api.source(Profile.self, at: "me", keptIn: disk.singleKey("me"))
        let slow = api.source(Profile.self, at: "slow", keptIn: disk.singleKey("slow-source"))
        try await api.source(Profile.self, at: "gone", keptIn: disk.singleKey("gone")).load()
        _ = try await (cache.retrieve(forKey: "a"), unnamed.retrieve(forKey: "a"))
        var values = me.values().makeAsyncIterator()
        #expect(try await values.next()??.name == "ann")

        let calls: [@Sendable () async throws -> Void] = [
            { try await slow.load() }, { _ = try await cache.retrieve(forKey: "slow") },
            { try await unnamed.set(.ann, forKey: "too-slow") }, { try await me.patch { $0.bio = "ann" } },
            { try await me.patch { $0.visits = 1 } },
        ]
        async let codes = concurrently(calls.count) { try await storageError(calls[$0])?.code }
        try await pause.waitUntilReached(times: 4)
        try await eventually { me.value == Profile(name: "ann", bio: "ann", visits: 1) }
        let sentBefore = server.requests.count
        try await api.logOut(wiping: cache)
        pause.release()

        #expect(try await Set(codes) == [.accessDenied])
        #expect(try await values.next() == .some(nil))
        #expect(try await disk.keys().collect().isEmpty && slow.value == nil && unnamed.peek(forKey: "a") == nil)
        api.logIn(.bearer("bob"))
        #expect(try await me.load() == Profile(name: "bob"))
        #expect(server.sent("authorization").dropFirst(sentBefore) == ["Bearer bob"])

        server.stop()
        let relaunched = server.api.source(Profile.self, at: "slow", keptIn: disk.singleKey("slow-source"))
        #expect(try await storageError { try await relaunched.load() }?.code == .unavailable && relaunched.value == nil)
        #expect(try await disk.keys().collect() == ["me"])
    }

    @Test("A logout deletes nothing on the server, drops a late refresh, and goes on past a storage that fails")
    func logOutEdges() async throws {
        let (server, pause) = (try HTTPServer.replying(Reply(401)), Pause())
        let api = RESTService(baseURL: server.url, credential: .bearer("old")) {
            try? await pause.hold()
            return .bearer("late")
        }
        let (front, unclearable) = (MemoryStorage<Int, Post>(), disk.mapKeys(to: Int.self) { "\($0)" })
        let posts = front.combined(
            with: api.storage(Post.self, listing: RESTListing<Int>(at: "posts")) { "posts/\($0)" })
        try await front.set(Post(id: 1), forKey: 1)
        async let refused = storageError { try await api.send(.get, to: "a") }
        try await pause.waitUntilReached()
        #expect(try await storageError { try await api.logOut(wiping: unclearable, posts) }?.code == .unsupported)
        #expect(try await refused?.code == .accessDenied && front.peek(forKey: 1) == nil)
        _ = try await storageError { try await api.send(.get, to: "b") }
        #expect(server.log == ["GET /a", "GET /b"] && server.sent("authorization") == ["Bearer old", "-"])
    }
}
