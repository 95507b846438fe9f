import Foundation
import Synchronization

/// What is stored with a value.
public struct EntryMetadata: Sendable, Hashable {
    /// Identifies the write that made the entry, and is never reused. Larder assigns it; a backend only keeps it.
    public var version: UInt64?

    /// From this time on, a stack asks the tier behind before it uses the entry.
    public var freshUntil: Date? {
        get { rare?.fields.freshUntil }
        set { changeRare { $0.freshUntil = newValue } }
    }

    /// From this time on, the entry is absent.
    public var expiresAt: Date? {
        get { expiry.map(Date.init(timeIntervalSinceReferenceDate:)) }
        set { expiry = newValue?.timeIntervalSinceReferenceDate }
    }

    /// How far ahead each read moves ``expiresAt``.
    public var slidingLifetime: Duration? {
        get { rare?.fields.slidingLifetime }
        set { if rare != nil || newValue != nil { changeRare { $0.slidingLifetime = newValue } } }
    }

    /// The names under which `removeAll(tagged:)` finds the entry.
    public var tags: Set<String> {
        get { rare?.fields.tags ?? [] }
        set { changeRare { $0.tags = newValue } }
    }

    /// What the value's origin said about it, such as an ETag. Larder hands it back when it asks the origin again.
    public var origin: [String: String] {
        get { rare?.fields.origin ?? [:] }
        set { changeRare { $0.origin = newValue } }
    }

    // Every layer copies entries, so they are kept small, and free of `Date`, whose size is only known at run time.
    private var expiry: TimeInterval?
    /// Nil while all of its fields are empty.
    private var rare: RareBox?

    private struct RareFields: Hashable {
        var freshUntil: Date?
        var slidingLifetime: Duration?
        var tags: Set<String> = []
        var origin: [String: String] = [:]
    }

    private indirect enum RareBox: Hashable {
        case holding(RareFields)

        var fields: RareFields {
            switch self {
            case .holding(let fields): fields
            }
        }
    }

    /// Creates empty metadata.
    public init() {}

    /// Cheaper to ask than ``expiresAt``, which makes a `Date`.
    var hasDeadline: Bool { expiry != nil }

    /// Whether the version and the expiry say it all.
    var isPlain: Bool { rare == nil }

    private mutating func changeRare(_ change: (inout RareFields) -> Void) {
        var fields = rare?.fields ?? RareFields()
        change(&fields)
        rare = fields == RareFields() ? nil : .holding(fields)
    }

    /// Whether the entry counts as absent at `date`.
    @inlinable
    public func isExpired(at date: Date) -> Bool {
        expiresAt.map { $0 <= date } ?? false
    }

    package func isFresh(at date: Date) -> Bool {
        freshUntil.map { date < $0 } ?? true
    }

    /// Whether a copy can be used without asking the tier behind.
    package func isUsable(at date: @autoclosure () -> Date) -> Bool {
        guard expiry != nil || rare?.fields.freshUntil != nil else { return true }
        let date = date()
        return isFresh(at: date) && !isExpired(at: date)
    }

    /// From when a read should move a sliding deadline.
    ///
    /// Moving it rewrites the entry, so it waits until a hundredth of the lifetime, or a second, has gone by.
    package var renewalDate: Date? {
        guard let expiresAt, let lifetime = slidingLifetime?.timeInterval else { return nil }
        return expiresAt.addingTimeInterval(min(lifetime / 100, 1) - lifetime)
    }

    /// The metadata after a read at `date`, or nil if it stays as it is.
    package func renewed(at date: Date) -> EntryMetadata? {
        guard let slidingLifetime, let renewalDate, renewalDate <= date, !isExpired(at: date) else { return nil }
        var renewed = self
        renewed.expiresAt = date.adding(slidingLifetime)
        return renewed
    }

    /// A random start keeps the versions of different processes apart.
    private static let lastVersion = Atomic<UInt64>(.random(in: 0...UInt64.max))

    @usableFromInline
    package static func makeVersion() -> UInt64 {
        Outside.simulation?.randomNumber() ?? lastVersion.wrappingAdd(1, ordering: .relaxed).newValue
    }
}
