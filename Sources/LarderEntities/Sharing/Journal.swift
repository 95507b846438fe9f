import Foundation
import Larder

/// Numbers the commits, and says what the last few changed. It is part of the ledger, so one read brings both.
struct Journal: Sendable {
    /// The ledger is written with every commit, and should stay within one page of a database.
    private static let sizeLimit = 2_048

    /// The number of the last commit. A random start tells a ledger from one that it has replaced.
    private(set) var position = EntryMetadata.makeVersion() >> 2
    /// The keys of each commit, oldest first. They stay encoded, since most are never read.
    private var commits: [[UInt8]] = []

    var next: UInt64 { position + 1 }

    /// Notes a commit with the keys of its entities and index groups. Nil stands for any, and forgets the rest.
    mutating func append(_ keys: [String]?) {
        position = next
        guard let keys, keys.count < Self.sizeLimit / 8 else {
            commits = []
            return
        }
        var writer = ByteWriter()
        for key in keys { writer.write(key) }
        commits.append(writer.bytes)
        var size = commits.reduce(0) { $0 + 4 + $1.count }
        while size > Self.sizeLimit { size -= 4 + commits.removeFirst().count }
    }

    /// What has changed after a commit, or nil if the journal does not reach back that far.
    func keys(after earlier: UInt64) -> Set<String>? {
        guard earlier <= position, position - earlier <= commits.count else { return nil }
        var keys: Set<String> = []
        for commit in commits.suffix(Int(position - earlier)) {
            var reader = ByteReader(commit)
            while !reader.rest.isEmpty {
                guard let key = try? reader.readString() else { return nil }
                keys.insert(key)
            }
        }
        return keys
    }

    func write(to writer: inout ByteWriter) {
        writer.write(position)
        writer.write(UInt32(commits.count))
        for commit in commits {
            writer.write(UInt32(commit.count))
            writer.write(bytes: commit)
        }
    }
}

extension Journal {
    init(from reader: inout FieldReader) throws(MalformedBytes) {
        position = try reader.read(UInt64.self)
        guard position < .max / 2 else { throw MalformedBytes("its commits are misnumbered") }
        for _ in 0..<(try reader.read(UInt32.self)) {
            commits.append(Array(try reader.readBytes(Int(clamping: reader.read(UInt32.self)))))
        }
    }
}
