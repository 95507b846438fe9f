import Foundation

extension Data {
    /// Foundation stops at 512 levels of XML, but follows the binary format's references without end.
    private static let propertyListDepthLimit = 1_024

    /// How many levels this property list nests. It throws past the limit, and for text that is no property list.
    func propertyListDepth() throws -> Int {
        guard isBinaryPropertyList else {
            // The decoder's own XML parser has no limit, so it must not be the first to see these bytes.
            return try Self.depth(from: [try PropertyListValue.parse(self)]) { level in
                level.flatMap { $0 as? [Any] ?? ($0 as? [String: Any]).map { Array($0.values) } ?? [] }
            }
        }
        guard let list = BinaryPropertyList(self) else { return 0 }
        // Objects can be shared, so without the set a level could double in size each time.
        return try Self.depth(from: [list.root]) { Array(Set($0.flatMap(list.contents(of:)))) }
    }

    /// Goes down a level at a time, and so needs no stack.
    private static func depth<Object>(from top: [Object], next: ([Object]) -> [Object]) throws -> Int {
        var level = top
        for depth in 0...propertyListDepthLimit {
            level = next(level)
            if level.isEmpty { return depth }
        }
        throw CodecFailure.nestsDeeper(than: propertyListDepthLimit)
    }
}

/// Just enough of the binary format to follow its references. What is damaged reads as empty, for the decoder to refuse.
private struct BinaryPropertyList {
    let root: Int

    private let bytes: Data
    private let offsetSize: Int
    private let referenceSize: Int
    private let offsetTable: Int

    /// Reads the trailer, which is the last 32 bytes.
    init?(_ bytes: Data) {
        guard let offsetSize = bytes.number(at: bytes.count - 26, size: 1),
            let referenceSize = bytes.number(at: bytes.count - 25, size: 1),
            let root = bytes.number(at: bytes.count - 16, size: 8),
            let offsetTable = bytes.number(at: bytes.count - 8, size: 8), referenceSize > 0
        else { return nil }
        (self.bytes, self.root) = (bytes, root)
        (self.offsetSize, self.referenceSize, self.offsetTable) = (offsetSize, referenceSize, offsetTable)
    }

    /// The elements of an array or a set, or the keys and values of a dictionary.
    func contents(of object: Int) -> [Int] {
        guard let offset = bytes.number(at: offsetTable &+ object &* offsetSize, size: offsetSize),
            let marker = bytes.number(at: offset, size: 1), (0xA...0xD).contains(marker >> 4)
        else { return [] }
        var (count, start) = (marker & 0xF, offset + 1)
        if count == 0xF {
            // A longer count follows as an integer, whose own marker gives its size.
            let size = 1 << ((bytes.number(at: start, size: 1) ?? 0) & 0xF)
            (count, start) = (bytes.number(at: start + 1, size: size) ?? 0, start + 1 + size)
        }
        let referencesEach = marker >> 4 == 0xD ? 2 : 1
        guard count <= (bytes.count - start) / referenceSize / referencesEach else { return [] }
        return (0..<count * referencesEach).compactMap {
            bytes.number(at: start + $0 * referenceSize, size: referenceSize)
        }
    }
}

extension Data {
    /// A big-endian number, or nil if it lies outside the bytes or is no `Int`.
    fileprivate func number(at offset: Int, size: Int) -> Int? {
        guard offset >= 0, offset <= count - size else { return nil }
        return Int(exactly: self[(startIndex + offset)...].prefix(size).reduce(0 as UInt64) { $0 << 8 | UInt64($1) })
    }
}
