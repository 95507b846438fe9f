#if !canImport(Network) && RedisTLS
import CLarderSSL
import Foundation

/// TLS 1.2 or later through libssl, which checks the server's certificate and name. The first write shakes hands.
final class TLSStream: ByteStream {
    private let socket: Socket
    /// Owned by this object, and only used by the thread that owns this object.
    private let connection: OpaquePointer
    /// What ended the connection, kept for the next call if bytes were read before it.
    private var failure: RedisFailure?
    private var (readAwaitsRoom, writeAwaitsRoom) = (false, false)

    static func requireSupport() throws {}

    static func connect(to address: Address, options: RedisStorage.ConnectionOptions, alarm _: Alarm) throws
        -> any ByteStream
    {
        let context = try makeContext(trusting: options.trustedCertificates)
        // The connection keeps its own reference.
        defer { SSL_CTX_free(context) }
        let stream = try TLSStream(Socket(to: address, timeout: options.timeout), context)
        try stream.expect(name: options.serverName ?? address.host)
        return stream
    }

    private init(_ socket: Socket, _ context: OpaquePointer) throws {
        guard let connection = SSL_new(context) else { throw Self.libraryFailure() }
        (self.socket, self.connection) = (socket, connection)
        guard SSL_set_fd(connection, socket.descriptor) == 1 else { throw Self.libraryFailure() }
        SSL_set_connect_state(connection)
    }

    deinit {
        if failure == nil { SSL_shutdown(connection) }
        SSL_free(connection)
    }

    var descriptor: Int32 { socket.descriptor }
    var awaitsRoom: Bool { readAwaitsRoom || writeAwaitsRoom }

    func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
        var filled = 0
        while failure == nil, filled < buffer.count, let start = buffer.baseAddress {
            let count = transfer(&readAwaitsRoom) { SSL_read(connection, start + filled, Int32(buffer.count - filled)) }
            if count == 0 { break }
            filled += count
        }
        if filled == 0, let failure { throw failure }
        return filled
    }

    func write(_ bytes: UnsafeRawBufferPointer) throws -> Int {
        if let failure { throw failure }
        let count = transfer(&writeAwaitsRoom) {
            SSL_write(connection, bytes.baseAddress, Int32(clamping: bytes.count))
        }
        if let failure { throw failure }
        return count
    }

    /// Returns how many bytes `call` moved, and notes why if that is none.
    private func transfer(_ awaitsRoom: inout Bool, _ call: () -> Int32) -> Int {
        ERR_clear_error()
        let result = call()
        let status = SSL_get_error(connection, result)
        awaitsRoom = status == SSL_ERROR_WANT_WRITE
        switch status {
        case SSL_ERROR_NONE: return Int(result)
        case SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE: break
        case SSL_ERROR_SSL: failure = certificateFailure() ?? Self.libraryFailure()
        default: failure = .closed
        }
        return 0
    }

    private func expect(name: String) throws {
        // Given an empty name, libssl would check none.
        guard !name.isEmpty else { throw RedisFailure("serverName is empty. Leave it out.", code: .invalidArgument) }
        if X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(connection), name) == 1 { return }
        SSL_set_hostflags(connection, UInt32(X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS))
        guard SSL_set1_host(connection, name) == 1, larder_ssl_indicate_server_name(connection, name) == 1 else {
            throw Self.libraryFailure()
        }
    }

    private func certificateFailure() -> RedisFailure? {
        let verdict = SSL_get_verify_result(connection)
        guard verdict != X509_V_OK else { return nil }
        return .untrustedCertificate(String(cString: X509_verify_cert_error_string(verdict)))
    }

    private static func makeContext(trusting certificates: URL?) throws -> OpaquePointer {
        // By default, `exit` frees the library under this thread.
        OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
        guard let context = SSL_CTX_new(TLS_client_method()) else { throw libraryFailure() }
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nil)
        let loaded =
            certificates.map { SSL_CTX_load_verify_locations(context, $0.path, nil) }
            ?? SSL_CTX_set_default_verify_paths(context)
        guard loaded == 1, larder_ssl_configure(context) == 1 else {
            SSL_CTX_free(context)
            throw certificates.map(RedisFailure.unreadableCertificates) ?? libraryFailure()
        }
        return context
    }

    private static func libraryFailure() -> RedisFailure {
        let reason = ERR_reason_error_string(ERR_peek_last_error()).map { String(cString: $0) } ?? "no reason given"
        return RedisFailure("TLS failed: \(reason). Check that the server runs, and speaks TLS on this port.")
    }
}
#endif
