/// A path below a service's base URL, written as a string literal.
///
///     let path: RESTPath = "users/\(name)/posts"
///
/// Each interpolated value is escaped as one segment, so `a/b?c` cannot reach another resource. A value that is nil,
/// empty, `.` or `..` makes the request throw `.invalidArgument`. Values are sent without Unicode normalization.
public struct RESTPath: Hashable, Sendable, ExpressibleByStringInterpolation, CustomStringConvertible {
    /// Builds a path from the parts of a literal.
    public struct StringInterpolation: StringInterpolationProtocol {
        fileprivate var path = RESTPath()

        /// Starts an empty path.
        public init(literalCapacity: Int, interpolationCount: Int) {}

        /// Adds text in which `/`, `?` and percent escapes keep their meaning.
        public mutating func appendLiteral(_ literal: String) {
            path.description += literal.escapingIllegalURLCharacters
        }

        /// Adds a value as one segment: its raw value if it has one, and otherwise its description. Nil is refused.
        public mutating func appendInterpolation(_ value: some Any) {
            let segment = Self.spelling(of: value)
            if ["", ".", ".."].contains(segment) { path.refusedSegment = segment }
            path.description += segment.escapedForURL
        }

        /// Adds another path, with its slashes.
        public mutating func appendInterpolation(_ other: RESTPath) {
            path.description += other.description
            path.refusedSegment = path.refusedSegment ?? other.refusedSegment
        }

        /// Decided at run time, so that generic code spells a value as concrete code does.
        private static func spelling(of value: Any) -> String {
            let mirror = Mirror(reflecting: value)
            if mirror.displayStyle == .optional { return mirror.children.first.map { spelling(of: $0.value) } ?? "" }
            return (value as? any RawRepresentable).map { spelling(of: $0.rawValue) } ?? String(describing: value)
        }
    }

    /// The path as it is sent.
    public private(set) var description: String = ""

    /// An interpolated value that would name a different resource.
    private(set) var refusedSegment: String?

    private init() {}

    /// Creates a path from text in which `/`, `?` and percent escapes keep their meaning.
    public init(stringLiteral value: String) { description = value.escapingIllegalURLCharacters }

    /// Creates a path from a literal with interpolated values.
    public init(stringInterpolation: StringInterpolation) { self = stringInterpolation.path }
}
