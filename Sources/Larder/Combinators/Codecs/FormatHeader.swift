import Foundation

/// The start of stored bytes: a few that name the format, and its version.
package struct FormatHeader: Sendable {
    private let magic: [UInt8]
    private let version: UInt8
    private let codec: String

    package init(magic: String, version: UInt8, codec: String) {
        self.magic = Array(magic.utf8)
        self.version = version
        self.codec = codec
    }

    /// A writer that holds the header.
    package var writer: ByteWriter {
        var writer = ByteWriter()
        writer.write(bytes: magic + [version])
        return writer
    }

    /// Whether the bytes claim to be in some version of this format.
    package func isPresent(in data: Data) -> Bool { data.starts(with: magic) }

    /// Checks the header and lets `parse` read what follows. Bytes that `parse` finds malformed are `.corrupt`.
    package func read<Parsed>(_ data: Data, _ parse: (inout ByteReader<Data>) throws -> Parsed) throws -> Parsed {
        guard isPresent(in: data) else {
            throw CodecFailure(
                .undecodable, "was not written through \(codec). It is unchanged. Read it the way it was written.")
        }
        do {
            var reader = ByteReader(data.dropFirst(magic.count))
            let stored = try reader.read(UInt8.self)
            guard stored == version else { throw CodecFailure.unknownFormat(Int(stored), of: codec) }
            return try parse(&reader)
        } catch let problem as MalformedBytes {
            throw CodecFailure.corrupt(problem.description)
        }
    }
}
