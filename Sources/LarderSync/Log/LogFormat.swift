import Foundation
import Larder

/// A record of the log as it is stored, after the format's mark and version. `docs/formats.md` has the layouts.
protocol LogFormat {
    func write(to writer: inout ByteWriter)
    init(from reader: inout ByteReader<Data>) throws(MalformedBytes)
}

private let header = FormatHeader(magic: "LSYN", version: 1, codec: "the log of actions")

extension LogFormat {
    var bytes: Data {
        var writer = header.writer
        write(to: &writer)
        return Data(writer.bytes)
    }

    /// Returns nil for bytes that are damaged, and throws for those of a newer format.
    static func read(_ bytes: Data, storedAs key: String) throws -> Self? {
        guard header.isPresent(in: bytes) else { return nil }
        do {
            return try header.read(bytes) { try Self(from: &$0) }
        } catch let failure as CodecFailure {
            guard failure.code == .corrupt else { throw failure.error(forKey: key, layer: "sync") }
            return nil
        }
    }
}

extension LogHead: LogFormat {
    func write(to writer: inout ByteWriter) {
        writer.write(device)
        writer.write(revision)
        writer.write(Int64(lastNumber))
        writer.write(list: checkpoint.map { [$0] } ?? []) { $0.write($1) }
        writer.write(list: listingStamp.map { [$0] } ?? []) { $0.write($1.bitPattern) }
    }

    init(from reader: inout ByteReader<Data>) throws(MalformedBytes) {
        self.init(
            device: try reader.readString(), revision: try reader.read(UInt64.self),
            lastNumber: try reader.readNumber(),
            checkpoint: try reader.readStrings().first)
        if try reader.read(UInt32.self) > 0 { listingStamp = Double(bitPattern: try reader.read(UInt64.self)) }
    }
}

extension LogEntry: LogFormat {
    func write(to writer: inout ByteWriter) {
        let (kind, details): (UInt8, [String]) =
            switch phase {
            case .waiting: (0, [])
            case .accepted(let arrived): (1, arrived.sorted())
            case .undone(let reason, let causeID): (2, [reason, causeID].compactMap(\.self))
            }
        writer.write(id)
        writer.write(kind)
        for strings in [details, created, temporaryIDs.map(\.description)] {
            writer.write(list: strings) { $0.write($1) }
        }
        writer.write(list: dependencies) { $0.write(Int64($1)) }
        writer.write(bytes: json)
    }

    init(from reader: inout ByteReader<Data>) throws(MalformedBytes) {
        id = try reader.readString()
        let (kind, details) = (try reader.read(UInt8.self), try reader.readStrings())
        switch (kind, details.first) {
        case (0, _): phase = .waiting
        case (1, _): phase = .accepted(arrived: Set(details))
        case (2, let reason?): phase = .undone(reason: reason, causeID: details.dropFirst().first)
        default: throw MalformedBytes("it is in no known phase")
        }
        created = try reader.readStrings()
        temporaryIDs = try reader.readStrings().map(SyncID.init)
        for _ in 0..<(try reader.read(UInt32.self)) { dependencies.append(try reader.readNumber()) }
        json = Data(reader.rest)
    }
}

extension Assignment: LogFormat {
    func write(to writer: inout ByteWriter) {
        writer.write(temporary.description)
        writer.write(UInt8(real == SyncID(real.description) ? 0 : 1))
        writer.write(real.description)
    }

    init(from reader: inout ByteReader<Data>) throws(MalformedBytes) {
        temporary = SyncID(try reader.readString())
        let (isNumber, text) = (try reader.read(UInt8.self) != 0, try reader.readString())
        guard let id = isNumber ? Int64(text).map(SyncID.init) : SyncID(text) else {
            throw MalformedBytes("its id is not a number")
        }
        real = id
    }
}

extension ByteWriter {
    fileprivate mutating func write<Element>(list: [Element], _ writeElement: (inout ByteWriter, Element) -> Void) {
        write(UInt32(clamping: list.count))
        for element in list { writeElement(&self, element) }
    }
}

extension ByteReader {
    fileprivate mutating func readStrings() throws(MalformedBytes) -> [String] {
        var strings: [String] = []
        for _ in 0..<(try read(UInt32.self)) { strings.append(try readString()) }
        return strings
    }

    fileprivate mutating func readNumber() throws(MalformedBytes) -> Int {
        let number = Int(clamping: try read(Int64.self))
        guard (0..<Int.max / 2).contains(number) else { throw MalformedBytes("it holds a number out of range") }
        return number
    }
}
