import Foundation
import Larder

/// An entity as it was before tentative writes changed it.
struct Original: StoredFormat {
    static let keyPrefix = TentativeDraft.keyPrefix + "base:"

    /// The stamp that those writes left. They do not raise it, so a higher one shows that the app has written since.
    let stamp: Double
    /// Its stored record, or nil if it was absent.
    let record: Data?

    func write(to writer: inout ByteWriter) {
        writer.write(stamp.bitPattern)
        writer.write(bytes: record ?? Data())
    }
}

extension Original {
    init(from reader: inout FieldReader, version: UInt8) throws(MalformedBytes) {
        stamp = Double(bitPattern: try reader.read(UInt64.self))
        record = reader.rest.isEmpty ? nil : reader.copyOfRest
    }
}
