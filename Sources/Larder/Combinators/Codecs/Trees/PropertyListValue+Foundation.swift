import Foundation

extension PropertyListValue {
    /// Reads bytes that may be damaged.
    ///
    /// On Linux, `PropertyListSerialization` crashes on some binary lists. The decoder does not, though it gives a
    /// whole real number as the equal integer.
    init(stored data: Data) throws {
        self =
            try data.isBinaryPropertyList
            ? PropertyListDecoder().decodeStored(Self.self, from: data) : Self(serialized: data)
    }

    init(serialized data: Data) throws { try self.init(object: Self.parse(data)) }

    static func parse(_ data: Data) throws -> Any {
        guard !data.isEmpty, let object = try? PropertyListSerialization.propertyList(from: data, format: nil) else {
            throw MalformedBytes("it is not a property list")
        }
        return object
    }

    /// Takes what `PropertyListSerialization` and `UserDefaults` give.
    init(object: Any, depth: Int = 0) throws {
        switch object {
        case let string as String: self = .string(string)
        case let data as Data: self = .data(data)
        case let date as Date: self = .date(date)
        case let elements as [Any]:
            self = try Self.descend(from: depth) { .array(try elements.map { try Self(object: $0, depth: depth + 1) }) }
        case let members as [String: Any]:
            self = try Self.descend(from: depth) {
                .dictionary(try members.mapValues { try Self(object: $0, depth: depth + 1) })
            }
        // Last, since on Linux this cast would first bridge a container with all that is in it.
        case let number as NSNumber: self.init(number)
        default: throw MalformedBytes("it holds a \(type(of: object)), which is not a property-list type")
        }
    }

    private init(_ number: NSNumber) {
        // Casting cannot tell the kinds apart: 1, 1.0 and true all pass for each other.
        if type(of: number) == type(of: NSNumber(value: true)) {
            self = .bool(number.boolValue)
            return
        }
        switch Unicode.Scalar(UInt8(truncatingIfNeeded: number.objCType.pointee)) {
        case "f", "d": self = .number(ExactNumber(number.doubleValue))
        case "Q": self = .number(ExactNumber(number.uint64Value))
        default: self = .number(ExactNumber(number.int64Value))
        }
    }

    func serialized(as format: PropertyListSerialization.PropertyListFormat) throws -> Data {
        guard format != .openStep else { throw MalformedBytes("the OpenStep format can only be read") }
        return try PropertyListSerialization.data(fromPropertyList: object(), format: format, options: 0)
    }

    /// What `PropertyListSerialization` and `UserDefaults` take.
    func object(depth: Int = 0) throws -> Any {
        switch self {
        case .bool(let value): return value
        case .string(let value): return value
        case .date(let value): return value
        case .data(let value): return value
        case .number(let number):
            if case .real(let real) = number.form { return real }
            guard case .integer(let value) = number.value else { return number.double }
            return value > Int64.max ? NSNumber(value: UInt64(value)) : NSNumber(value: Int64(value))
        case .array(let elements):
            return try Self.descend(from: depth) { try elements.map { try $0.object(depth: depth + 1) } }
        case .dictionary(let members):
            return try Self.descend(from: depth) { try members.mapValues { try $0.object(depth: depth + 1) } }
        }
    }
}

extension Data {
    var isBinaryPropertyList: Bool { starts(with: "bplist".utf8) }
}
