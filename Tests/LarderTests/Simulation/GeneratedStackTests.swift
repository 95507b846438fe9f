import TestSupport
import TestTraits
import Testing

/// A slice of what `make simulate` runs.
@Suite(.throttled)
struct GeneratedStackTests {
    @Test("Stacks that are generated from all the combinators keep their promises")
    func promises() async throws {
        let output = try await run("check", "0", "1000")
        #expect(output.hasPrefix("0 of 1000 seeds failed"))
    }

    @Test("A seed gives the same history in another process, where hashing has another order")
    func histories() async throws {
        async let first = run("histories", "0", "200")
        let (one, other) = try await (run("histories", "0", "200"), first)
        let seeds = zip(one.split(separator: "Seed "), other.split(separator: "Seed "))
        #expect(seeds.count(where: { $0.0.contains("last read") }) > 100)
        for (history, again) in seeds { try #require(history == again) }
    }

    private func run(_ arguments: String...) async throws -> String {
        try await ChildProcess(Programs.built("StackSimulator"), arguments).waitForSuccess()
    }
}
