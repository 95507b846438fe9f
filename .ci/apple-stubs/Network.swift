import Foundation
import Security

public enum NWError: Equatable, Error {
    case posix(POSIXErrorCode), dns(Int32), tls(OSStatus)
}

public struct IPv4Address: Hashable, Sendable {
    public init?(_ string: String) {}
}

public struct IPv6Address: Hashable, Sendable {
    public init?(_ string: String) {}
}

public enum NWEndpoint: Sendable {
    public enum Host: Sendable {
        case ipv4(IPv4Address), ipv6(IPv6Address)

        public init(_ string: String) { fatalError() }
    }

    public struct Port: ExpressibleByIntegerLiteral, Sendable {
        public init(integerLiteral value: UInt16) {}
    }
}

public class NWProtocolOptions: @unchecked Sendable {}

public class NWProtocolTLS: @unchecked Sendable {
    public class Options: NWProtocolOptions {
        override public init() {}
        public var securityProtocolOptions: sec_protocol_options_t { fatalError() }
    }
}

public class NWProtocolTCP: @unchecked Sendable {
    public class Options: NWProtocolOptions {
        override public init() {}
        public var noDelay: Bool { get { fatalError() } set {} }
    }
}

public final class NWParameters: Sendable {
    public init(tls: NWProtocolTLS.Options?, tcp: NWProtocolTCP.Options = .init()) {}
}

public final class NWConnection: Sendable {
    public enum State: Equatable, Sendable {
        case setup, waiting(NWError), preparing, ready, failed(NWError), cancelled
    }

    public enum SendCompletion {
        @preconcurrency case contentProcessed(@Sendable (NWError?) -> Void)
        case idempotent
    }

    public class ContentContext: @unchecked Sendable {
        public static var defaultMessage: ContentContext { fatalError() }
    }

    public init(host: NWEndpoint.Host, port: NWEndpoint.Port, using: NWParameters) {}

    @preconcurrency public var stateUpdateHandler: (@Sendable (State) -> Void)? { get { fatalError() } set {} }

    public func start(queue: DispatchQueue) {}
    public func cancel() {}

    @preconcurrency public func receive(
        minimumIncompleteLength: Int, maximumLength: Int,
        completion: @escaping @Sendable (Data?, ContentContext?, Bool, NWError?) -> Void
    ) {}

    @preconcurrency public func send(
        content: Data?, contentContext: ContentContext = .defaultMessage, isComplete: Bool = true,
        completion: SendCompletion
    ) {}
}
