import Foundation
import Larder

/// Reads bytes that are only lent for one call, so whatever is kept must be copied.
typealias FieldReader = ByteReader<UnsafeRawBufferPointer>

/// Something that is stored as bytes, after the format's mark and version. `docs/formats.md` has the layouts.
protocol StoredFormat {
    /// The version that is written, and the newest that can be read.
    static var version: UInt8 { get }
    /// About how many bytes it takes.
    var expectedSize: Int { get }

    func write(to writer: inout ByteWriter)
    init(from reader: inout FieldReader, version: UInt8) throws(MalformedBytes)
}

extension StoredFormat {
    /// "LENT" in ASCII.
    private static var mark: UInt32 { 0x544E_454C }
    static var version: UInt8 { 1 }
    var expectedSize: Int { 64 }

    var bytes: Data {
        var writer = ByteWriter(capacity: expectedSize)
        writer.write(Self.mark)
        writer.write(Self.version)
        write(to: &writer)
        return Data(bytes: writer.bytes, count: writer.bytes.count)
    }

    static func read(_ bytes: Data, storedAs key: String) throws -> Self {
        try bytes.withUnsafeBytes { try read(FieldReader($0), storedAs: key) }
    }

    private static func read(_ reader: FieldReader, storedAs key: String) throws -> Self {
        var reader = reader
        let version: UInt8
        do {
            guard try reader.read(UInt32.self) == Self.mark else {
                throw MalformedBytes("it was not written by an entity store")
            }
            version = try reader.read(UInt8.self)
            if version <= Self.version { return try Self(from: &reader, version: version) }
        } catch {
            throw StorageError(
                .corrupt, layer: EntityStore.name, key: key,
                message: "the record \(StorageError.quote(key)) is damaged: \(error). Remove it, or store it again.")
        }
        throw StorageError(
            .undecodable, layer: EntityStore.name, key: key,
            message: """
                the record \(StorageError.quote(key)) has format version \(version), and this Larder reads up to \
                \(Self.version). It is unchanged. Use a newer Larder.
                """)
    }
}

/// One entity as it is stored.
struct StoredRecord: StoredFormat {
    static let version: UInt8 = 2

    struct Reference: Equatable {
        let generation: UInt64
        let isRequired: Bool
    }

    var stamp: Double
    var generation: UInt64
    var modelVersion: Int
    var metadata: EntryMetadata
    /// By stored key.
    var references: [String: Reference] = [:]
    var history = History()
    /// The keys that it has in indexes.
    var indexEntries: [String] = []
    var json: Data

    var expectedSize: Int { 64 + 48 * (references.count + indexEntries.count) + json.count }

    func hasSameContents(as other: StoredRecord?) -> Bool {
        json == other?.json && references == other?.references && generation == other?.generation
            && modelVersion == other?.modelVersion
    }

    func write(to writer: inout ByteWriter) {
        writer.write(stamp.bitPattern)
        writer.write(generation)
        writer.write(Int64(modelVersion))
        metadata.write(to: &writer)
        writer.write(UInt32(clamping: references.count))
        for (key, reference) in references.sorted(by: { $0.key < $1.key }) {
            writer.write(key)
            writer.write(reference.generation)
            writer.write(flag: reference.isRequired)
        }
        history.write(to: &writer)
        writer.write(list: indexEntries)
        // The pointer does not outlive the closure.
        json.withUnsafeBytes { writer.write(bytes: $0) }
    }
}

extension StoredRecord {
    init(from reader: inout FieldReader, version: UInt8) throws(MalformedBytes) {
        stamp = try reader.readStamp()
        generation = try reader.read(UInt64.self)
        modelVersion = Int(clamping: try reader.read(Int64.self))
        metadata = try reader.readMetadata()
        for _ in 0..<(try reader.read(UInt32.self)) {
            let key = try reader.readString()
            references[key] = Reference(
                generation: try reader.read(UInt64.self), isRequired: try reader.readFlag())
        }
        if version > 1 { (history, indexEntries) = (try History(from: &reader), try reader.readList()) }
        json = reader.copyOfRest
    }
}

extension History {
    fileprivate func write(to writer: inout ByteWriter) {
        writer.write(commit)
        switch origin {
        case .unknown: writer.write(UInt8(0))
        case .nested: writer.write(UInt8(1))
        case .direct(let time):
            writer.write(UInt8(2))
            writer.write(time.bitPattern)
        }
    }

    fileprivate init(from reader: inout FieldReader) throws(MalformedBytes) {
        self.init(commit: try reader.read(UInt64.self))
        switch try reader.read(UInt8.self) {
        case 0: origin = .unknown
        case 1: origin = .nested
        case 2: origin = .direct(try reader.readStamp())
        default: throw MalformedBytes("it does not say how it came")
        }
    }
}

extension Tombstone: StoredFormat {
    func write(to writer: inout ByteWriter) {
        guard case .stored(let key) = name else { preconditionFailure("A persisted store names removals by key.") }
        writer.write(key)
        writer.write(stamp.bitPattern)
    }

    init(from reader: inout FieldReader, version: UInt8) throws(MalformedBytes) {
        self.init(name: .stored(try reader.readString()), stamp: try reader.readStamp())
    }
}

extension FieldReader {
    var copyOfRest: Data { Data(UnsafeRawBufferPointer(rebasing: rest)) }

    mutating func readFlag() throws(MalformedBytes) -> Bool { try read(UInt8.self) != 0 }

    mutating func readStamp() throws(MalformedBytes) -> Double {
        let stamp = Double(bitPattern: try read(UInt64.self))
        guard stamp < .infinity else { throw MalformedBytes("it holds a stamp that is not a number") }
        return stamp
    }

    mutating func readList() throws(MalformedBytes) -> [String] {
        var list: [String] = []
        for _ in 0..<(try read(UInt32.self)) { list.append(try readString()) }
        return list
    }
}

extension ByteWriter {
    mutating func write(flag: Bool) { write(UInt8(flag ? 1 : 0)) }

    mutating func write(list: [String]) {
        write(UInt32(clamping: list.count))
        for string in list { write(string) }
    }
}
