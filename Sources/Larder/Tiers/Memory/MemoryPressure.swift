import Foundation

/// Passes on the system's warnings that memory is running short.
@usableFromInline
package final class MemoryPressure: Sendable {
    package enum Level: Sendable {
        case warning
        case critical
    }

    /// The one that the system reports to.
    @usableFromInline
    package static let system: MemoryPressure = {
        let pressure = MemoryPressure()
        #if canImport(Darwin)
        pressure.followDispatchSource()
        #elseif os(Linux)
        pressure.followServiceManager(environment: ProcessInfo.processInfo.environment)
        #endif
        return pressure
    }()

    private let handlers = Registry<@Sendable (Level) -> Void>()

    package init() {}

    package func report(_ level: Level) {
        for handler in handlers.elements { handler(level) }
    }

    package func addHandler(_ handler: @escaping @Sendable (Level) -> Void) -> Registration {
        handlers.add(handler)
    }
}
