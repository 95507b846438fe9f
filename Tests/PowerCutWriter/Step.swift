import Foundation

/// What a store holds, as text by key.
package typealias Contents = [String: String]

/// One write, as its caller sees it. The writer prints it as it begins and once it has returned, which places both
/// moments among its file calls.
package struct Step: Codable, Sendable {
    package let number: Int
    /// The new values, with nil for a removal. There are none until the write has returned.
    package var changes: [String: String?]?

    static func run(_ number: Int, _ write: () async throws -> [String: String?]) async throws {
        try Step(number: number).announce()
        try await Step(number: number, changes: write()).announce()
    }

    private func announce() throws {
        try FileHandle.standardOutput.write(contentsOf: JSONEncoder().encode(self))
    }
}
