import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

/// Unchecked: `UserDefaults` is documented as thread-safe.
@Suite(.throttled)
final class NativeValuesTests: @unchecked Sendable {
    enum Level: Int, Codable { case high = 2 }

    private let name = "larder.tests.native.\(UUID().uuidString)"
    private let defaults: UserDefaults
    private let storage: UserDefaultsStorage

    init() throws {
        (defaults, storage) = (try #require(UserDefaults(suiteName: name)), UserDefaultsStorage(suiteName: name))
    }

    deinit { defaults.removePersistentDomain(forName: name) }

    private func read<Value: Codable & Sendable>(_ stored: Any, as type: Value.Type) async throws -> Value {
        defaults.set(stored, forKey: "k")
        return try await storage.nativeValues(of: type).retrieve(forKey: "k")
    }

    @Test("Booleans, numbers and strings convert as in the typed accessors")
    func conversions() async throws {
        for stored in ["YES", "true", "1", "NO", "false", "0", 1, 0, 2, 0.5] as [Any] {
            #expect(try await read(stored, as: Bool.self) == defaults.bool(forKey: "k"), "\(stored)")
        }
        for stored in ["25", "-3", " 25", "2.75", 2.75, -2.75, true] as [Any] {
            #expect(try await read(stored, as: Int.self) == defaults.integer(forKey: "k"), "\(stored)")
            #expect(try await read(stored, as: Double.self) == defaults.double(forKey: "k"), "\(stored)")
        }
        for stored in [25, 2.75, true] as [Any] {
            #expect(try await read(stored, as: String.self) == defaults.string(forKey: "k"), "\(stored)")
        }
        #expect(try await read("2", as: Level?.self) == .high)
        #expect(try await read("9007199254740993", as: Int64.self) == 9_007_199_254_740_993)
    }

    @Test("Nonsense is undecodable, where the accessors would give zero")
    func nonsense() async throws {
        let errors = [
            try await storageError { try await read("maybe", as: Bool.self) },
            try await storageError { try await read("25 apples", as: Int.self) },
            try await storageError { try await read("300", as: UInt8.self) },
            try await storageError { try await read("nan", as: Double.self) },
            try await storageError { try await read([1], as: String.self) },
            try await storageError { try await read("no address", as: URL.self) },
            try await storageError { try await read(Data("bplist00".utf8), as: URL.self) },
        ]
        #expect(errors.map { $0?.code } == Array(repeating: .undecodable, count: 7))
    }

    @Test(
        "A URL that Larder writes, UserDefaults reads",
        arguments: [
            "file:///books/a%20b.pdf", "file:///books/", "file:///tmp", "file:///books/a.pdf#page=2",
            "https://example.com/a?b=c%20d", URL.homeDirectory.appending(path: "a.pdf").absoluteString,
        ])
    func writtenURL(text: String) async throws {
        let url = try #require(URL(string: text))
        try await storage.nativeValues(of: URL?.self).set(url, forKey: "k")
        #expect(try await storage.nativeValues(of: URL.self).retrieve(forKey: "k").absoluteString == text)
        #expect(defaults.url(forKey: "k")?.absoluteString == text)
    }

    @Test("URLs are read as UserDefaults, a launch argument and the first release stored them")
    func storedURLs() async throws {
        let (file, web) = (URL(filePath: "/books/a b.pdf"), try #require(URL(string: "https://example.com/a")))
        defaults.set(file, forKey: "file")
        #expect(try await storage.nativeValues(of: URL.self).retrieve(forKey: "file") == file)
        #expect(try await read("~/a.pdf", as: URL.self).path == defaults.url(forKey: "k")?.path)
        #expect(try await read(web.absoluteString, as: URL.self) == web)
        #expect(try await read(["relative": web.absoluteString], as: URL.self) == web)
    }

    @Test("A nil leaves nothing for UserDefaults to find, and is still no miss")
    func nils() async throws {
        let names = storage.nativeValues(of: String?.self)
        #expect(try await storageError { try await names.retrieve(forKey: "k") }?.code == .notFound)
        #expect(try await read("$null", as: String?.self) == nil)

        try await names.set(nil, forKey: "k")
        #expect(defaults.object(forKey: "k") == nil && defaults.integer(forKey: "\u{1B}nil:k") == 1)
        #expect(try await names.retrieve(forKey: "k") == nil)
        #expect(try await names.keys().collect() == ["k"])
        #expect(try await storage.nativeValues(of: String.self).retrieveIfPresent(forKey: "k") == nil)
        #expect(try await storage.keys().collect() == [])

        #expect(try await read("Ada", as: String?.self) == "Ada")
        try await storage.remove(forKey: "k")
        #expect(try await !names.contains("k"))

        defaults.set(2, forKey: "\u{1B}nil:k")
        #expect(try await storageError { try await names.retrieve(forKey: "k") }?.message.contains("newer") == true)
    }

    @Test("Version 1 of the mark for nil is read, and is what is written")
    func markFixture() async throws {
        let fixture = URL(filePath: #filePath).appending(path: "../../../Fixtures/defaults-nil-1.plist").standardized
        let stored = try #require(
            PropertyListSerialization.propertyList(from: Data(contentsOf: fixture), format: nil) as? [String: Any])
        for (name, value) in stored { defaults.set(value, forKey: name) }
        let names = storage.nativeValues(of: String?.self)
        let expected: [String: String?] = ["nickname": nil, "\u{FEFF}odd": nil, "city": "Kharkiv"]
        #expect(try await names.retrieve(forKeys: names.keys().collect()) == expected)

        try await names.removeAll()
        for key in expected.keys { try await names.set(nil, forKey: key) }
        let written = try #require(defaults.persistentDomain(forName: name)).keys
        let marks = Dictionary(uniqueKeysWithValues: written.map { ($0, defaults.integer(forKey: $0)) })
        #expect(marks == stored.compactMapValues { $0 as? Int })
    }
}
