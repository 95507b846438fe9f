import Foundation
import Larder
import LarderRedis
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("Redis over TLS", .enabled(if: Programs.allow("redis-server", "openssl")), .throttled)
struct TLSTests {
    #if RedisTLS || canImport(Network)
    /// A server with a certificate that it signed itself.
    private struct SecureServer {
        let folder: TemporaryFolder
        let server: RedisServer
        let url: URL

        var certificate: URL { folder["certificate.pem"] }

        init(_ flavor: RedisServer.Flavor = .redis, names: String) async throws {
            let (folder, port) = (try TemporaryFolder(), try Loopback.freePort())
            let (certificate, key) = (folder["certificate.pem"].path, folder["key.pem"].path)
            let request = "req -x509 -nodes -days 2 -subj /CN=test -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
            let arguments =
                request.components(separatedBy: " ") + ["-out", certificate, "-keyout", key]
                + ["-addext", "subjectAltName=\(names)", "-addext", "extendedKeyUsage=serverAuth"]
            try await ChildProcess(Programs.require("openssl"), arguments).waitForSuccess()
            self.folder = folder
            server = try await RedisServer(
                flavor,
                settings: [
                    "tls-port": "\(port)", "tls-cert-file": certificate, "tls-key-file": key, "tls-auth-clients": "no",
                ])
            try await server.run("PING")
            url = try RedisServer.url("rediss://127.0.0.1:\(port)")
        }

        func node(trusting certificates: URL?, name: String? = nil) throws -> Node {
            try Node(
                url, freshNamespace(),
                connection: .init(timeout: .seconds(120), trustedCertificates: certificates, serverName: name))
        }
    }

    @Test("It keeps the laws, carries large values and reconnects", arguments: RedisServer.Flavor.allowed)
    func laws(flavor: RedisServer.Flavor) async throws {
        let secure = try await SecureServer(flavor, names: "IP:127.0.0.1")
        try await checkLaws { try secure.node(trusting: secure.certificate).redis }

        let storage = try secure.node(trusting: secure.certificate).redis
        let value = Data(repeating: 10, count: 12 << 20) + Data(0...255)
        try await storage.set(value, forKey: "large")
        try await secure.server.run("CLIENT", "KILL", "TYPE", "normal")
        let isWhole = try await storage.retrieve(forKey: "large") == value
        #expect(isWhole)
    }

    @Test("A certificate must be trusted, and have the server's name")
    func certificates() async throws {
        let secure = try await SecureServer(names: "DNS:cache.test")
        let cases: [(certificates: URL?, name: String?, code: StorageError.Code?)] = [
            (secure.certificate, "cache.test", nil), (secure.certificate, "other.test", .accessDenied),
            (secure.certificate, nil, .accessDenied), (nil, "cache.test", .accessDenied),
            (secure.folder["missing.pem"], "cache.test", .invalidArgument),
        ]
        for (certificates, name, code) in cases {
            let storage = try secure.node(trusting: certificates, name: name).remote
            let error = try await storageError { try await storage.set("1", forKey: "a") }
            #expect(error?.code == code, "\(String(describing: error))")
        }
        #expect(try await secure.server.run("DBSIZE") == ["1"])

        let plain = try Node(RedisServer.url(secure.url.absoluteString.replacing("rediss", with: "redis"))).remote
        #expect(try await storageError { try await plain.contains("a") }?.code == .unavailable)
    }

    #if os(Linux)
    @Test("A connection that is made as the process exits still has its TLS library")
    func exiting() async {
        await #expect(processExitsWith: .success) {
            try await runNowAndDuringExit {
                let secure = try await SecureServer(names: "IP:127.0.0.1")
                defer { withExtendedLifetime(secure) {} }
                try await secure.node(trusting: secure.certificate).redis.ping()
            }
        }
    }
    #endif
    #else
    @Test("Without the trait, a rediss URL is refused with the remedy")
    func withoutTrait() async throws {
        let server = try await RedisServer.shared()
        let url = try RedisServer.url("rediss://127.0.0.1:\(server.port)")
        let error = try await storageError { try RedisStorage(url: url, namespace: "test") }
        #expect(error?.code == .unsupported && error?.message.contains("RedisTLS") == true)
    }
    #endif
}
