import Foundation

/// Says how recent a write is: a revision number, or a time. A write with a lower stamp than the last is discarded.
///
/// Stamps of all types are compared on one scale. The default stamp is the current time, in seconds since 1970.
public protocol EntityStamp: Sendable {
    /// The stamp's place on the scale. It must be finite.
    var stampValue: Double { get }
}

extension Int: EntityStamp {
    /// The number itself, exact up to 2⁵³.
    public var stampValue: Double { Double(self) }
}

extension Double: EntityStamp {
    /// The number itself.
    public var stampValue: Double { self }
}

extension Date: EntityStamp {
    /// The seconds since 1970.
    public var stampValue: Double { timeIntervalSince1970 }
}
