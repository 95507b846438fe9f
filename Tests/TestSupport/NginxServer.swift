import Foundation

/// A real nginx on 127.0.0.1 that serves a folder of its own. It ends with this object.
package final class NginxServer: Sendable {
    package let url: URL

    private let folder: TemporaryFolder
    private let process: ChildProcess

    /// - Parameters:
    ///   - directives: The inside of the `server` block. A relative file name in it means one of `files`.
    ///   - files: What the folder holds at first, by path.
    ///   - certificate: With one, it speaks TLS.
    ///   - offersHTTP2: Whether it offers HTTP/2 over TLS.
    package init(
        _ directives: String = "", files: [String: Data] = [:], certificate: TestCertificate? = nil,
        offersHTTP2: Bool = true
    ) async throws {
        let port = try Loopback.freePort()
        url = try Loopback.url(port: port, scheme: certificate == nil ? "http" : "https")
        folder = try TemporaryFolder()
        let temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map { "\($0)_temp_path \($0);" }
        let tls = certificate.map {
            " ssl \(offersHTTP2 ? "http2" : ""); ssl_certificate \($0.file.path); ssl_certificate_key \($0.key.path)"
        }
        let settings = """
            daemon off;
            master_process off;
            pid nginx.pid;
            events {}
            http {
                \(temporaryPaths.joined(separator: " "))
                log_format brief '$request_method $uri $status $sent_http_content_encoding';
                access_log access.log brief;
                server {
                    listen 127.0.0.1:\(port)\(tls ?? "");
                    root .;
                    \(directives)
                }
            }
            """
        for (path, contents) in files.merging(["nginx.conf": Data(settings.utf8)], uniquingKeysWith: { $1 }) {
            try FileManager.default.createDirectory(
                at: folder[path].deletingLastPathComponent(), withIntermediateDirectories: true)
            try contents.write(to: folder[path])
        }
        process = try ChildProcess(
            Programs.require("nginx"), ["-p", folder.url.path, "-c", folder["nginx.conf"].path, "-e", "stderr"])
        try await Loopback.waitForPort(port, of: process)
    }

    /// Where the file that is served at `path` lies.
    package func file(_ path: String) -> URL { folder[path] }

    /// How many connections are open on the server's side. Only Linux tells.
    package var openConnectionCount: Int {
        get throws {
            let (address, established) = (String(format: "0100007F:%04X", url.port ?? 0), "01")
            // `String(contentsOfFile:)` stops after the first page of a file that has no size.
            let table = try FileHandle(forReadingFrom: URL(filePath: "/proc/net/tcp")).readToEnd() ?? Data()
            return String(decoding: table, as: UTF8.self).split(separator: "\n").count { line in
                let columns = line.split(separator: " ")
                return columns[1] == address && columns[3] == established
            }
        }
    }

    /// Waits for `count` requests, and returns each as its method, path, status and content encoding.
    package func log(count: Int) async throws -> [String] {
        func lines() throws -> [String] {
            try String(contentsOf: folder["access.log"], encoding: .utf8).split(separator: "\n").map(String.init)
        }
        try await eventually { try lines().count >= count }
        return try lines()
    }
}
