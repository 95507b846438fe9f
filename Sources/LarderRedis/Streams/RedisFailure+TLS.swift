import Foundation

extension RedisFailure {
    static func untrustedCertificate(_ reason: String) -> RedisFailure {
        RedisFailure(
            "the server's certificate is not trusted: \(reason). Check trustedCertificates and serverName.",
            code: .accessDenied)
    }

    static func unreadableCertificates(at url: URL) -> RedisFailure {
        RedisFailure(
            "no certificate can be read from \(url.path). Give trustedCertificates a PEM file.", code: .invalidArgument)
    }
}
