extension Script {
    /// A simpler script often fails only in another order, so each is tried in several.
    private static let orderCount: UInt64 = 8

    /// Simplifies the script for as long as it still breaks the same promise, and returns what the last one found.
    func shrinking(_ finding: Finding, run: (Script) throws -> Finding?) throws -> Finding {
        var (script, finding) = (self, finding)
        func adopt(_ simplify: (inout Script) -> Void) throws -> Bool {
            var candidate = script
            simplify(&candidate)
            for offset in 0..<Self.orderCount {
                candidate.orderSeed = script.orderSeed &+ offset
                guard let found = try run(candidate), found.violation.kind == finding.violation.kind else { continue }
                (script, finding) = (candidate, found)
                return true
            }
            return false
        }

        var hasShrunk = true
        while hasShrunk {
            hasShrunk = false
            for index in script.steps.indices.reversed() {
                if try adopt({ $0.steps.remove(at: index) }) { hasShrunk = true }
            }
            for index in script.steps.indices where script.steps[index].cancelsAfter != nil {
                if try adopt({ $0.steps[index].cancelsAfter = nil }) { hasShrunk = true }
            }
            for chance in [\Climate.failureChance, \.stallChance] where script.climate[keyPath: chance] > 0 {
                if try adopt({ $0.climate[keyPath: chance] = 0 }) { hasShrunk = true }
            }
        }
        return finding
    }
}
