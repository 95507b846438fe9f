import Foundation
import Larder
import LarderREST
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Requests", .throttled)
struct RequestTests {
    @Test("Segments and query values stay in their place, and are sent as given")
    func escaping() async throws {
        let server = try HTTPServer.replying(Reply(204))
        let api = RESTService(baseURL: try #require(URL(string: "\(server.url)/v1/?key=1")))
        let folder: RESTPath = "a b/\("x/y")"
        try await api.send(.get, to: "/\(folder)/\("../c?d#e%2F;")/\("e\u{301}")?n=\("1&m")", query: ["q&": "a+b &c=#"])
        try await api.send(.get, to: "100%\(20)")
        #expect(
            server.log == [
                "GET /v1/a%20b/x%2Fy/..%2Fc%3Fd%23e%252F%3B/e%CC%81?key=1&n=1%26m&q%26=a%2Bb%20%26c%3D%23",
                "GET /v1/100%2520?key=1",
            ])
    }

    @Test("A raw value is sent as it is stored, an optional as what it wraps, and nil not at all")
    func spellings() async throws {
        enum Shelf: Int { case poetry = 7 }
        let server = try HTTPServer.replying(Reply(204))
        func path(_ shelf: some Any) -> RESTPath { "\(shelf)" }
        try await server.api.send(.get, to: "\(Shelf.poetry)/\(path(Shelf?(.poetry)))")
        let error = try await storageError { try await server.api.send(.get, to: "shelves/\(path(Shelf?.none))") }
        #expect(error?.code == .invalidArgument)
        #expect(server.log == ["GET /7/7"])
    }

    @Test("What cannot stay in its place is refused, and nothing is sent")
    func refusals() async throws {
        let server = try HTTPServer.replying(.profile())
        var errors: [StorageError?] = []
        for key in ["", ".", ".."] {
            errors.append(try await storageError { try await server.api.profiles().remove(forKey: key) })
        }
        for headers: RESTHeaders in [
            ["A": "1\r\nB: 2"], ["A": "1\n"], ["A": "\0"], ["A: 1": "2"], ["Content-Length": "0"],
        ] {
            errors.append(
                try await storageError {
                    try await server.api.send(.get, to: "", options: RESTOptions(headers: headers))
                })
        }
        errors.append(try await storageError { try await server.api.send(RESTMethod(rawValue: "GET /x"), to: "") })
        errors.append(try await storageError { try await server.api.send(.get, to: "", body: Data([1])) })
        errors.append(try await storageError { try await RESTService().send(.get, to: "a") })
        let folder = try TemporaryFolder()
        errors.append(try await storageError { try await RESTService().dataStorage().retrieve(forKey: folder["a"]) })
        #expect(errors.map { $0?.code } == Array(repeating: .invalidArgument, count: 12))
        #expect(server.requests.isEmpty)
    }

    @Test("The service's transformers run first, then those of the one request")
    func transformers() async throws {
        func options(_ mark: String) -> RESTOptions {
            RESTOptions(
                headers: ["X-Last": mark],
                requestTransformers: [{ $0.headers["X-Trail"] = ($0.headers["X-Trail"] ?? "") + mark }],
                responseTransformers: [{ $0.body += Data(mark.utf8) }])
        }
        let server = try HTTPServer.replying(Reply(200))
        let api = RESTService(baseURL: server.url, options: options("s"))
        let bodies = [try await api.send(.get, to: "", options: options("r")), try await api.send(.get, to: "")]
        #expect(bodies.map { String(decoding: $0.body, as: UTF8.self) } == ["sr", "s"])
        #expect(server.sent("x-trail") == ["sr", "s"] && server.sent("x-last") == ["r", "s"])

        let failing = RESTOptions(requestTransformers: [{ _ in throw TestFailure() }])
        let error = try await storageError { try await api.send(.get, to: "", options: failing) }
        #expect(error?.code == .rejected && error?.underlyingError is TestFailure)
    }

    @Test("A deadline of less than a second ends a request that is never answered")
    func deadline() async throws {
        let server = try HTTPServer { _ in
            try await Pause().hold()
            return Reply(200)
        }
        let profiles = server.api.profiles(RESTOptions(timeout: .milliseconds(50)))
        let error = try await storageError { try await profiles.retrieve(forKey: "a") }
        #expect(error?.code == .unavailable && (error?.underlyingError as? URLError)?.code == .timedOut)
        #expect(error?.isOutcomeUnknown == false)
        // On a busy machine the deadline can pass before the request has left, and the outcome is then known.
        try await eventually {
            let removal = try #require(try await storageError { try await profiles.remove(forKey: "a") })
            #expect(removal.isOutcomeUnknown || server.requests.allSatisfy { $0.method == "GET" })
            return removal.isOutcomeUnknown
        }
    }

    @Test("Cancelling throws CancellationError and closes the connection")
    func cancellation() async throws {
        let (pause, ended) = (Pause(), Recorder<Bool>())
        let server = try HTTPServer { _ in
            defer { ended.add(true) }
            try await pause.hold()
            return Reply(200)
        }
        let task = Task { try await server.api.profiles().retrieve(forKey: "a") }
        try await pause.waitUntilReached()
        task.cancel()
        await #expect(throws: CancellationError.self) { try await task.value }
        try await eventually { !ended.all.isEmpty }
        server.stop()
    }

    @Test("Requests that are cancelled at any moment leave the others whole")
    func cancellingAtRandom() async throws {
        let server = try HTTPServer { request in
            switch request.path {
            case "/0": Reply(302, headers: ["Location": "/2"])
            case "/1": Reply(401, headers: ["WWW-Authenticate": #"Basic realm="x""#])
            default: Reply(200, body: Data(count: 50_000))
            }
        }
        try await concurrently(4) { worker in
            var random = SeededGenerator(seed: UInt64(worker))
            for index in 0..<50 {
                let doomed = Task { try await server.api.send(.get, to: "\(index % 3)") }
                try await Task.sleep(for: .microseconds(Int.random(in: 0..<4_000, using: &random)))
                doomed.cancel()
            }
            #expect(try await server.api.send(.get, to: "0").body.count == 50_000)
        }
    }

    @Test("A reply or a payload past the body limit is refused")
    func bodyLimit() async throws {
        let server = try HTTPServer { request in
            // The longest is announced but never sent in full, so only refusing early can end it.
            Reply(200, headers: ["Content-Length": String(request.path.dropFirst())], body: Data(count: 100))
        }
        func send(_ size: Int, limit: Int, body: Data? = nil) async throws -> StorageError.Code? {
            try await storageError {
                try await server.api.send(.put, to: "\(size)", body: body, options: RESTOptions(bodyLimit: limit))
            }?.code
        }
        #expect(try await [send(100, limit: 100), send(100, limit: 99)] == [nil, .limitExceeded])
        #expect(try await send(1 << 40, limit: 1_000) == .limitExceeded)
        #expect(try await send(100, limit: 100, body: Data(count: 101)) == .limitExceeded && server.requests.count == 3)
    }

    @Test("Another transport can carry the requests, under the same deadline and limit")
    func transport() async throws {
        let api = try StubTransport { request in
            if request.url.path() == "/profiles/slow" { try await Pause().hold() }
            return RESTResponse(status: 200, body: Data(#"{"name": "Ann"}"#.utf8))
        }.service()
        #expect(try await api.profiles().retrieve(forKey: "a") == .ann)
        let limited = try await storageError { try await api.profiles(RESTOptions(bodyLimit: 5)).retrieve(forKey: "a") }
        let late = try await storageError {
            try await api.profiles(RESTOptions(timeout: .zero)).retrieve(forKey: "slow")
        }
        #expect(limited?.code == .limitExceeded && late?.code == .unavailable)
    }

    @Test("A value is sent and its reply is read in the service's format, or the request's")
    func codable() async throws {
        struct Order: Codable, Equatable { var itemCount: Int }
        let server = try HTTPServer { $0.body.isEmpty ? .json(#"{"itemCount": 3}"#) : .json($0.text) }
        let api = RESTService(
            baseURL: server.url, options: RESTOptions(format: RESTFormat(envelope: "data", writesSnakeCase: true)))
        let (order, plain) = (Order(itemCount: 2), RESTOptions(format: RESTFormat()))
        #expect(try await api.send(.post, to: "orders", json: order, returning: Order.self) == order)
        #expect(try await api.send(.patch, to: "a", query: ["b": "c"], json: order, options: plain).status == 200)
        #expect(try await api.send(.get, to: "a", returning: Order.self, options: plain).itemCount == 3)
        #expect(server.log == ["POST /orders", "PATCH /a?b=c", "GET /a"])
        #expect(server.requests.map(\.text) == [#"{"data":{"item_count":2}}"#, #"{"itemCount":2}"#, ""])
        #expect(server.sent("content-type") == ["application/json", "application/json", "-"])
    }

    @Test("A value that cannot be encoded is not sent, and a reply that cannot be used comes with its error")
    func codableFailures() async throws {
        let server = try HTTPServer.replying(.json("{}", status: 201), .json("1", status: 422))
        var errors: [StorageError?] = []
        for number in [Double.nan, 1, 1] {
            errors.append(
                try await storageError { try await server.api.send(.post, to: "", json: number, returning: Int.self) })
        }
        #expect(errors.map { $0?.code } == [.unencodable, .undecodable, .rejected])
        #expect(errors.map { $0?.response?.status } == [nil, 201, 422])
    }

    @Test(
        "A link is escaped where it must be, and only there",
        arguments: [
            ("?page[n]=2&cursor=a%3D", "https://127.0.0.1/a/b?page%5Bn%5D=2&cursor=a%3D"),
            ("c d/e%2Ff?g=100%", "https://127.0.0.1/a/c%20d/e%2Ff?g=100%25"),
            ("/caf\u{E9}%20x?q={a|b}%26", "https://127.0.0.1/caf%C3%A9%20x?q=%7Ba%7Cb%7D%26"),
            (" https://[::1]:8/x[1]%3F#y z ", "https://[::1]:8/x%5B1%5D%3F#y%20z"),
            ("//[::1]?a[]=%2B", "https://[::1]?a%5B%5D=%2B"),
            ("../c?next=https://d/[%41]", "https://127.0.0.1/c?next=https://d/%5B%41%5D"),
        ])
    func links(reference: String, target: String) async throws {
        let server = ScriptedTransport { _ in RESTResponse(json: "[]") }
        let api = RESTService(baseURL: try #require(URL(string: "https://127.0.0.1")), transport: server)
        server.replyToNext(.get, "/a/b", with: RESTResponse(status: 302, headers: ["Location": reference]))
        try await api.send(.get, to: "a/b")
        server.replyToNext(.get, "/a/b", with: RESTResponse(headers: ["Link": "<\(reference)>; rel=next"], json: "[]"))
        _ = try await api.storage(Int.self, listing: RESTListing<Int>(at: "a/b")) { "\($0)" }.keys().collect()
        #expect(
            server.requests.map(\.url.absoluteString)
                == Array(repeating: ["https://127.0.0.1/a/b", target], count: 2).flatMap(\.self))
    }

    @Test(
        "Retry-After is honoured up to a cap",
        arguments: [(429, "7", 7), (503, "Tue, 01 Jan 2030 00:00:12 GMT", 12), (503, "99999999999999999999999", 30)])
    func retryAfter(status: Int, value: String, seconds: Int) async throws {
        let (server, clock) = (
            try HTTPServer.replying(Reply(status, headers: ["Retry-After": value]), .profile()), TestStorageClock()
        )
        async let profile = server.api.profiles().withClock(clock).retrieve(forKey: "a")
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(seconds - 1))
        #expect(clock.sleeperCount == 1)
        clock.advance(by: .seconds(1))
        #expect(try await profile == .ann)
    }

    @Test("Retries are few, need a Retry-After that makes sense, and repeat a POST only when asked")
    func retryLimits() async throws {
        let cases: [(RESTMethod, String, RESTRetry?, Int)] = [
            (.get, "0", nil, 3), (.put, "0", RESTRetry(attempts: 2), 2), (.get, "0", .never, 1), (.get, "soon", nil, 1),
            (.get, "-5", nil, 1), (.post, "0", nil, 1), (.patch, "0", nil, 1),
            (.post, "0", RESTRetry(includesPostAndPatch: true), 3),
        ]
        for (method, value, retry, count) in cases {
            let server = try HTTPServer.replying(Reply(503, headers: ["Retry-After": value]))
            let error = try await storageError {
                try await server.api.send(method, to: "", options: RESTOptions(retry: retry))
            }
            #expect(error?.code == .unavailable && server.requests.count == count, "\(method) \(value)")
        }
    }

    @Test("A redirect keeps or drops the method and the payload as its status says")
    func redirects() async throws {
        let server = try HTTPServer { request in
            request.path == "/end"
                ? Reply(200, body: Data((request.method + request.text).utf8))
                : Reply(
                    Int(request.path.dropFirst()) ?? 302,
                    headers: ["Location": request.path == "/loop" ? "loop" : "end"])
        }
        let cases: [(RESTMethod, Int, String)] = [
            (.post, 302, "GET"), (.put, 301, "PUT!"), (.put, 303, "GET"), (.post, 307, "POST!"), (.post, 308, "POST!"),
        ]
        for (method, status, expected) in cases {
            #expect(
                try await server.api.send(method, to: "\(status)", body: Data("!".utf8)).body == Data(expected.utf8))
        }
        #expect(try await storageError { try await server.api.send(.get, to: "loop") }?.code == .rejected)
    }

    @Test("A write that a redirect has turned into a GET is never sent again", arguments: [401, 404, 412, 503])
    func redirectedWrite(status: Int) async throws {
        let server = try HTTPServer.counting { index, request in
            if request.method != "GET" { return index < 5 ? Reply(303, headers: ["Location": "/done"]) : Reply(204) }
            return request.path == "/done"
                ? Reply(status, headers: ["Retry-After": "0"]) : .profile("Ann", ["ETag": #""\#(index)""#])
        }
        let api = RESTService(baseURL: server.url, credential: .bearer("old")) { .bearer("new") }
        let posting = try await storageError { try await api.send(.post, to: "orders") }
        let updating = try await storageError { try await api.profiles().update(forKey: "a") { $0.visits = 1 } }
        #expect(posting?.code == .rejected && updating?.code == .rejected && updating?.response?.status == status)
        #expect(server.log == ["POST /orders", "GET /done", "GET /profiles/a", "PUT /profiles/a", "GET /done"])
    }

    @Test("A redirect never leads away from HTTPS, or from HTTP", arguments: ["http://127.0.0.1/", "file:///a"])
    func downgrade(location: String) async throws {
        let seen = Recorder<URL>()
        let api = try StubTransport { request in
            seen.add(request.url)
            return RESTResponse(status: 302, headers: ["Location": location])
        }.service()
        #expect(try await storageError { try await api.send(.get, to: "a") }?.code == .rejected && seen.all.count == 1)
    }
}
