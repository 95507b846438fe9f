import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct UserDefaultsStorageTests {
    enum Theme: String, Codable { case dark }

    struct Window: Codable, Equatable {
        var width: Int
        var title: String
    }

    /// Suites live in the user's own folder, so the process's id keeps runs apart.
    private static func suiteName(_ name: String, process: pid_t = getpid()) -> String {
        "larder.tests.\(name).\(process)"
    }

    private func withSuite(_ name: String, _ body: (UserDefaultsStorage, UserDefaults) async throws -> Void)
        async throws
    {
        let storage = UserDefaultsStorage(suiteName: Self.suiteName(name))
        try await body(storage, try #require(UserDefaults(suiteName: Self.suiteName(name))))
        try await storage.removeAll()
        #expect(try await storage.keys().collect().isEmpty)
    }

    @Test("It keeps the laws, for data and for native values")
    func laws() async throws {
        try await withSuite("laws") { storage, _ in
            try await checkStorageLaws(
                keys: ["a", "a\0b", "", "caf\u{E9}"], values: [Data(), Data([0]), Data([1, 2])]
            ) {
                try await storage.removeAll()
                return storage
            }
            try await checkStorageLaws(keys: ["a", "b", "c"], values: [0, 1, nil]) {
                try await storage.removeAll()
                return storage.nativeValues(of: Int?.self)
            }
        }
    }

    @Test("Values that an app stored are read as their own types")
    func existingValues() async throws {
        try await withSuite("existing") { storage, defaults in
            let date = Date(timeIntervalSince1970: 86_400)
            let stored: [String: Any] = [
                "count": 3, "on": true, "ratio": 0.5, "theme": "dark", "odd": "$null", "date": date, "list": ["a"],
                "window": ["width": 640, "title": "Inbox"] as [String: Any], "cafe\u{301}": Data([1]),
            ]
            for (key, value) in stored { defaults.set(value, forKey: key) }
            func read<Value: Codable & Sendable>(_ key: String) async throws -> Value {
                try await storage.nativeValues(of: Value.self).retrieve(forKey: key)
            }

            let scalars: (Int, Bool, Double, Theme, String, Date) = try await (
                read("count"), read("on"), read("ratio"), read("theme"), read("odd"), read("date")
            )
            #expect(scalars == (3, true, 0.5, Theme.dark, "$null", date))
            let others: ([String], Window, PropertyListValue) = try await (read("list"), read("window"), read("on"))
            #expect(others == (["a"], Window(width: 640, title: "Inbox"), PropertyListValue.bool(true)))
            try await storage.update(forKey: "caf\u{E9}") { $0.append(2) }
            #expect(try await storage.retrieve(forKey: "cafe\u{301}") == Data([1, 2]))
            #expect(try await storage.keys().collect().sorted() == stored.keys.sorted())

            let errors = [
                try await storageError { try await storage.retrieveIfPresent(forKey: "count") },
                try await storageError { try await read("theme") as Int },
            ]
            #expect(errors.map { $0?.code } == [.undecodable, .undecodable])
        }
    }

    @Test("Native values are written as an app would write them, and numbers stay exact")
    func writing() async throws {
        try await withSuite("writing") { storage, defaults in
            try await storage.nativeValues(of: Theme.self).set(.dark, forKey: "theme")
            try await storage.nativeValues(of: Bool.self).set(true, forKey: "on")
            #expect(defaults.string(forKey: "theme") == "dark" && defaults.bool(forKey: "on"))

            let trees = storage.nativeValues(of: PropertyListValue.self)
            let numbers: PropertyListValue = [
                0, 1, 0.1, 16_777_217.0, 9_007_199_254_740_993, -9_223_372_036_854_775_808, 18_446_744_073_709_551_615,
            ]
            for value in [numbers] + (numbers.array ?? []) {
                try await trees.set(value, forKey: "n")
                #expect(try await trees.retrieve(forKey: "n") == value)
            }
        }
    }

    @Test("Storages of one suite that were opened apart lose no update")
    func sharing() async throws {
        try await withSuite("sharing") { _, defaults in
            try await concurrently(50) { _ in
                try await UserDefaultsStorage(suiteName: Self.suiteName("sharing")).nativeValues(of: Int.self)
                    .update(forKey: "n", default: 0) { $0 += 1 }
            }
            #expect(defaults.integer(forKey: "n") == 50)
        }
    }

    @Test("The standard defaults list what is stored, and not what is registered")
    func standard() async throws {
        let namespace = Self.suiteName("standard")
        UserDefaults.standard.register(defaults: ["\(namespace):registered": 1])
        let counts = UserDefaultsStorage().nativeValues(of: Int.self).namespaced(namespace)
        try await counts.set(2, forKey: "stored")
        #expect(try await counts.retrieve(forKey: "registered") == 1)
        #expect(try await counts.keys().collect() == ["stored"])
        try await counts.removeAll()
    }

    #if os(Linux) || os(macOS)
    static let awkwardKeys = ["", "a", "a\0b", "<&>\r\n", "\u{1}", "x", "\u{FEFF}x", "\u{1B}x", "e\u{301}", "🥫"]

    @Test("A write that returned survives its process being killed, whatever its key")
    func durability() async {
        await #expect(processExitsWith: .signal(SIGKILL)) {
            let storage = UserDefaultsStorage(suiteName: Self.suiteName("durability", process: getppid()))
            for key in Self.awkwardKeys { try await storage.set(Data(key.utf8), forKey: key) }
            kill(getpid(), SIGKILL)
        }
        await #expect(processExitsWith: .success) {
            let storage = UserDefaultsStorage(suiteName: Self.suiteName("durability", process: getppid()))
            let found = try await storage.retrieve(forKeys: storage.keys().collect())
            try await storage.removeAll()
            #expect(found == Dictionary(uniqueKeysWithValues: Self.awkwardKeys.map { ($0, Data($0.utf8)) }))
        }
    }
    #endif
}
