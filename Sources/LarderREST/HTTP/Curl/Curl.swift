#if os(Linux) && canImport(Glibc)
internal import CLarderCurl
import Foundation

/// libcurl's constants, from `curl.h` and `multi.h`. They are part of its stable binary interface.
enum Curl {
    /// `CURLOPT_…` that take a `long`.
    enum Number: Int32 {
        case noBody = 44
        case upload = 46
        case freshConnect = 74
        case bufferSize = 98
        case noSignal = 99
        case httpContentDecoding = 158
        case protocols = 181
        case tcpKeepAlive = 213
        case pipeWait = 237
        case suppressConnectHeaders = 265
        case quickExit = 322
    }

    /// `CURLOPT_…` that take a string, which libcurl copies.
    enum Text: Int32 {
        case url = 10_002
        case customRequest = 10_036
        case caInfo = 10_065
        case caPath = 10_097
        case acceptEncoding = 10_102
    }

    /// A `CURLOPT_…FUNCTION`, with the `CURLOPT_…DATA` that it is passed.
    struct Callback {
        let function: Int32
        let context: Int32

        static let write = Callback(function: 20_011, context: 10_001)
        static let read = Callback(function: 20_012, context: 10_009)
        static let header = Callback(function: 20_079, context: 10_029)
        static let openSocket = Callback(function: 20_163, context: 10_164)
        static let seek = Callback(function: 20_167, context: 10_168)
        static let closeSocket = Callback(function: 20_208, context: 10_209)
        static let prerequest = Callback(function: 20_312, context: 10_313)
    }

    /// `CURLMOPT_MAXCONNECTS` and `CURLMOPT_MAX_HOST_CONNECTIONS`.
    enum Multi {
        static let poolSize: Int32 = 6
        static let connectionsPerHost: Int32 = 7
    }

    static let httpHeaderOption: Int32 = 10_023
    static let uploadSizeOption: Int32 = 30_115
    static let responseCodeInfo: Int32 = 0x20_0002
    static let requestSizeInfo: Int32 = 0x20_000C

    static let globalDefault = 3
    static let httpAndHTTPS = 3
    static let readable: Int16 = 1
    static let unpaused: Int32 = 0

    // What calls and callbacks return.
    static let ok: Int32 = 0
    static let refused: Int32 = 1
    static let aborted: Int32 = 42
    static let abortReading = 0x1000_0000
    static let pauseWriting = 0x1000_0001

    static var cannotStart: URLError { URLError(.cannotConnectToHost, reason: "libcurl could not start") }

    /// Comes before libcurl's first use. By default, `exit` frees OpenSSL under the threads that are still using it.
    static func keepOpenSSLAtExit() { larder_curl_keep_openssl_at_exit() }

    static func describe(_ code: Int32) -> String { String(cString: larder_curl_describe(code)) }

    /// What a `CURLcode` means if no byte of the request has left.
    static func failureToSend(_ code: Int32) -> URLError.Code {
        switch code {
        case 1, 3: .badURL  // UNSUPPORTED_PROTOCOL, URL_MALFORMAT
        case 5, 6: .cannotFindHost  // COULDNT_RESOLVE_PROXY, COULDNT_RESOLVE_HOST
        case 60: .serverCertificateUntrusted  // PEER_FAILED_VERIFICATION
        case 35, 59, 77: .secureConnectionFailed  // SSL_CONNECT_ERROR, SSL_CIPHER, SSL_CACERT_BADFILE
        default: .cannotConnectToHost
        }
    }

    /// What a `CURLcode` means once the request has left.
    static func failureToReceive(_ code: Int32) -> URLError.Code {
        switch code {
        case 1, 8, 27, 100: .badServerResponse  // UNSUPPORTED_PROTOCOL, WEIRD_SERVER_REPLY, OUT_OF_MEMORY, TOO_LARGE
        case 61: .cannotDecodeContentData  // BAD_CONTENT_ENCODING
        default: .networkConnectionLost
        }
    }

    /// The object that was given as a callback's context, and that its owner keeps alive for as long as it is called.
    static func object<Object: AnyObject>(_ type: Object.Type, at context: UnsafeMutableRawPointer!) -> Object {
        Unmanaged<Object>.fromOpaque(context).takeUnretainedValue()
    }
}

/// libcurl's easy handle, which describes one request.
final class CurlEasy {
    let handle: OpaquePointer
    /// libcurl does not copy this list, so it lives as long as the handle.
    private var headerLines: OpaquePointer?

    init() throws {
        guard let handle = larder_curl_easy_init() else { throw Curl.cannotStart }
        self.handle = handle
    }

    deinit {
        larder_curl_easy_cleanup(handle)
        larder_curl_list_free(headerLines)
    }

    var status: Int { larder_curl_get_number(handle, Curl.responseCodeInfo) }
    var bytesSent: Int { larder_curl_get_number(handle, Curl.requestSizeInfo) }

    func set(_ option: Curl.Number, _ value: Int) throws {
        try check(larder_curl_set_number(handle, option.rawValue, value))
    }

    func set(_ option: Curl.Text, _ value: String?) throws {
        try check(larder_curl_set_text(handle, option.rawValue, value))
    }

    /// - Parameter install: Calls the setter for the callback's type.
    func set(_ callback: Curl.Callback, context: AnyObject, _ install: (OpaquePointer, Int32) -> Int32) throws {
        try check(larder_curl_set_pointer(handle, callback.context, Unmanaged.passUnretained(context).toOpaque()))
        try check(install(handle, callback.function))
    }

    func set(uploadSize: Int64) throws {
        try set(.upload, 1)
        try check(larder_curl_set_size(handle, Curl.uploadSizeOption, uploadSize))
    }

    func set(headerLines lines: [String]) throws {
        for line in lines {
            guard let longer = larder_curl_list_append(headerLines, line) else { throw Curl.cannotStart }
            headerLines = longer
        }
        try check(larder_curl_set_pointer(handle, Curl.httpHeaderOption, UnsafeMutableRawPointer(headerLines)))
    }

    private func check(_ code: Int32) throws {
        guard code == Curl.ok else { throw URLError(Curl.failureToSend(code), reason: Curl.describe(code)) }
    }
}
#endif
