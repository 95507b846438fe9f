#if os(Linux) && canImport(Glibc)
import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@testable import LarderREST

@Suite("libcurl against nginx, with TLS and HTTP/2", .enabled(if: Programs.allow("nginx", "openssl")), .throttled)
struct SecureTransportTests {
    private struct Site {
        let certificate: TestCertificate
        let nginx: NginxServer
        let api: RESTService

        init(_ directives: String = "", files: [String: Data] = [:], offersHTTP2: Bool = true) async throws {
            certificate = try await TestCertificate()
            nginx = try await NginxServer(
                """
                add_header X-Protocol $server_protocol always; add_header X-Connection $connection always;
                dav_methods PUT; client_max_body_size 0; location = /echo { return 200 "$request_method $args"; }
                \(directives)
                """, files: files, certificate: certificate, offersHTTP2: offersHTTP2)
            api = RESTService(baseURL: nginx.url, transport: CurlTransport(trustedCertificates: certificate.file))
        }
    }

    @Test("Requests at once share one HTTP/2 connection, and each gets its own reply")
    func multiplexing() async throws {
        let site = try await Site()
        try await site.api.send(.get, to: "echo")
        let replies = try await concurrently(300) { try await site.api.send(.get, to: "echo?\($0)") }
        #expect(replies.map(\.bodyText) == (0..<300).map { "GET \($0)" })
        #expect(Set(replies.map { $0.headers["X-Protocol"] }) == ["HTTP/2.0"])
        #expect(Set(replies.map { $0.headers["X-Connection"] }).count == 1)
    }

    @Test("Writes at once each arrive whole")
    func concurrentWrites() async throws {
        let site = try await Site()
        try await concurrently(150) { try await site.api.send(.put, to: "f\($0)", body: .numbered(count: $0 * 1_000)) }
        #expect(
            try (0..<150).allSatisfy { try Data(contentsOf: site.nginx.file("f\($0)")) == .numbered(count: $0 * 1_000) }
        )
    }

    @Test("Large and compressed bodies, trailers, HEAD and 304 work in both versions", arguments: [true, false])
    func bodies(offersHTTP2: Bool) async throws {
        let site = try await Site(
            "location /packed { gzip on; gzip_types *; add_trailer X-Late 1; }",
            files: ["packed": Data(count: 1 << 20)],
            offersHTTP2: offersHTTP2)
        let large = Data.numbered(count: 5 << 20)
        try await site.api.send(.put, to: "large", body: large)
        let whole = try await site.api.send(.get, to: "large")
        #expect(whole.body == large && whole.headers["X-Protocol"] == (offersHTTP2 ? "HTTP/2.0" : "HTTP/1.1"))

        let head = try await site.api.send(
            RESTMethod(rawValue: "HEAD"), to: "large", options: RESTOptions(bodyLimit: 9))
        #expect(head.body.isEmpty && head.headers["Content-Length"] == "\(large.count)")
        let conditional = RESTRequest(url: site.nginx.url.appending(path: "large"), headers: ["If-None-Match": "*"])
        #expect(try await site.api.transport.send(conditional, bodyLimit: 0).status == 304)

        let packed = try await site.api.send(.get, to: "packed")
        #expect(packed.body == Data(count: 1 << 20) && packed.headers["Content-Encoding"] == "gzip")
        #expect(packed.headers["X-Late"] == nil)
    }

    @Test("A refusal that comes before the payload has been sent is the reply", arguments: [true, false])
    func earlyRefusal(offersHTTP2: Bool) async throws {
        let site = try await Site("location /small { client_max_body_size 1k; }", offersHTTP2: offersHTTP2)
        let error = try await storageError { try await site.api.send(.put, to: "small", body: Data(count: 20 << 20)) }
        #expect(error?.response?.status == 413)
    }

    @Test("Nothing is sent to a server whose certificate is not trusted, or is for another name")
    func certificates() async throws {
        let (site, other) = (try await Site(), try await TestCertificate(names: "DNS:other.test"))
        let misnamed = try await NginxServer(certificate: other)
        let cases: [(NginxServer, URL?, URLError.Code)] = [
            (site.nginx, nil, .serverCertificateUntrusted), (site.nginx, other.file, .serverCertificateUntrusted),
            (misnamed, other.file, .serverCertificateUntrusted),
            (site.nginx, site.nginx.file("missing.pem"), .secureConnectionFailed),
        ]
        for (nginx, trusted, code) in cases {
            let api = RESTService(baseURL: nginx.url, transport: CurlTransport(trustedCertificates: trusted))
            let error = try await storageError { try await api.send(.post, to: "echo") }
            #expect(error?.urlCode == code && error?.isOutcomeUnknown == false)
            #expect(error?.message.contains("certificate") == true)
        }
        try await site.api.send(.get, to: "echo")
        #expect(try await site.nginx.log(count: 1) == ["GET /echo 200 -"])
    }

    @Test("A connection that the server closed while it was idle fails no POST", arguments: [true, false])
    func closedWhileIdle(offersHTTP2: Bool) async throws {
        let site = try await Site("keepalive_timeout 20ms;", offersHTTP2: offersHTTP2)
        for _ in 0..<3 {
            try await site.api.send(.post, to: "echo")
            try await eventually { try site.nginx.openConnectionCount == 0 }
        }
        #expect(try await site.nginx.log(count: 3).count == 3)
    }

    @Test("Requests go on when the server retires its connections", arguments: [true, false])
    func retiredConnections(offersHTTP2: Bool) async throws {
        let site = try await Site("keepalive_requests 50;", offersHTTP2: offersHTTP2)
        for _ in 0..<120 { try await site.api.send(.post, to: "echo") }
        try await concurrently(16) { _ in
            for _ in 0..<20 { try await site.api.send(.get, to: "echo") }
        }
        #expect(try await site.nginx.log(count: 440).count { $0.hasPrefix("POST") } == 120)
    }

    @Test("A POST whose stream the server drops is sent once")
    func droppedStream() async throws {
        let site = try await Site("location = /drop { return 444; }")
        try await site.api.send(.get, to: "echo")
        #expect(try await storageError { try await site.api.send(.post, to: "drop") }?.isOutcomeUnknown == true)
        try await site.api.send(.get, to: "echo")
        #expect(try await site.nginx.log(count: 3) == ["GET /echo 200 -", "POST /drop 444 -", "GET /echo 200 -"])
    }

    @Test("Cancelling one stream leaves the others on its connection whole")
    func cancelling() async throws {
        let large = Data.numbered(count: 2 << 20)
        let site = try await Site("location /slow { limit_rate 1k; }", files: ["slow": large, "fast": large])
        let slow = RESTRequest(url: site.nginx.url.appending(path: "slow"))
        try await concurrently(8) { index in
            guard index % 2 == 0 else {
                let reply = try await site.api.send(.get, to: "fast")
                return #expect(reply.body == large)
            }
            await #expect(throws: CancellationError.self) {
                try await site.api.transport.stream(slow) { reply in
                    withUnsafeCurrentTask { $0?.cancel() }
                    return try await reply.collected(limit: .max)
                }
            }
        }
        // libcurl may keep the last cancellation until it has something else to send.
        try await site.api.send(.get, to: "echo")
        #expect(try await site.nginx.log(count: 9).count == 9)
    }

    @Test("A file streams up and down, and a reader that pauses holds up no other request")
    func streaming() async throws {
        // More than libcurl will buffer for a stream that is paused.
        let large = Data.numbered(count: 80 << 20)
        let site = try await Site(files: ["source": large])
        let url = site.nginx.url.appending(path: "copy")
        let upload = Upload(file: site.nginx.file("source"))
        #expect(
            try await site.api.transport.stream(RESTRequest(.put, url: url), from: upload) { $0.head.status } == 201)
        let copy = try await site.api.transport.stream(RESTRequest(url: url)) { reply in
            for _ in 0..<200 { try await site.api.send(.get, to: "echo") }
            var copy = Data()
            while let chunk = try await reply.nextChunk() {
                #expect(chunk.count <= 2 * Transfer.capacity)
                copy += chunk
            }
            return copy
        }
        #expect(copy == large)
    }

    @Test("A request that is made as the process exits still has its TLS library")
    func exiting() async {
        await #expect(processExitsWith: .success) { try await runNowAndDuringExit { try await Self.askNewSite() } }
    }

    @Test("A URLSession that starts libcurl first does not take the TLS library away at exit")
    func exitingAfterURLSession() async {
        await #expect(processExitsWith: .success) {
            try await runNowAndDuringExit {
                withExtendedLifetime(URLSessionTransport.shared) {}
                try await Self.askNewSite()
            }
        }
    }

    private static func askNewSite() async throws {
        let site = try await Site()
        defer { withExtendedLifetime(site) {} }
        try await site.api.send(.get, to: "echo")
    }

    @Test("The proxy variables are honoured")
    func proxies() async {
        // In a process of its own, since the variables hold for every test.
        await #expect(processExitsWith: .success) {
            let (site, plain) = (try await Site(), try await NginxServer("return 200;"))
            let (proxy, refusing) = (try ProxyServer(), try ProxyServer(refusesTunnels: true))
            func post(to url: URL, with variables: [String: String]) async throws -> RESTResponse {
                for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
                    unsetenv(name.uppercased())
                    if let value = variables[name] { setenv(name, value, 1) } else { unsetenv(name) }
                }
                let transport = CurlTransport(trustedCertificates: site.certificate.file)
                return try await RESTService(baseURL: url, transport: transport).send(.post, to: "echo")
            }
            let tunnelled = try await post(to: site.nginx.url, with: ["https_proxy": "\(proxy.url)"])
            #expect(tunnelled.headers["X-Protocol"] == "HTTP/2.0" && tunnelled.headers["Proxy-Agent"] == nil)
            _ = try await post(to: plain.url, with: ["http_proxy": "\(proxy.url)"])
            _ = try await post(to: plain.url, with: ["all_proxy": "\(proxy.url)"])
            _ = try await post(to: plain.url, with: ["https_proxy": "\(proxy.url)"])
            _ = try await post(to: plain.url, with: ["http_proxy": "\(proxy.url)", "no_proxy": "127.0.0.1"])
            let forwarded = "POST \(plain.url)/echo"
            #expect(proxy.log == ["CONNECT 127.0.0.1:\(site.nginx.url.port ?? 0)", forwarded, forwarded])

            let error = try await storageError {
                try await post(to: site.nginx.url, with: ["https_proxy": "\(refusing.url)"])
            }
            #expect(error?.code == .unavailable && error?.isOutcomeUnknown == false && refusing.log.count == 1)
            withExtendedLifetime((site, plain)) {}
        }
    }
}
#endif
