import CHeap
import Foundation
import Larder
import Synchronization

let missRows: [Row] = [
    Row("stack.miss", "a miss through `backed`, against an actor with a table of tasks", target: .atMost(2)) {
        let stack = MemoryStorage<String, Int>(countLimit: 1_000).backed(by: ReadOnlyStorage { $0.utf8.count })
        return try await $0.timeRatio(of: misses { try await stack.retrieve(forKey: $0) }, to: missesByHand())
    },
    Row("stack.miss.loader", "the same through `retrieve(forKey:orLoad:)`", target: .atMost(2)) {
        let memory = MemoryStorage<String, Int>(countLimit: 1_000)
        let loads = misses { key in try await memory.retrieve(forKey: key) { key.utf8.count } }
        return try await $0.timeRatio(of: loads, to: missesByHand())
    },
    Row("stack.miss.own-types", "the same with a struct for key and for value, and expiry", target: .atMost(2)) {
        let origin = ReadOnlyStorage<Shelf, Stock> { Stock(shelf: $0, count: $0.name.utf8.count) }
        let stack = MemoryStorage(countLimit: 1_000).backed(by: origin).expiring(after: .seconds(3_600))
        let byHand = TaskTable<Shelf, Stock>()
        return try await $0.timeRatio(
            of: misses { try await stack.retrieve(forKey: Shelf(name: $0)).count },
            to: misses { name in
                try await byHand.value(forKey: Shelf(name: name)) { Stock(shelf: $0, count: name.utf8.count) }.count
            })
    },
    Row("stack.miss.allocations", "the allocations of a miss through `backed`", target: .atMost(30)) { _ in
        try await allocationsOfMiss(MemoryStorage(countLimit: 1_000).backed(by: ReadOnlyStorage { $0.utf8.count }))
    },
    Row("stack.miss.allocations.cold", "the same through memory, disk and an origin") { _ in
        let disk = DiskStorage(directory: try Scratch.makeFolder()).mapJSONObject(Int.self)
        return try await allocationsOfMiss(
            MemoryStorage(countLimit: 1_000).combined(with: disk).backed(by: ReadOnlyStorage { $0.utf8.count }))
    },
    Row("stack.update", "an update in memory, against one in a dictionary", target: .atMost(10)) {
        let (keys, memory) = (makeKeys(3_000), MemoryStorage<String, Int>())
        let zeros = Dictionary(uniqueKeysWithValues: keys.map { ($0, 0) })
        let table = Mutex(zeros)
        try await memory.set(contentsOf: zeros)
        let figure = try await $0.timeRatio(
            of: Workload(operations: keys.count * 20) {
                for _ in 0..<20 { for key in keys { try await memory.update(forKey: key) { $0 += 1 } } }
            },
            to: Workload(operations: keys.count * 20) {
                for _ in 0..<20 { for key in keys { table.withLock { $0[key]? += 1 } } }
            })
        try require(try await memory.retrieve(forKeys: keys) == table.withLock { $0 }, "every update counts")
        return figure
    },
]

private struct Shelf: Hashable {
    var aisle = 7
    let name: String
}

private struct Stock {
    let shelf: Shelf
    let count: Int
}

/// What people write to share loads: an actor that keeps each one's task.
private actor TaskTable<Key: Hashable & Sendable, Value: Sendable> {
    private var kept: [Key: Value] = [:]
    private var running: [Key: Task<Value, any Error>] = [:]

    func value(forKey key: Key, loader: @escaping @Sendable (Key) async throws -> Value) async throws -> Value {
        if let value = kept[key] { return value }
        let task = running[key] ?? Task { try await loader(key) }
        running[key] = task
        defer { running[key] = nil }
        let value = try await task.value
        if kept.count == 1_000 { kept.removeAll(keepingCapacity: true) }
        kept[key] = value
        return value
    }
}

private func missesByHand() -> Workload {
    let table = TaskTable<String, Int>()
    return misses { try await table.value(forKey: $0) { $0.utf8.count } }
}

/// Reads keys that were never read before. Each must give its length.
private func misses(_ read: @escaping @Sendable (String) async throws -> Int) -> Workload {
    let stems = makeKeys(10_000)
    let runs = Atomic(0)
    return Workload(operations: stems.count) {
        let suffix = "/\(runs.add(1, ordering: .relaxed).newValue)"
        for stem in stems {
            let key = stem + suffix
            try require(try await read(key) == key.utf8.count, "a miss gives the loaded value")
        }
    }
}

/// The mean, once the tables have their size. Nil where allocations cannot be counted.
private func allocationsOfMiss(_ stack: Storage<String, Int>) async throws -> Figure? {
    let keys = makeKeys(4_000)
    for key in keys.prefix(3_000) { _ = try await stack.retrieve(forKey: key) }
    guard heap_start_counting() else { return nil }
    for key in keys.suffix(1_000) { _ = try await stack.retrieve(forKey: key) }
    return Figure(value: Double(heap_stop_counting()) / 1_000, unit: "", detail: "1000 misses")
}
