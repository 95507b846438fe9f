import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import LarderREST

@Suite("Deadlines and outcomes", .throttled)
struct DeadlineTests {
    /// The server's steps add up to more than the timeout, while each stays far below it.
    private static let (timeout, step, steps) = (Duration.seconds(2), Duration.milliseconds(50), 45)

    @Test("Waiting for a connection is not the server's delay")
    func waitingInLine() async throws {
        let server = try HTTPServer { _ in
            try await Task.sleep(for: Self.step)
            return Reply(204)
        }
        let services = TransportKind.allCases.map {
            RESTService(
                baseURL: server.url, options: RESTOptions(timeout: Self.timeout), transport: $0.make(connectionLimit: 1)
            )
        }
        let statuses = try await concurrently(Self.steps * services.count) {
            try await services[$0 % services.count].send(.get, to: "a").status
        }
        #expect(statuses.allSatisfy { $0 == 204 } && Set(server.requests.map(\.connection)).count == services.count)
    }

    @Test("A request that is overtaken on its way to the transport waits behind those that overtook it")
    func overtaken() async throws {
        let (traffic, origin) = (Traffic(connectionLimit: 1), try #require(try Loopback.url(port: 1).origin))
        let (onItsWay, replies) = (Pause(), (0...Self.steps).map { _ in Pause() })
        async let overtaken: Void = withDeadline(after: Self.timeout) {
            try await traffic.run(to: origin, under: Deadline.current) { didStart in
                try await onItsWay.hold()
                didStart()
                try await replies[Self.steps].hold()
            }
        }
        try await onItsWay.waitUntilReached()
        async let others: [Void] = concurrently(Self.steps) { number in
            try await traffic.run(to: origin, under: nil) { didStart in
                didStart()
                try await replies[number].hold()
            }
        }
        for reply in replies.dropLast() { try await reply.waitUntilReached() }
        onItsWay.release()
        for reply in replies {
            try await Task.sleep(for: Self.step)
            reply.release()
        }
        #expect(try await others.count == Self.steps)
        try await overtaken
    }

    @Test("A silent server fails the requests that wait for a connection too", arguments: TransportKind.allCases)
    func silentLine(kind: TransportKind) async throws {
        let pause = Pause()
        let server = try HTTPServer { _ in
            try await pause.hold()
            return Reply(204)
        }
        let api = RESTService(baseURL: server.url, transport: kind.make(connectionLimit: 1))
        async let first = api.send(.post, to: "first")
        try await pause.waitUntilReached()
        // Only libcurl says when a request leaves. On a busy machine the time can be up before URLSession has it.
        try await eventually {
            let error = try await storageError {
                try await api.send(.post, to: "second", options: RESTOptions(timeout: .milliseconds(50)))
            }
            #expect(error?.urlCode == .timedOut && (kind == .urlSession || error?.isOutcomeUnknown == false))
            return error?.isOutcomeUnknown == (kind == .urlSession)
        }
        pause.release()
        _ = try await first
        try await api.send(.post, to: "third")
        #expect(kind == .urlSession || server.log == ["POST /first", "POST /third"])
    }

    @Test("A request that hangs times out while others are answered", arguments: TransportKind.allCases)
    func hangingAmongOthers(kind: TransportKind) async throws {
        let server = try HTTPServer { request in
            if request.path == "/hang" { try await Pause().hold() }
            return Reply(204)
        }
        let api = RESTService(baseURL: server.url, transport: kind.make(connectionLimit: 2))
        let others = Task {
            try await concurrently(4) { _ in
                while true { try await api.send(.get, to: "a") }
            }
        }
        defer { others.cancel() }
        try await eventually { server.requests.count > 4 }
        let error = try await storageError {
            try await api.send(.get, to: "hang", options: RESTOptions(timeout: .milliseconds(100)))
        }
        #expect(error?.urlCode == .timedOut)
    }

    @Test("A stream outlasts the timeout for as long as it moves")
    func slowStream() async throws {
        let server = try HTTPServer.replying(Reply(200, body: Data([1])))
        let chunks = try await withDeadline(after: Self.timeout) {
            try await Carrier(RESTService.defaultTransport).stream(RESTRequest(url: server.url)) { reply in
                var chunks: [Data?] = []
                for _ in 0..<Self.steps {
                    try await Task.sleep(for: Self.step)
                    chunks.append(try await reply.nextChunk())
                }
                return chunks
            }
        }
        #expect(chunks.compactMap(\.self) == [Data([1])])
    }

    @Test("A request that waits for a stream's connection lasts for as long as that stream moves")
    func behindStream() async throws {
        // More than a transport takes in unasked, so the stream keeps its connection.
        let server = try HTTPServer { Reply(200, body: Data(count: $0.path == "/file" ? 16 << 20 : 0)) }
        let carrier = Carrier(try #require(TransportKind.allCases.last).make(connectionLimit: 1))
        let pause = Pause()
        async let streamed: Void = withDeadline(after: Self.timeout) {
            try await carrier.stream(RESTRequest(url: server.url.appending(path: "file"))) { reply in
                try await pause.hold()
                for _ in 0..<Self.steps {
                    try await Task.sleep(for: Self.step)
                    // Taking the next bytes would soon end the reply.
                    Deadline.current?.restart()
                }
                while try await reply.nextChunk() != nil {}
            }
        }
        try await pause.waitUntilReached()
        pause.release()
        let waiter = try await withDeadline(after: Self.timeout) {
            try await carrier.send(RESTRequest(url: server.url), bodyLimit: 1)
        }
        try await streamed
        #expect(waiter.status == 200)
    }

    @Test("A write that never left has a known outcome, and any other without a reply has not")
    func outcomes() async throws {
        let unsent: [URLError.Code] = [
            .dataNotAllowed, .internationalRoamingOff, .callIsActive, .appTransportSecurityRequiresSecureConnection,
            .notConnectedToInternet, .cannotFindHost, .cannotConnectToHost, .secureConnectionFailed,
            .serverCertificateUntrusted, .serverCertificateHasBadDate, .clientCertificateRequired, .unsupportedURL,
        ]
        for code in unsent + [.timedOut, .networkConnectionLost, .badServerResponse, .unknown] {
            let api = try StubTransport { _ in throw URLError(code) }.service()
            let write = try await storageError { try await api.profiles().set(.ann, forKey: "a") }
            let read = try await storageError { try await api.send(RESTMethod(rawValue: "HEAD"), to: "a") }
            #expect(write?.urlCode == code && write?.isOutcomeUnknown == !unsent.contains(code), "\(code)")
            #expect(read?.isOutcomeUnknown == false)
        }
    }

    @Test("A write whose time runs out in a transformer is never sent")
    func lateTransformer() async throws {
        let (transport, isLate) = (ScriptedTransport { _ in RESTResponse(status: 204) }, Promise<Void>())
        let options = RESTOptions(
            timeout: .milliseconds(10), requestTransformers: [{ _ in try await isLate.valueIgnoringCancellation() }])
        let api = RESTService(baseURL: try Loopback.url(port: 1), transport: transport)
        let error = try await storageError { try await api.send(.post, to: "late", options: options) }
        isLate.resolve(.success(()))
        try await api.send(.post, to: "next")
        #expect(error?.urlCode == .timedOut && error?.isOutcomeUnknown == false)
        #expect(transport.requests.map { $0.url.path() } == ["/next"])
    }
}
