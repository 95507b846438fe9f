import Foundation
import Larder

extension RedisStorage {
    /// How the built-in client reaches the server.
    public struct ConnectionOptions: Hashable, Sendable {
        /// How long a server may stay silent while it owes an answer, before it counts as unavailable.
        public var timeout: Duration
        /// How often an idle connection is tested, and a cluster is asked for its layout.
        public var heartbeat: Duration
        /// How many commands may wait for one server. Further calls throw `.unavailable` at once.
        public var queueLimit: Int
        /// For TLS: a PEM file of the certificates to trust, in place of the system's.
        public var trustedCertificates: URL?
        /// For TLS: the name that every server's certificate must have, in place of the host that it is reached at.
        public var serverName: String?

        /// Creates options.
        public init(
            timeout: Duration = .seconds(5), heartbeat: Duration = .seconds(1), queueLimit: Int = 100_000,
            trustedCertificates: URL? = nil, serverName: String? = nil
        ) {
            self.timeout = timeout
            self.heartbeat = heartbeat
            self.queueLimit = queueLimit
            self.trustedCertificates = trustedCertificates
            self.serverName = serverName
        }
    }
}

extension Duration {
    /// Throws unless the duration suits an option. The bounds keep every conversion to milliseconds in range.
    func requireUsable(asOption name: String, layer: String) throws {
        guard self < .milliseconds(1) || self > .seconds(86_400) else { return }
        throw StorageError(
            .invalidArgument, layer: layer, message: "\(name) is \(self). Give a time from a millisecond to a day.")
    }

    var milliseconds: Int { Int((self / .milliseconds(1)).rounded(.up)) }
}
