import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import LarderREST

@Suite("Streaming", .throttled)
struct StreamingTests {
    @Test("A reader that is behind holds the server up, and then gets every byte", arguments: TransportKind.allCases)
    func pacedDownload(kind: TransportKind) async throws {
        let body = Data.numbered(count: 48 << 20)
        let server = try HTTPServer.replying(Reply(200, headers: ["ETag": "1"], body: body))
        let copy = try await Carrier(kind.make()).stream(RESTRequest(url: server.url)) { reply in
            #expect(reply.head.status == 200 && reply.head.headers["ETag"] == "1")
            try await eventually { server.wasHeldUp }
            let first = try #require(try await reply.nextChunk())
            #expect(first.count < body.count / 2)
            return try await first + reply.collected(limit: .max).body
        }
        #expect(copy == body && server.sent("accept-encoding") == ["identity"])
    }

    @Test(
        "A reader that leaves early closes the connection, also while it is paused", arguments: TransportKind.allCases)
    func leavingEarly(kind: TransportKind) async throws {
        let server = try HTTPServer.replying(Reply(200, body: Data(count: 48 << 20)))
        let carrier = Carrier(kind.make())
        await #expect(throws: TestFailure()) {
            try await carrier.stream(RESTRequest(url: server.url)) { _ in
                try await eventually { server.wasHeldUp }
                throw TestFailure()
            }
        }
        try await eventually { server.openConnectionCount == 0 }
        #expect(server.requests.count == 1)
        withExtendedLifetime(carrier) {}
    }

    @Test("A body that is cut gives what came, and then an error", arguments: TransportKind.allCases)
    func cutDownload(kind: TransportKind) async throws {
        let server = try HTTPServer.replying(
            .raw("HTTP/1.1 206 Part\r\nContent-Length: 9\r\n\r\nabcd".utf8, thenClosing: true))
        var received = Data()
        await #expect(throws: URLError.self) {
            try await Carrier(kind.make()).stream(RESTRequest(url: server.url, headers: ["Range": "bytes=1-"])) {
                reply in
                while let chunk = try await reply.nextChunk() { received += chunk }
            }
        }
        #expect(received == Data("abcd".utf8) && server.sent("range") == ["bytes=1-"])
    }

    @Test("A file is sent whole, with its progress", arguments: TransportKind.allCases, [0, 3 << 20])
    func upload(kind: TransportKind, size: Int) async throws {
        let (server, folder, totals) = (try HTTPServer.replying(Reply(201)), try TemporaryFolder(), Recorder<Int64>())
        try Data.numbered(count: size).write(to: folder["a b"])
        let upload = Upload(file: folder["a b"], onProgress: totals.add)
        let status = try await Carrier(kind.make()).stream(RESTRequest(.put, url: server.url), from: upload) {
            $0.head.status
        }
        #expect(status == 201 && server.requests.map(\.body) == [Data.numbered(count: size)])
        #expect(server.sent("content-length") == ["\(size)"] && server.sent("transfer-encoding") == ["-"])
        #expect(totals.all == totals.all.sorted() && totals.all.last ?? 0 == Int64(size))
    }

    @Test("A file is read no faster than the server takes it, and a stall times out", arguments: TransportKind.allCases)
    func stalledUpload(kind: TransportKind) async throws {
        let (server, folder, totals) = (try DeafServer(), try TemporaryFolder(), Recorder<Int64>())
        try Data().write(to: folder["a"])
        try FileHandle(forWritingTo: folder["a"]).truncate(atOffset: 1 << 30)
        let request = RESTRequest(.put, url: try Loopback.url(port: server.port))
        let error = await #expect(throws: URLError.self) {
            try await withDeadline(after: .milliseconds(300)) {
                try await Carrier(kind.make()).stream(request, from: Upload(file: folder["a"], onProgress: totals.add))
                { _ in }
            }
        }
        #expect(error?.code == .timedOut && totals.all.allSatisfy { $0 < 64 << 20 })
        withExtendedLifetime(server) {}
    }

    @Test("An upload can be cancelled while its bytes flow", arguments: TransportKind.allCases)
    func cancelledUpload(kind: TransportKind) async throws {
        let (server, folder, carrier) = (try DeafServer(), try TemporaryFolder(), Carrier(kind.make()))
        try Data(count: 1 << 20).write(to: folder["a"])
        let request = RESTRequest(.put, url: try Loopback.url(port: server.port))
        for _ in 0..<200 {
            let flow = Promise<Void>()
            let upload = Upload(file: folder["a"]) { _ in flow.resolve(.success(())) }
            let sending = Task { try await carrier.stream(request, from: upload) { _ in } }
            try await flow.value()
            sending.cancel()
            await #expect(throws: CancellationError.self) { try await sending.value }
        }
        withExtendedLifetime(server) {}
    }

    @Test("What is not a readable file is refused, and nothing is sent", arguments: TransportKind.allCases)
    func unreadableUpload(kind: TransportKind) async throws {
        let (server, folder) = (try HTTPServer.replying(Reply(201)), try TemporaryFolder())
        mkfifo(folder["pipe"].path, 0o600)
        for file in [folder["missing"], folder["pipe"], folder.url] {
            let error = await #expect(throws: URLError.self) {
                try await Carrier(kind.make()).stream(RESTRequest(.put, url: server.url), from: Upload(file: file)) {
                    _ in
                }
            }
            #expect(error?.code == .cannotOpenFile && error?.isUnsent == true)
        }
        #expect(server.requests.isEmpty)
    }

    #if os(Linux) && canImport(Glibc)
    @Test("A file that shrinks while it is sent is an error", arguments: TransportKind.allCases)
    func shrinkingUpload(kind: TransportKind) async throws {
        let (server, folder) = (try HTTPServer.replying(Reply(201)), try TemporaryFolder())
        // URLSession reports progress late, so the file is too large to have been sent by then.
        try Data().write(to: folder["a"])
        try FileHandle(forWritingTo: folder["a"]).truncate(atOffset: 1 << 30)
        let upload = Upload(file: folder["a"]) { _ in truncate(folder["a"].path, 0) }
        let error = await #expect(throws: URLError.self) {
            try await Carrier(kind.make()).stream(RESTRequest(.put, url: server.url), from: upload) { _ in }
        }
        #expect(kind == .urlSession || error?.code == .requestBodyStreamExhausted)
        #expect(server.requests.isEmpty)
    }
    #endif

    @Test("A user's transport serves a stream in one piece")
    func usersTransport() async throws {
        let folder = try TemporaryFolder()
        try Data("hello".utf8).write(to: folder["a"])
        let echo = ScriptedTransport { RESTResponse(status: 200, body: $0.body ?? Data()) }
        let request = RESTRequest(.put, url: try Loopback.url(port: 1))
        let reply = try await Carrier(echo).stream(request, from: Upload(file: folder["a"])) {
            try await $0.collected(limit: 5)
        }
        #expect(reply.bodyText == "hello")
    }
}
