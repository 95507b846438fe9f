import Foundation
import TestSupport
import TestTraits
import Testing

/// `.ci/outside-package` compiles and runs what the generator writes.
@Suite(.throttled)
struct SeedGeneratorTests {
    private func generate(_ files: [String: Data]) async throws -> (status: Int32, errors: String) {
        let folder = try TemporaryFolder()
        try FileManager.default.createDirectory(at: folder["Seeds/cities"], withIntermediateDirectories: true)
        for (name, contents) in files { try contents.write(to: folder["Seeds/\(name)"]) }
        let process = try ChildProcess(
            Programs.built("SeedGenerator"), [folder["Seeds"].path, folder["out.swift"].path])
        return (try await process.waitForExit(), process.errorOutput.replacing(folder.url.path, with: ""))
    }

    @Test("JSON is accepted however it was saved", arguments: Spelling.allCases)
    func wellFormed(spelling: Spelling) async throws {
        let json = "{\n\"a\": [1, -0.5e+3, true, null, {}, []],\n\"é\": \"\\u00e9\\n\"\n}\n"
        let result = try await generate(["cities/a.json": spelling.save(json)])
        #expect(result == (0, ""))
    }

    @Test(
        "UTF-16 is checked as UTF-8 is, with a byte-order mark or without",
        arguments: [String.Encoding.utf16LittleEndian, .utf16BigEndian], ["", "\u{FEFF}"])
    func utf16(encoding: String.Encoding, mark: String) async throws {
        func generate(_ json: String) async throws -> (status: Int32, errors: String) {
            try await self.generate(["cities/a.json": #require((mark + json).data(using: encoding))])
        }
        for json in ["\"Харків\"", "7", "[1e999]"] { #expect(try await generate(json) == (0, ""), "\(json)") }
        #expect(try await generate("[1,\n]").errors.hasPrefix("/Seeds/cities/a.json:2: error: malformed JSON"))
    }

    @Test(
        "Malformed JSON fails, naming the file and the line",
        arguments: [
            ("{\n\"a\": 1,\n}", 3), ("[1,\r\n2\r\n3]", 3), ("{\n\"a\": \"b\n}", 2), ("", 1), ("[01]", 1),
            ("{}\n\n{}", 3),
            ("\n{'a': 1}", 2), ("[\"\\x\"]", 1), (String(repeating: "[", count: 100_000), 1),
        ])
    func malformed(json: String, line: Int) async throws {
        let (status, errors) = try await generate(["cities/a.json": Data(json.utf8)])
        #expect(status == 1 && errors.hasPrefix("/Seeds/cities/a.json:\(line): error: malformed JSON"), "\(errors)")
    }

    @Test("A file that is in no subfolder is not dropped in silence")
    func looseFile() async throws {
        #expect(try await generate(["a.txt": Data()]).errors.contains("move this file into a subfolder"))
    }
}
