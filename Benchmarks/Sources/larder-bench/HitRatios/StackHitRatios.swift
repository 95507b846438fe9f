import Foundation
import Larder
import LarderSQLite

/// The traces that the target is about. The others are long, and so are replayed through files only on request.
private let targetTraces: Set<String> = ["web07", "gli", "multi2"]
/// The least that the mean of their rows may be, in percent. It is what S3-FIFO reaches by itself.
private let meanTarget = 46.4

/// A tier with a size limit, to stand behind a memory.
enum LowerTier: String, CaseIterable {
    case disk, sqlite

    fileprivate func open(in folder: URL, sizeLimit: Int) throws -> Storage<String, Data> {
        switch self {
        case .disk: DiskStorage(directory: folder, sizeLimit: sizeLimit).asStorage()
        case .sqlite: try SQLiteStorage(url: folder.appending(path: "cache.sqlite"), sizeLimit: sizeLimit).asStorage()
        }
    }

    /// What the entry counts for under the tier's limit.
    fileprivate func size(ofEntryForKey key: String) async throws -> Int {
        switch self {
        case .disk:
            let disk = DiskStorage(directory: try Scratch.makeFolder())
            try await disk.set(Data(), forKey: key)
            return try await disk.size()
        case .sqlite:
            let database = try SQLiteStorage.inMemory()
            try await database.set(Data(), forKey: key)
            return try await database.size()
        }
    }
}

/// Replays rows through a memory, a tier ten times its size, and an origin. Returns whether the target holds.
func runStackHitRatios(of table: [PeerRow], in folder: URL, includingAll: Bool) async throws -> Bool {
    func printLine(_ cells: [String]) { printCells(cells, widths: [11, 11, 11, 11, 0]) }
    func formatted(_ ratios: [Double]) -> [String] { ratios.map { String(format: "%.2f", $0) } }

    print(
        "\nA memory of a tenth of the capacity, over a tier of the whole: requests that do not reach the origin, in %")
    printLine(["trace", "capacity"] + LowerTier.allCases.map(\.rawValue))
    var counted: [[Double]] = []
    for row in table where includingAll || targetTraces.contains(row.trace) {
        let trace = try Trace(row.trace, in: folder)
        var ratios: [Double] = []
        for tier in LowerTier.allCases {
            ratios.append(try await hitRatio(of: trace, over: tier, capacity: row.capacity))
        }
        printLine([row.trace, "\(row.capacity)"] + formatted(ratios))
        if targetTraces.contains(row.trace) { counted.append(ratios) }
    }
    guard !counted.isEmpty else { return true }
    let means = LowerTier.allCases.indices.map { tier in counted.reduce(0) { $0 + $1[tier] } / Double(counted.count) }
    let holds = means.allSatisfy { $0 >= meanTarget }
    let verdict = "≥ \(meanTarget) for \(targetTraces.sorted().joined(separator: ", ")): \(holds ? "yes" : "NO")"
    printLine(["mean", ""] + formatted(means) + [verdict])
    return holds
}

private func hitRatio(of trace: Trace, over tier: LowerTier, capacity: Int) async throws -> Double {
    // Each value makes up for its key's length, so that every entry has one size and the tier holds just `capacity`.
    let longest = trace.keys.lazy.map(\.utf8.count).max() ?? 0
    let entrySize = try await tier.size(ofEntryForKey: String(repeating: "k", count: longest))
    let origin = ReadOnlyStorage<String, Data> { Data(count: longest - $0.utf8.count) }
    let stack = MemoryStorage<String, Data>(countLimit: capacity / 10)
        .combined(with: try tier.open(in: Scratch.makeFolder(), sizeLimit: capacity * entrySize))
        .backed(by: origin)
    for key in trace.keys { _ = try await stack.retrieve(forKey: key) }
    let loads = origin.statistics[0].hits
    try require(loads >= Set(trace.keys).count, "every key is loaded at least once")
    return 100 - 100 * Double(loads) / Double(trace.keys.count)
}
