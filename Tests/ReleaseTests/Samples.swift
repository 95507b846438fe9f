// This file is also built against a release, by .ci/record-release. So it keeps to what every release has.

import Foundation
import Larder
import LarderEntities
import LarderRedis
import LarderSQLite
import LarderSecure

/// A store in a release's folder of fixtures.
enum Store: String, CaseIterable {
    case disk, plainDisk, boundedDisk, redis
    case sqlite = "closed.sqlite"
    /// Bounded and watched, with its writes still in the log.
    case unclosedSQLite = "unclosed.sqlite"

    var holdsMetadata: Bool { self != .plainDisk }

    /// - Parameter server: The Redis that has the folder's `dump.rdb`.
    func open(in folder: URL, server: URL?) throws -> Storage<String, Data> {
        let url = folder.appending(path: rawValue)
        return switch self {
        case .disk: DiskStorage(directory: url).asStorage()
        case .plainDisk: DiskStorage(directory: url, layout: .plain).asStorage()
        case .boundedDisk: DiskStorage(directory: url, sizeLimit: 100_000).asStorage()
        case .redis: try RedisStorage(url: server ?? url, namespace: "app").asStorage()
        case .sqlite: try SQLiteStorage(url: url, name: "app").asStorage()
        case .unclosedSQLite: try SQLiteStorage(url: url, name: "app", sizeLimit: 100_000, watching: true).asStorage()
        }
    }

    /// How `larderctl` is told of it.
    func arguments(in folder: URL, server: URL?) -> [String] {
        let path = folder.appending(path: rawValue).path
        return switch self {
        case .disk, .plainDisk, .boundedDisk: [path]
        case .sqlite, .unclosedSQLite: [path, "--name", "app"]
        case .redis: [server?.absoluteString ?? path, "--name", "app"]
        }
    }
}

/// A value under a key, in a stack over some store.
struct Sample: Sendable {
    let write: @Sendable () async throws -> Void
    /// Says how the stored value differs, if it does.
    let difference: @Sendable () async throws -> String?

    init<Key, Value: Equatable>(_ value: Value, for key: Key, in storage: Storage<Key, Value>) {
        write = { try await storage.set(value, forKey: key) }
        difference = {
            let found = try await storage.retrieveIfPresent(forKey: key)
            return found == value ? nil : "\(key) holds \(String(describing: found)), not \(value)"
        }
    }

    /// One for each way to spell a key, and for each codec.
    static func all(in bytes: Storage<String, Data>) throws -> [Sample] {
        let key = try EncryptionKey(data: Data(1...32))
        let keys = ["", "city", "City", "a/../b", "caf\u{E9} 🥫", String(repeating: "long", count: 100)]
        let text = bytes.namespaced("typed").mapString()
        let json: JSONValue = ["integer": 9_007_199_254_740_993, "real": 0.1, "list": [true, nil, "é"]]
        return keys.map { Sample(Data($0.utf8), for: $0, in: bytes) } + [
            Sample(Data((0..<5_000).map { UInt8($0 % 251) }), for: "pages", in: bytes),
            Sample("integer", for: -7, in: text.mapKeys(to: Int.self)),
            Sample(
                "UUID", for: UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6)),
                in: text.mapKeys(to: UUID.self)),
            Sample("struct", for: Seat(row: 12, letter: "C"), in: text.mapKeys(to: Seat.self)),
            Sample(json, for: "json", in: bytes.mapJSON()),
            Sample(Note.first, for: "object", in: bytes.mapJSONObject(Note.self)),
            Sample(Note.first, for: "plist", in: bytes.mapPlistObject(Note.self)),
            Sample(Note.first, for: "versioned", in: bytes.mapVersionedJSON(ModelVersions(Note.self, version: 2))),
            Sample(Data(count: 5_000), for: "compressed", in: bytes.compressed()),
            Sample(Data([1]), for: "too small to compress", in: bytes.compressed()),
            Sample(Data("secret".utf8), for: "encrypted", in: bytes.encrypted(using: key)),
            Sample(
                Data(count: 5_000), for: "hidden", in: bytes.hashingKeys(using: key).encrypted(using: key).compressed()),
        ]
    }
}

struct Seat: Codable, Hashable {
    var row: Int
    var letter: String
}

struct Note: Codable, Equatable {
    static let first = Note(text: "Buy milk", edits: 1)

    var text: String
    var edits: Int
    var price = 0.1
    var date = Date(timeIntervalSinceReferenceDate: 700_000_000.5)
}

struct Author: PersistentEntity, Equatable {
    static let storedName = "author"

    let id: String
    var name: String
}

struct Book: PersistentEntity, Equatable {
    static let storedName = "book"
    static let storedVersion = 3

    let id: Int
    var title: String
}

struct Shelf: Aggregate, PersistentEntity, Equatable {
    static let storedName = "shelf"
    static var nestedEntities: [NestedEntity<Self>] { [.init(\.author), .init(\.books)] }
    static let sample = Shelf(
        id: 1, author: Author(id: "lem", name: "Stanisław Lem"),
        books: [Book(id: 7, title: "Solaris"), Book(id: 8, title: "Eden"), Book(id: 9, title: "Fiasco")])

    let id: Int
    var author: Author
    var books: [Book]
}

extension EntityAlias<Author> { static let favorite = EntityAlias("favorite") }
extension EntityAlias<[Book]> { static let feed = EntityAlias("feed") }
