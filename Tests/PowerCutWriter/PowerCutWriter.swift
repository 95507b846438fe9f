import Foundation

/// The process whose file calls are recorded: PowerCutWriter FOLDER SCENARIO, with the scenario as JSON.
@main
enum PowerCutWriter {
    static func main() async throws {
        let root = URL(filePath: CommandLine.arguments[1])
        let scenario = try JSONDecoder().decode(Scenario.self, from: Data(CommandLine.arguments[2].utf8))
        try await scenario.write(in: root)
    }
}
