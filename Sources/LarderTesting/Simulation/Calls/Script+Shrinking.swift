extension Script {
    /// Simplifies the script for as long as it still breaks the same promise, and returns what the last one found.
    func shrinking(_ finding: Finding, run: @escaping (Script) throws -> Finding?) throws -> Finding {
        var shrinker = Shrinker(script: self, finding: finding, run: run)
        while try shrinker.simplify() {}
        return shrinker.finding
    }
}

private struct Shrinker {
    /// A simpler script often fails only in another order or in other weather, so each gets several tries.
    private static let tryCount: UInt64 = 12

    var script: Script
    var finding: Finding
    let run: (Script) throws -> Finding?

    /// Tries every simplification once, and returns whether any held.
    mutating func simplify() throws -> Bool {
        var results: [Bool] = []
        for key in Set(script.steps.map(\.key)).sorted() {
            results.append(try adopt { $0.steps.removeAll { $0.key == key } })
        }
        for index in script.steps.indices.reversed() {
            results.append(try adopt { $0.steps.remove(at: index) })
        }
        for index in script.steps.indices where script.steps[index].cancelsAfter != nil {
            results.append(try adopt { $0.steps[index].cancelsAfter = nil })
        }
        for chance in [\Climate.failureChance, \.stallChance] where script.climate[keyPath: chance] > 0 {
            results.append(try adopt { $0.climate[keyPath: chance] = 0 })
        }
        return results.contains(true)
    }

    private mutating func adopt(_ simplify: (inout Script) -> Void) throws -> Bool {
        var candidate = script
        // A step that waited for its caller's previous one keeps its time, and so its fate, when that one goes.
        for (index, step) in script.steps.enumerated() {
            candidate.steps[index].notBefore = finding.startTimes[step.number] ?? step.notBefore
        }
        simplify(&candidate)
        for offset in 0..<Self.tryCount {
            candidate.orderSeed = script.orderSeed &+ offset
            if offset >= Self.tryCount / 3 { candidate.climate.seed = script.climate.seed &+ offset }
            guard let found = try run(candidate), found.violation.kind == finding.violation.kind else { continue }
            (script, finding) = (candidate, found)
            return true
        }
        return false
    }
}
