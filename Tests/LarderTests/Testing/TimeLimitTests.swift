import Foundation
import Larder
import TestTraits
import Testing

@Suite(.throttled)
struct TimeLimitTests {
    @Test func passesOnTheErrorOfATest() async {
        await #expect(throws: CocoaError.self) {
            try await TimeLimit.standard.enforce(on: "thrower") { throw CocoaError(.fileNoSuchFile) }
        }
    }

    @Test func failsAndCancelsAStuckTest() async {
        let error = await #expect(throws: TimeLimit.Exceeded.self) {
            try await TimeLimit(seconds: 0.01, secondsToStop: 300).enforce(on: "sleeper") {
                try await Task.sleep(for: .seconds(3600))
            }
        }
        #expect(error?.description == "sleeper ran past its time limit of 0.01 seconds.")
    }

    #if os(macOS) || os(Linux)
    @Test func endsTheRunWithTheNameOfATestThatIgnoresCancellation() async throws {
        let run = try await #require(processExitsWith: .exitCode(EXIT_FAILURE), observing: [\.standardErrorContent]) {
            try await TimeLimit(seconds: 0.01, secondsToStop: 0.01).enforce(on: "deadlock") {
                try await Promise<Void>().valueIgnoringCancellation()
            }
        }
        let complaint = String(decoding: run.standardErrorContent, as: UTF8.self)
        #expect(complaint.contains("deadlock ran past its time limit of 0.01 seconds, and ignores cancellation."))
    }
    #endif
}
