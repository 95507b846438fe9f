import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct CodecTests {
    enum Theme: String, Codable { case light, dark }

    struct City: Codable, Equatable {
        var name: String
        var foundationYear: Int
    }

    let bytes = MemoryStorage<String, Data>()

    private func expectRoundTrip<Value: Equatable>(
        _ values: [Value], through storage: Storage<String, Value>, at location: SourceLocation = #_sourceLocation
    ) async throws {
        for value in values {
            try await storage.set(value, forKey: "k")
            let read = try await storage.retrieve(forKey: "k")
            #expect(read == value, sourceLocation: location)
        }
    }

    private func expectCodableRoundTrip<Value: Codable & Equatable & Sendable>(
        _ values: [Value], inXML: Bool = true, at location: SourceLocation = #_sourceLocation
    ) async throws {
        try await expectRoundTrip(values, through: bytes.mapJSONObject(Value.self), at: location)
        try await expectRoundTrip(values, through: bytes.mapPlistObject(Value.self), at: location)
        guard inXML else { return }
        let xml = PropertyListEncoder()
        xml.outputFormat = .xml
        try await expectRoundTrip(values, through: bytes.mapPlistObject(Value.self, encoder: xml), at: location)
    }

    @Test("Bare numbers, empty strings, raw enums and nil round-trip")
    func scalars() async throws {
        try await expectCodableRoundTrip([0, -1, Int64.min, Int64.max])
        try await expectCodableRoundTrip([UInt64.max])
        try await expectCodableRoundTrip([0.1, 1e300, 2])
        try await expectCodableRoundTrip([true, false])
        try await expectCodableRoundTrip(["", "Харків"])
        try await expectCodableRoundTrip([Theme.dark])
        try await expectCodableRoundTrip([nil, 7] as [Int?])
        try await expectCodableRoundTrip([nil, City(name: "Lviv", foundationYear: 1256)])
        try await expectCodableRoundTrip([Data(), Data([0, 255])])
        try await expectRoundTrip([.dark], through: bytes.mapString().mapValues(to: Theme.self))
    }

    @Test("Dates are exact with the default coders")
    func dates() async throws {
        let dates = [Date(timeIntervalSinceReferenceDate: 788_000_000.000_123_4), .distantPast, .distantFuture]
        try await expectCodableRoundTrip(dates, inXML: false)
        try await expectCodableRoundTrip([dates], inXML: false)
        try await expectRoundTrip(dates.map { .date($0) }, through: bytes.mapPlist())
    }

    @Test("Trees keep every kind of value, and 64-bit integers exactly")
    func trees() async throws {
        let json: [JSONValue] = [
            .null, "", true, 1, 0.5, 9_007_199_254_740_993, -9_223_372_036_854_775_808, 18_446_744_073_709_551_615,
            1.2345678901234567e18, 1e19, 1e300, [], [:], ["a": [1, nil, ["b": false]]],
        ]
        try await expectRoundTrip(json, through: bytes.mapJSON())
        try await expectRoundTrip([["all": .array(json)]], through: bytes.mapJSONDictionary())

        let plist: [PropertyListValue] = [
            "", true, false, 0, 1, 0.5, -9_223_372_036_854_775_808, 18_446_744_073_709_551_615, .data(Data([1])),
            .date(Date(timeIntervalSince1970: 86_400)), [], [:], ["a": [1, ["b": false]]],
        ]
        for format in [PropertyListSerialization.PropertyListFormat.binary, .xml] {
            try await expectRoundTrip(
                plist + ["$null", ["a": "$null", "b": ["$null"]]], through: bytes.mapPlist(format: format))
            try await expectRoundTrip([["all": .array(plist)]], through: bytes.mapPlistDictionary(format: format))
        }
        try await expectRoundTrip([.array(plist)], through: bytes.mapPlistObject(PropertyListValue.self))
    }

    @Test(
        "Text round-trips, a byte-order mark is not part of it, and a cut character is undecodable",
        arguments: [String.Encoding.utf8, .utf16, .utf16LittleEndian, .utf16BigEndian, .utf32, .utf32BigEndian])
    func text(encoding: String.Encoding) async throws {
        let strings = bytes.mapString(withEncoding: encoding)
        try await expectRoundTrip(["", "a\0b\r\n", "\u{FEFF}x", "🥫"], through: strings)

        let writesOwnMark = encoding == .utf16 || encoding == .utf32
        let file = try #require((writesOwnMark ? "né" : "\u{FEFF}né").data(using: encoding))
        try await bytes.set(contentsOf: ["whole": file, "cut": file.dropLast()])
        #expect(try await strings.retrieve(forKey: "whole") == "né")
        #expect(try await storageError { try await strings.retrieve(forKey: "cut") }?.code == .undecodable)
    }

    @Test(
        "JSON reads the same with a byte-order mark, CRLF, or in UTF-16",
        arguments: [String.Encoding.utf8, .utf16LittleEndian, .utf16BigEndian], ["", "\u{FEFF}"])
    func savedJSON(encoding: String.Encoding, mark: String) async throws {
        let files: [(String, JSONValue)] = [
            ("\r\n{\r\n\t\"name\": \"Харків\"\r\n}\r\n\r\n", ["name": "Харків"]), ("7", 7), ("\"Я\"", "Я"),
        ]
        for (text, expected) in files {
            try await bytes.set(try #require((mark + text).data(using: encoding)), forKey: "k")
            #expect(try await bytes.mapJSON().retrieve(forKey: "k") == expected)
        }
    }

    @Test("Given coders are used, by the read-only and write-only halves too")
    func customCoders() async throws {
        let (encoder, decoder) = (JSONEncoder(), JSONDecoder())
        encoder.keyEncodingStrategy = .convertToSnakeCase
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        let city = City(name: "Kharkiv", foundationYear: 1654)
        try await bytes.asWriteOnlyStorage().mapJSONObject(City.self, encoder: encoder).set(city, forKey: "k")

        let reader = bytes.asReadOnlyStorage()
        #expect(try await reader.mapJSONDictionary().retrieve(forKey: "k")["foundation_year"] == 1654)
        #expect(try await reader.mapJSONObject(City.self, decoder: decoder).retrieve(forKey: "k") == city)
    }

    @Test("Bytes of another kind are undecodable, and the error names the cause but not the value")
    func undecodable() async throws {
        try await bytes.set(contentsOf: ["k": Data(#"{"name":"hush"}"#.utf8), "bad": Data([0xFF]), "none": Data()])
        try await bytes.mapPlist().set([1], forKey: "list")
        let errors = [
            try await storageError { try await bytes.mapJSONObject(City.self).retrieve(forKey: "k") },
            try await storageError { try await bytes.mapString().mapValues(to: Theme.self).retrieve(forKey: "k") },
            try await storageError { try await bytes.mapString().retrieve(forKey: "bad") },
            try await storageError { try await bytes.mapJSON().retrieve(forKey: "none") },
            try await storageError { try await bytes.mapPlist().retrieve(forKey: "none") },
            try await storageError { try await bytes.mapPlist().retrieve(forKey: "k") },
            try await storageError { try await bytes.mapPlistDictionary().retrieve(forKey: "list") },
        ]
        #expect(errors.map { $0?.code } == errors.map { _ in .undecodable })
        #expect(errors[0]?.message.contains(#""foundationYear" is missing"#) == true)
        #expect(!"\(errors)".contains("hush"))
    }

    @Test("A value that the format cannot hold is unencodable, and nothing is written")
    func unencodable() async throws {
        let openStep = PropertyListEncoder()
        openStep.outputFormat = .openStep
        let errors = [
            try await storageError { try await bytes.mapString(withEncoding: .ascii).set("é", forKey: "k") },
            try await storageError { try await bytes.mapJSONObject(Double.self).set(.nan, forKey: "k") },
            try await storageError { try await bytes.mapPlist(format: .openStep).set(1, forKey: "k") },
            try await storageError {
                try await bytes.mapPlistObject([Int].self, encoder: openStep).set([], forKey: "k")
            },
        ]
        #expect(errors.map { $0?.code } == errors.map { _ in .unencodable })
        #expect(try await !bytes.contains("k"))
    }

    @Test("A binary property list with any one byte changed is read or refused, and never traps")
    func damagedPropertyList() async throws {
        try await bytes.mapPlist().set(["a": [1, 2.5, true, "é", .data(Data([1])), .date(.distantPast)]], forKey: "k")
        let whole = try await bytes.retrieve(forKey: "k")
        var codes: Set<StorageError.Code?> = []
        for index in whole.indices {
            for byte: UInt8 in [0x00, 0x01, 0x80, 0xA2, 0xC2, 0xD1, 0xFF] {
                var damaged = whole
                damaged[index] = byte
                try await bytes.set(damaged, forKey: "k")
                codes.insert(try await storageError { try await bytes.mapPlist().retrieve(forKey: "k") }?.code)
            }
        }
        #expect(codes.subtracting([.limitExceeded]) == [nil, .undecodable])
    }

    @Test("A key path writes through missing parents, and nil removes")
    func keyPaths() {
        var tree: JSONValue = ["volume": 7, "muted": nil]
        let sound: WritableKeyPath<JSONValue, JSONValue?> = \.["alerts"]["sounds"][0]
        tree[keyPath: sound] = nil
        #expect(tree == ["volume": 7.0, "muted": .null])

        tree[keyPath: sound] = "chime"
        tree["alerts"]["sounds"][9] = "bell"
        tree["alerts"]["sounds"][-1] = "never"
        tree["muted"] = nil
        #expect(tree == ["volume": 7, "alerts": ["sounds": ["chime", "bell"]]])

        tree[keyPath: sound] = nil
        #expect(tree[keyPath: sound]?.string == "bell")
        #expect(tree["volume"]?.int == 7 && tree["volume"]["x"] == nil)
    }
}
