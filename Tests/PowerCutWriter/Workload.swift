import LarderTesting

/// What a scenario does with its tier.
protocol Workload {
    /// Makes some writes, each in a ``Step``.
    func write(round: Int, using random: inout SeededGenerator) async throws

    /// Returns all that the store holds, and then shows that it takes a write.
    func recover() async throws -> Contents
}

extension SeededGenerator {
    /// Text that tells its round throughout, so that no mix of two values passes for either. Some span several pages.
    mutating func value(round: Int) -> String {
        String(repeating: "\(round).", count: [1, 300, 600, 1_200, 2_000][Int.random(in: 0..<5, using: &self)])
    }
}
