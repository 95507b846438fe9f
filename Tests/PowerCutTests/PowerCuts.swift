import Foundation
import LarderTesting
import PowerCutWriter
import TestSupport

/// A state that a cut can leave, and that breaks a promise.
struct PowerCutFault: Error, CustomStringConvertible {
    let description: String
}

/// Cuts the power after each event of a recording, and opens what is left with the real code.
struct PowerCuts {
    private static let chancesOfLoss = [0.5, 0.1, 0.7, 0.3, 0.02, 0.9]
    private static let sweepLimit = 60
    /// In memory if it can be, since thousands of stores are opened, and SQLite flushes each as it closes.
    private static let scratch =
        FileManager.default.isWritableFile(atPath: "/dev/shm") ? URL(filePath: "/dev/shm") : URL.temporaryDirectory

    private let scenario: Scenario
    private let recording: Recording
    private var random: SeededGenerator
    /// What each state held, by its fingerprint. A state that comes up again is judged again, but opened only once.
    private var opened: [Int: Contents] = [:]

    /// Sweeps the whole recording at least twice, and until `count` different states have passed.
    static func check(_ recording: Recording, of scenario: Scenario, states count: Int) async throws {
        var cuts = PowerCuts(scenario: scenario, recording: recording, random: SeededGenerator(seed: scenario.seed))
        // Losing all that was not flushed is the surest way to miss an acknowledged write.
        try await cuts.sweep(chanceOfLoss: 1)
        for sweep in 0..<sweepLimit {
            try await cuts.sweep(chanceOfLoss: chancesOfLoss[sweep % chancesOfLoss.count])
            if cuts.opened.count >= count { return }
        }
        throw TestFailure("the recording gives only \(cuts.opened.count) different states, not \(count)")
    }

    private mutating func sweep(chanceOfLoss: Double) async throws {
        var device = Device(folders: recording.folders)
        var expectation = Expectation(of: scenario, in: recording)
        for (index, event) in recording.events.enumerated() {
            device.take(event, at: index)
            expectation.take(event)
            let state = device.cut(chanceOfLoss: chanceOfLoss, using: &random)
            let fault: String?
            do {
                fault = expectation.fault(in: try await open(state))
            } catch {
                fault = "the store cannot be used: \(error)"
            }
            guard let fault else { continue }
            throw PowerCutFault(
                description: """
                    With seed \(scenario.seed), after a cut at event \(index) of \(recording.events.count), \(fault). \
                    The cut left: \(state.summary)
                    """)
        }
    }

    private mutating func open(_ state: FolderContents) async throws -> Contents {
        let fingerprint = state.fingerprint
        if let contents = opened[fingerprint] { return contents }
        let folder = try TemporaryFolder(in: Self.scratch)
        defer { withExtendedLifetime(folder) {} }
        try state.write(to: folder.url)
        let contents = try await scenario.recover(in: folder.url)
        opened[fingerprint] = contents
        return contents
    }
}
