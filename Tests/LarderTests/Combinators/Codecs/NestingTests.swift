import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

/// `make test-limits` runs these on small stacks, where a recursion that is too deep ends the process.
@Suite(.throttled)
struct NestingTests {
    enum Format: CaseIterable {
        case json, utf16, xml, binary

        var isJSON: Bool { self == .json || self == .utf16 }
    }

    struct Comment: Codable {
        var replies: [Comment]

        init(from decoder: any Decoder) throws { replies = try decoder.singleValueContainer().decode([Comment].self) }

        func encode(to encoder: any Encoder) throws { try replies.encode(to: encoder) }
    }

    let bytes = MemoryStorage<String, Data>()

    /// Arrays within arrays, made without recursion. A binary list's innermost one can lead back to its first.
    private func document(_ format: Format, depth: Int, isCircular: Bool = false) -> Data {
        func nest(_ open: String, _ close: String) -> String {
            String(repeating: open, count: depth) + String(repeating: close, count: depth)
        }
        func word(_ number: Int) -> [UInt8] { [24, 16, 8, 0].map { UInt8(truncatingIfNeeded: number >> $0) } }
        switch format {
        case .json: return Data(nest("[", "]").utf8)
        case .utf16: return Data(nest("[", "]").utf8.flatMap { [$0, 0] })
        case .xml:
            return Data(#"<?xml version="1.0"?><plist version="1.0">\#(nest("<array>", "</array>"))</plist>"#.utf8)
        case .binary:
            var list = Data("bplist00".utf8)
            for index in 1..<depth { list += [0xA1] + word(index) }
            list += [isCircular ? 0xA1 : 0xA0] + word(0)
            let table = list.count
            for index in 0..<depth { list += word(8 + 5 * index) }
            return list + [0, 0x0404, 0, depth, 0, 0, 0, table].flatMap(word)
        }
    }

    /// Reads the document, writes it back and reads that. Returns the code of the refusal, if there is one.
    private func rewrite<Value>(_ document: Data, through storage: Storage<String, Value>) async throws -> StorageError
        .Code?
    {
        try await bytes.set(document, forKey: "k")
        return try await storageError {
            try await storage.update(forKey: "k") { _ in }
            _ = try await storage.retrieve(forKey: "k")
        }?.code
    }

    @Test(
        "A tree is read and written up to its limit, and refused past it", arguments: Format.allCases, [128, 129, 500])
    func trees(format: Format, depth: Int) async throws {
        let (document, xml) = (document(format, depth: depth), PropertyListEncoder())
        xml.outputFormat = .xml
        let codes =
            if format.isJSON {
                try await [
                    rewrite(document, through: bytes.mapJSON()),
                    rewrite(document, through: bytes.mapJSONObject(JSONValue.self)),
                ]
            } else {
                try await [
                    rewrite(document, through: bytes.mapPlist()),
                    rewrite(document, through: bytes.mapPlist(format: .xml)),
                    rewrite(document, through: bytes.mapPlistObject(PropertyListValue.self)),
                    rewrite(document, through: bytes.mapPlistObject(PropertyListValue.self, encoder: xml)),
                ]
            }
        #expect(Set(codes) == [depth == 128 ? nil : .limitExceeded])
    }

    @Test("The deepest tree survives every coder, and one level more is not written", arguments: [true, false])
    func builtTrees(ofArrays: Bool) async throws {
        func deepest<Tree: ValueTree>() -> Tree {
            (0..<128).reduce(.bool(true)) { tree, _ in ofArrays ? .array([tree]) : .dictionary(["a": tree]) }
        }
        func check<Tree: ValueTree>(_ storage: Storage<String, Tree>) async throws {
            try await storage.set(deepest(), forKey: "k")
            #expect(try await Set([storage.retrieve(forKey: "k"), deepest()]).count == 1)
            let error = try await storageError { try await storage.set(.array([deepest()]), forKey: "k") }
            #expect(error?.code == .limitExceeded)
        }
        let json: JSONValue = deepest()
        #expect(try Set([JSONDecoder().decode(JSONValue.self, from: JSONEncoder().encode(json)), json]).count == 1)
        try await check(bytes.mapJSON())
        try await check(bytes.mapJSONObject(JSONValue.self))
        try await check(bytes.mapPlist())
        try await check(bytes.mapPlist(format: .xml))
        try await check(bytes.mapPlistObject(PropertyListValue.self))
    }

    @Test("A deep model is read and written back, and an endless one is refused", arguments: Format.allCases)
    func models(format: Format) async throws {
        let versions = ModelVersions(Comment.self).adoptingUnversionedJSON()
        let storages =
            format.isJSON
            ? [bytes.mapJSONObject(Comment.self), bytes.mapVersionedJSON(versions)]
            : [bytes.mapPlistObject(Comment.self)]
        for storage in storages {
            #expect(
                try await rewrite(document(format, depth: format == .binary ? 1_024 : 500), through: storage) == nil)
            let refusal = try await rewrite(document(format, depth: 20_000), through: storage)
            #expect(refusal == (format == .binary ? .limitExceeded : .undecodable))
        }
    }

    @Test("A binary property list that contains itself is refused")
    func circle() async throws {
        let document = document(.binary, depth: 3, isCircular: true)
        #expect(try await rewrite(document, through: bytes.mapPlistObject(Comment.self)) == .limitExceeded)
        #expect(try await rewrite(document, through: bytes.mapPlist()) == .limitExceeded)
    }

    @Test("Brackets and escaped quotes in strings do not hide the depth of JSON, nor add to it")
    func strings() {
        let text = String(repeating: #"["]\"]", "\\", "[{","#, count: 40) + "0" + String(repeating: "]", count: 40)
        #expect(Data(text.utf8).jsonDepth == 40)
    }

    @Test("An outbox delivers an update of a deep tree, and of a deep model")
    func outbox() async throws {
        func deliver<Value: Codable>(
            depth: Int, to remote: Storage<String, Value>, _ change: @escaping @Sendable (inout Value) -> Void
        ) async throws {
            let original = document(.json, depth: depth)
            try await bytes.set(original, forKey: "k")
            let outbox = Outbox(remote: remote, cache: MemoryStorage(), queue: MemoryStorage()) { _ in .retry }
            for _ in 0..<2 { try await outbox.update(forKey: "k", change) }
            try await outbox.flush()
            #expect(try await bytes.retrieve(forKey: "k") == original.dropLast() + Data(",[],[]]".utf8))
        }
        try await deliver(depth: 120, to: bytes.mapJSON()) { $0[.max] = [] }
        try await deliver(depth: 500, to: bytes.mapJSONObject(Comment.self)) { $0.replies.append(Comment()) }
    }
}

extension NestingTests.Comment {
    init() { replies = [] }
}
