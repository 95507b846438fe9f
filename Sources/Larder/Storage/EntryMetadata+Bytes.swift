import Foundation

// The one stored form of metadata. The format that embeds it carries the version number.
extension EntryMetadata {
    private struct Fields: OptionSet {
        let rawValue: UInt8

        static let version = Fields(rawValue: 1 << 0)
        static let freshUntil = Fields(rawValue: 1 << 1)
        static let expiresAt = Fields(rawValue: 1 << 2)
        static let slidingLifetime = Fields(rawValue: 1 << 3)
        static let tags = Fields(rawValue: 1 << 4)
        static let origin = Fields(rawValue: 1 << 5)
        static let all = Fields(rawValue: 0b11_1111)
    }

    /// Longer lifetimes are stored as this, about 30 million years, which `Duration.seconds` can always take back.
    private static let longestLifetime: TimeInterval = 1e15

    package func write(to writer: inout ByteWriter) {
        var fields: Fields = []
        if version != nil { fields.insert(.version) }
        if freshUntil != nil { fields.insert(.freshUntil) }
        if expiresAt != nil { fields.insert(.expiresAt) }
        if slidingLifetime != nil { fields.insert(.slidingLifetime) }
        if !tags.isEmpty { fields.insert(.tags) }
        if !origin.isEmpty { fields.insert(.origin) }
        writer.write(fields.rawValue)

        if let version { writer.write(version) }
        if let freshUntil { writer.write(freshUntil.timeIntervalSinceReferenceDate.bitPattern) }
        if let expiresAt { writer.write(expiresAt.timeIntervalSinceReferenceDate.bitPattern) }
        if let slidingLifetime {
            writer.write(min(max(slidingLifetime.timeInterval, 0), Self.longestLifetime).bitPattern)
        }
        if !tags.isEmpty {
            writer.write(UInt32(clamping: tags.count))
            for tag in tags.sorted() { writer.write(tag.nfc) }
        }
        if !origin.isEmpty {
            writer.write(UInt32(clamping: origin.count))
            for (name, value) in origin.sorted(by: <) {
                writer.write(name)
                writer.write(value)
            }
        }
    }

    /// For other modules, whose calls of the generic initializer are not specialized. It keeps no pointer.
    package init(bytes: UnsafeRawBufferPointer) throws(MalformedBytes) {
        var reader = ByteReader(bytes)
        self = try reader.readMetadata()
    }

    package init(from reader: inout ByteReader<some RandomAccessCollection<UInt8>>) throws(MalformedBytes) {
        func readSeconds() throws(MalformedBytes) -> TimeInterval {
            let seconds = TimeInterval(bitPattern: try reader.read(UInt64.self))
            guard !seconds.isNaN else { throw MalformedBytes("it holds a time that is not a number") }
            return seconds
        }

        self.init()
        let fields = Fields(rawValue: try reader.read(UInt8.self))
        guard fields.isSubset(of: .all) else { throw MalformedBytes("its metadata has unknown fields") }

        if fields.contains(.version) { version = try reader.read(UInt64.self) }
        if fields.contains(.freshUntil) { freshUntil = Date(timeIntervalSinceReferenceDate: try readSeconds()) }
        if fields.contains(.expiresAt) { expiresAt = Date(timeIntervalSinceReferenceDate: try readSeconds()) }
        if fields.contains(.slidingLifetime) {
            slidingLifetime = .seconds(min(max(try readSeconds(), 0), Self.longestLifetime))
        }
        if fields.contains(.tags) {
            for _ in 0..<(try reader.read(UInt32.self)) { tags.insert(try reader.readString()) }
        }
        if fields.contains(.origin) {
            for _ in 0..<(try reader.read(UInt32.self)) {
                let name = try reader.readString()
                origin[name] = try reader.readString()
            }
        }
    }
}
