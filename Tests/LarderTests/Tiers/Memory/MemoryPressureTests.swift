import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct MemoryPressureTests {
    private let pressure = MemoryPressure()

    @Test("Memory pressure and clearing the front leave everything on disk")
    func diskKeepsEverything() async throws {
        let folder = try TemporaryFolder()
        let front = MemoryStorage<String, Data>(limit: 100, cost: nil, pressure: pressure)
        let disk = DiskStorage(directory: folder.url)
        let stack = front.combined(with: disk)
        let values = Dictionary(uniqueKeysWithValues: (0..<40).map { ("\($0)", Data([$0])) })
        try await stack.set(contentsOf: values)

        pressure.report(.critical)
        #expect(front.count == 0 && front.statistics[0].evictions == 40)
        #expect(try await stack.retrieve(forKeys: Array(values.keys)) == values)
        #expect(front.count == 40)

        try await front.removeAll()
        #expect(front.count == 0)
        #expect(try await disk.retrieve(forKeys: Array(values.keys)) == values)
        withExtendedLifetime(folder) {}
    }

    @Test("A warning evicts half of the entries, and spares those in use")
    func warning() async throws {
        let memory = MemoryStorage<Int, Int>(limit: 1_000, cost: nil, pressure: pressure)
        let used = Array(stride(from: 0, to: 600, by: 6))
        for key in 0..<600 { try await memory.set(key, forKey: key) }
        for key in used + used { _ = try await memory.retrieve(forKey: key) }

        pressure.report(.warning)
        #expect(memory.count == 300)
        #expect(used.allSatisfy { memory.peek(forKey: $0) != nil })
    }

    #if os(Linux)
    @Test("Each write to the service manager's pipe is a warning")
    func pipe() async throws {
        let folder = try TemporaryFolder()
        let memory = MemoryStorage<Int, Int>(limit: 100, cost: nil, pressure: pressure)
        for key in 0..<100 { try await memory.set(key, forKey: key) }
        try #require(mkfifo(folder["pipe"].path, 0o600) == 0)
        try #require(pressure.followServiceManager(environment: ["MEMORY_PRESSURE_WATCH": folder["pipe"].path]))

        let writer = try FileHandle(forWritingTo: folder["pipe"])
        for remaining in [50, 25] {
            try writer.write(contentsOf: Data([1]))
            try await eventually { memory.count == remaining }
        }
    }

    @Test("Nothing is watched, or written to, without a pressure file")
    func noWatch() throws {
        let folder = try TemporaryFolder()
        try Data("mine".utf8).write(to: folder["notes"])
        for path in [nil, "/dev/null", folder["missing"].path, folder["notes"].path, folder.url.path] {
            var environment = ["MEMORY_PRESSURE_WRITE": Data("some 200000 2000000\0".utf8).base64EncodedString()]
            environment["MEMORY_PRESSURE_WATCH"] = path
            #expect(!pressure.followServiceManager(environment: environment))
        }
        #expect(try Data(contentsOf: folder["notes"]) == Data("mine".utf8))
    }
    #endif
}
