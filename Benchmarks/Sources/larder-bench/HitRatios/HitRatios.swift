import Foundation

/// The least that the mean of the rows may be, in percent.
private let meanTarget = 54.8
/// How many points a row may be under the best of the other policies.
private let allowedShortfall = 3.0

typealias PeerRow = (trace: String, capacity: Int, bestPeer: Double)

/// Runs the `hit-ratios` command: it replays each row of a folder's `hit-ratios.tsv`. Returns whether the targets hold.
///
/// The table has the columns `trace`, `capacity`, one for each other policy, and `optimum`.
func runHitRatios(_ options: Options) async throws -> Bool {
    func printLine(_ cells: String...) { printCells(cells, widths: [11, 11, 11, 11, 0]) }

    var options = options
    let (larderctl, chartFile) = (try options.text("--larderctl"), try options.text("--chart"))
    let includesAllStacks = options.flag("--all-stacks")
    let operands = try options.operands()
    guard operands.count == 1 else { throw BenchmarkError("hit-ratios takes the folder of the traces.") }
    let folder = URL(filePath: operands[0])
    let table = try readPeers(from: folder.appending(path: "hit-ratios.tsv"))

    var (sum, allHold, chart) = (0.0, true, Chart())
    var seen: Set<String> = []
    printLine("trace", "capacity", "hits %", "best peer", "holds")
    for name in table.map(\.trace) where seen.insert(name).inserted {
        let (trace, rows) = (try Trace(name, in: folder), table.filter { $0.trace == name })
        let capacities = rows.map(\.capacity)
        let ratios =
            if let larderctl {
                try trace.hitRatios(at: capacities, through: larderctl)
            } else {
                try await trace.hitRatios(at: capacities)
            }
        for (row, ratio) in zip(rows, ratios) {
            let holds = ratio >= row.bestPeer - allowedShortfall
            (sum, allHold) = (sum + ratio, allHold && holds)
            printLine(
                name, "\(row.capacity)", String(format: "%.2f", ratio), String(format: "%.2f", row.bestPeer),
                holds ? "yes" : "NO")
        }
        if chartFile != nil { try await chart.add(trace) }
    }
    let mean = sum / Double(table.count)
    printLine("mean", "", String(format: "%.2f", mean), "≥ \(meanTarget)", mean >= meanTarget ? "yes" : "NO")
    if let chartFile { try Data(chart.svg.utf8).write(to: URL(filePath: chartFile)) }
    let stacksHold = try await runStackHitRatios(of: table, in: folder, includingAll: includesAllStacks)
    return allHold && mean >= meanTarget && stacksHold
}

private func readPeers(from file: URL) throws -> [PeerRow] {
    guard FileManager.default.fileExists(atPath: file.path) else { throw BenchmarkError("\(file.path) is missing.") }
    let lines = try String(contentsOf: file, encoding: .utf8).split(whereSeparator: \.isNewline).dropFirst()
    try require(!lines.isEmpty, "\(file.path) has rows")
    return try lines.map { line in
        let cells = line.split(separator: "\t")
        guard cells.count > 3, let capacity = Int(cells[1]),
            let bestPeer = cells.dropFirst(2).dropLast().compactMap({ Double($0) }).max()
        else { throw BenchmarkError("\(file.path) has a row that cannot be read: \(line)") }
        return (String(cells[0]), capacity, bestPeer)
    }
}
