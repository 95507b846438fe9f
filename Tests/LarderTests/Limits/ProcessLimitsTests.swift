#if os(Linux)
import Foundation
import Larder
import TestTraits
import Testing

/// Without this, `make test-limits` would also pass if its limits did not reach the threads that run the tests.
@Suite(.throttled, .enabled(if: ProcessInfo.processInfo.environment["LARDER_TEST_LIMITS"] != nil))
struct ProcessLimitsTests {
    /// The size of the mapping that holds the calling thread's stack.
    private static func stackSize() throws -> UInt {
        var local = 0
        // Only the pointer's number is kept.
        let address = withUnsafeMutablePointer(to: &local) { UInt(bitPattern: $0) }
        // The file gives its size as zero and comes in short pieces, so it is read until nothing is left.
        let file = try FileHandle(forReadingFrom: URL(filePath: "/proc/self/maps"))
        var text = Data()
        while let piece = try file.read(upToCount: 1 << 16), !piece.isEmpty { text.append(piece) }
        let mappings = String(decoding: text, as: UTF8.self).split(separator: "\n").map {
            $0.prefix { $0 != " " }.split(separator: "-").compactMap { UInt($0, radix: 16) }
        }
        let stack = try #require(mappings.first { ($0[0]..<$0[1]).contains(address) })
        return stack[1] - stack[0]
    }

    @Test("The threads of tasks, of the worker and of the blocking pool have at most 512 KiB of stack")
    func stacks() async throws {
        let sizes = try await [
            Self.stackSize(), Worker.run { try Self.stackSize() }, ThreadPool.blocking.run { try Self.stackSize() },
        ]
        #expect(sizes.allSatisfy { $0 <= 512 << 10 }, "\(sizes)")
    }

    @Test("At most 256 files can be open")
    func descriptors() { #expect(getdtablesize() == 256) }
}
#endif
