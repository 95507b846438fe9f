import Foundation
import Larder
import LarderREST
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("A real nginx", .enabled(if: Programs.allow("nginx")), .throttled)
struct NginxTests {
    let files = ["profiles/a": Data(#"{"name": "Ann"}"#.utf8)]

    @Test(
        "A stale copy is revalidated, by ETag or by date, and replaced once the file changes", arguments: ["on", "off"])
    func revalidation(etag: String) async throws {
        let (nginx, clock) = (try await NginxServer("expires 60s; etag \(etag);", files: files), TestStorageClock())
        let profiles = MemoryStorage<String, Profile>().combined(with: RESTService(baseURL: nginx.url).profiles())
            .withClock(clock)
        for seconds in [0, 59, 1, 59] {
            clock.advance(by: .seconds(seconds))
            #expect(try await profiles.retrieve(forKey: "a") == .ann)
        }
        try Data(#"{"name": "Bob"}"#.utf8).write(to: nginx.file("profiles/a"))
        try FileManager.default.setAttributes(
            [.modificationDate: Date() + 10], ofItemAtPath: nginx.file("profiles/a").path)
        clock.advance(by: .seconds(1))
        #expect(try await profiles.retrieve(forKey: "a") == .bob)
        #expect(try await nginx.log(count: 3) == [200, 304, 200].map { "GET /profiles/a \($0) -" })
    }

    @Test("A gzipped body is inflated and revalidated, and the limit counts its inflated size")
    func gzip() async throws {
        let zeros = Data(count: 4 << 20)
        let nginx = try await NginxServer("gzip on; gzip_types *; gzip_vary on; expires -1;", files: ["zeros": zeros])
        let (web, url) = (RESTService(), nginx.url.appending(path: "zeros"))
        let files = MemoryStorage<URL, Data>().backed(by: web.dataStorage())
        for _ in 0..<2 { #expect(try await files.retrieve(forKey: url).elementsEqual(zeros)) }
        #expect(try await nginx.log(count: 2) == ["GET /zeros 200 gzip", "GET /zeros 304 -"])
        let limited = web.dataStorage(options: RESTOptions(bodyLimit: 100_000))
        #expect(try await storageError { try await limited.retrieve(forKey: url) }?.code == .limitExceeded)
    }

    @Test("A Basic challenge is answered or thrown, and the password follows a redirect only within the origin")
    func challengesAndRedirects() async throws {
        let other = try await NginxServer(#"return 200 '{"name": "[$http_authorization]"}';"#)
        let nginx = try await NginxServer(
            """
            auth_basic "profiles"; auth_basic_user_file users;
            location = /profiles/near { return 301 /profiles/a; }
            location = /profiles/far { return 302 \(other.url)/; }
            """, files: files.merging(["users": Data("ann:{PLAIN}päss\n".utf8)]) { $1 })
        let api = RESTService(baseURL: nginx.url)
        let error = try await storageError { try await api.profiles().retrieve(forKey: "a") }
        #expect(
            error?.code == .accessDenied && error?.response?.headers["WWW-Authenticate"] == #"Basic realm="profiles""#)
        #expect(error?.response?.body.isEmpty == false)

        api.logIn(.basic(user: "ann", password: "old")) { .basic(user: "ann", password: "päss") }
        #expect(try await api.profiles().retrieve(forKey: "near") == .ann)
        #expect(try await api.profiles().retrieve(forKey: "far").name == "[]")
        withExtendedLifetime((nginx, other)) {}
    }
}
