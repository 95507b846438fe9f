import Foundation
import Larder
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct EvictionTests {
    private static let traces = Programs.packageRoot.appending(path: "../shared/traces").standardized

    @Test("A scan of keys that are used once does not push out those in use")
    func scan() async throws {
        let memory = MemoryStorage<Int, Int>(countLimit: 100)
        let popular = Array(0..<50)
        _ = try await replay(Array(1_000..<1_200) + popular + popular + popular + popular, through: memory)
        _ = try await replay(Array(2_000..<4_000), through: memory)
        #expect(try await replay(popular, through: memory) == 1)
    }

    @Test("A loop over twice as many keys as fit still hits nearly half of the time")
    func loop() async throws {
        let memory = MemoryStorage<Int, Int>(countLimit: 100)
        #expect(try await replay((0..<4_000).map { $0 % 200 }, through: memory) > 0.4)
    }

    @Test("A new set of popular keys takes the place of the old one", arguments: [false, true])
    func shift(byCost: Bool) async throws {
        let memory: MemoryStorage<Int, Int> =
            byCost ? MemoryStorage(costLimit: 1_000) { 5 + $0 % 11 } : MemoryStorage(countLimit: 100)
        _ = try await replay((0..<900).map { $0 % 90 }, through: memory)
        _ = try await replay((0..<900).map { 1_000 + $0 % 90 }, through: memory)
        #expect(try await replay(Array(1_000..<1_090), through: memory) > 0.95)
    }

    @Test("When keys return once and soon, newcomers get more room")
    func adaptation() async throws {
        var random = SeededGenerator(seed: 1)
        let requests = (0..<4_000).flatMap { [$0, $0 - Int.random(in: 1...60, using: &random)] }
        #expect(try await replay(requests, through: MemoryStorage(countLimit: 200)) > 0.4)
    }

    @Test(
        "On real traces the hit ratio is within three points of the best of the other policies",
        .enabled(if: FileManager.default.fileExists(atPath: traces.path), "The folder of traces is absent."),
        arguments: ["gli", "multi2"])
    func trace(name: String) async throws {
        let gzip = Process()
        let output = Pipe()
        gzip.executableURL = URL(filePath: "/usr/bin/env")
        gzip.arguments = ["gzip", "-dc", Self.traces.appending(path: "\(name).txt.gz").path]
        gzip.standardOutput = output
        try gzip.run()
        let text = String(decoding: try output.fileHandleForReading.readToEnd() ?? Data(), as: UTF8.self)
        let requests = text.split(separator: "\n").map(\.hashValue)

        let table = try String(contentsOf: Self.traces.appending(path: "hit-ratios.tsv"), encoding: .utf8)
        let rows = table.split(separator: "\n").map { $0.split(separator: "\t") }.filter { $0[0] == name }
        try #require(!rows.isEmpty)
        for row in rows {
            let capacity = try #require(Int(row[1]))
            let bestPeer = try #require(row.dropFirst(2).dropLast().compactMap { Double($0) }.max())
            let ratio = try await replay(requests, through: MemoryStorage(countLimit: capacity))
            #expect(100 * ratio >= bestPeer - 3, "at a capacity of \(capacity)")
        }
    }

    /// Inserts on every miss, and returns the share of hits.
    private func replay(_ requests: [Int], through memory: MemoryStorage<Int, Int>) async throws -> Double {
        let before = memory.statistics[0].hits
        for key in requests where try await memory.retrieveIfPresent(forKey: key) == nil {
            try await memory.set(key, forKey: key)
        }
        return Double(memory.statistics[0].hits - before) / Double(requests.count)
    }
}
