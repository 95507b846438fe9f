/// What an ``EvictionPolicy`` has learned, in the form that outlives its process. `docs/file-format.md` gives the bytes.
///
/// It names entries by hash and is only advice: the store itself says which entries exist.
package struct UseRecord: Equatable {
    struct Line: Equatable {
        let hash: UInt32
        let usage: Usage
    }

    /// A store keeps it beside the bytes, so a record of another version is neither read nor replaced.
    package static let version: Int = 1

    var time: UInt32 = 0
    /// The small queue's share of the limit.
    var smallShare = 1 / Double(EvictionPolicy.firstSmallDivisor)
    var hasEvicted = false
    // Each list starts with its oldest.
    var small: [Line] = []
    var main: [Line] = []
    var leftSmall: [Line] = []
    var leftMain: [Line] = []
}

extension UseRecord {
    package init(bytes: [UInt8]) throws(MalformedBytes) {
        var reader = ByteReader(bytes)
        guard try reader.read(UInt32.self) == EntryHeader.checksum(of: reader.rest) else {
            throw MalformedBytes("it does not match its checksum")
        }
        time = try reader.read(UInt32.self)
        smallShare = Double(bitPattern: try reader.read(UInt64.self))
        guard (0...1).contains(smallShare) else { throw MalformedBytes("it holds an impossible number") }
        hasEvicted = try reader.read(UInt8.self) != 0
        for list in Self.lists {
            for _ in 0..<(try reader.read(UInt32.self)) {
                let hash = try reader.read(UInt32.self)
                self[keyPath: list].append(Line(hash: hash, usage: Usage(bits: try reader.read(UInt32.self))))
            }
        }
    }

    package var bytes: [UInt8] {
        var fields = ByteWriter()
        fields.write(time)
        fields.write(smallShare.bitPattern)
        fields.write(UInt8(hasEvicted ? 1 : 0))
        for list in Self.lists {
            fields.write(UInt32(self[keyPath: list].count))
            for line in self[keyPath: list] {
                fields.write(line.hash)
                fields.write(line.usage.bits)
            }
        }
        var record = ByteWriter()
        record.write(EntryHeader.checksum(of: fields.bytes))
        record.write(bytes: fields.bytes)
        return record.bytes
    }

    private static var lists: [WritableKeyPath<Self, [Line]>] { [\.small, \.main, \.leftSmall, \.leftMain] }
}
