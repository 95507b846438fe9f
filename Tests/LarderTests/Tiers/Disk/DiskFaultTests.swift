import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct DiskFaultTests {
    @Test(
        "An overwrite that runs out of space keeps the old value, and leaves no file or event", arguments: diskLayouts)
    func outOfSpace(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        try await folder.open().set(Data("old".utf8), forKey: "key")
        let lines = try await folder.inAnotherProcess("overfill").split(separator: "\n")
        #expect(lines.first?.hasPrefix("outOfSpace disk(store): writing \"key\"") == true)
        #expect(lines.last == "first change: small")
        #expect(try folder.names().count == 2)
        #expect(try await folder.open().diskText("key") == "old")
    }

    @Test("Reads that overlap 5 MB overwrites get one whole value", arguments: diskLayouts)
    func overlappingReads(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let disk = folder.open()
        let values = [Data(repeating: 1, count: 5_000_000), Data(repeating: 2, count: 5_000_001)]
        try await disk.set(values[0], forKey: "key")
        let wereWhole = try await concurrently(3) { role in
            var wereWhole = true
            for round in 0..<12 {
                if role == 0 { try await disk.set(values[round % 2], forKey: "key") }
                if try await !values.contains(disk.retrieve(forKey: "key")) { wereWhole = false }
                await Task.yield()
            }
            return wereWhole
        }
        #expect(wereWhole == [true, true, true])
    }

    @Test("A file that is cut, lengthened or has a flipped bit is corrupt, wherever that is", arguments: [20, 10_000])
    func damage(size: Int) async throws {
        let folder = try DiskFolder()
        let disk = folder.open()
        try await disk.set(Data(repeating: 7, count: size), forKey: "key", expiresIn: .seconds(3_600), tags: ["tag"])
        let file = try folder.onlyFile()
        let whole = try Data(contentsOf: file)
        var variants = [whole + [0]]
        for offset in whole.indices where offset < 90 || offset % 1_024 == 0 || offset == whole.count - 1 {
            var flipped = whole
            flipped[offset] ^= 1 << (offset % 8)
            variants += [flipped, whole.prefix(offset)]
        }
        var codes: Set<StorageError.Code?> = []
        for variant in variants {
            try variant.write(to: file)
            codes.insert(try await storageError { try await disk.retrieve(forKey: "key") }?.code)
        }
        #expect(codes == [.corrupt])
        try await disk.set(Data("mended".utf8), forKey: "key")
        #expect(try await disk.diskText("key") == "mended")
    }

    @Test("Asking for a key does not read a large value, so only a read notices damage within it")
    func presence() async throws {
        let folder = try DiskFolder()
        let disk = folder.open(watching: true)
        let stack = disk.namespaced("app").expiring(after: .seconds(3_600)).onBackgroundFailure { _ in }
        try await stack.set(Data(count: 100_000), forKey: "key")
        let file = try folder.onlyFile()
        let whole = try Data(contentsOf: file)
        try (whole.dropLast() + [1]).write(to: file)
        #expect(try await [stack.contains("key"), stack.contains("absent")] == [true, false])
        #expect(disk.statistics.map { [$0.hits, $0.misses] } == [[1, 1]])
        #expect(try await storageError { try await stack.retrieve(forKey: "key") }?.code == .corrupt)
        try whole.dropLast().write(to: file)
        #expect(try await storageError { try await stack.contains("key") }?.code == .corrupt)
    }

    @Test("A file under another key's name is corrupt, and hides no other key")
    func swappedFile() async throws {
        let folder = try DiskFolder()
        let disk = folder.open()
        try await disk.set(contentsOf: ["a": Data([1]), "b": Data([2])])
        let names = try folder.names()
        try Data(contentsOf: folder[names[0]]).write(to: folder[names[1]])
        #expect(try await storageError { try await disk.retrieve(forKey: "b") }?.code == .corrupt)
        #expect(try await disk.diskKeys() == ["a", "b"])
        try await disk.removeAll()
        #expect(try folder.names() == [])
    }

    @Test("A value that cannot be read is not a miss, so an update writes nothing", arguments: diskLayouts)
    func unreadable(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let disk = folder.open()
        try await disk.set(Data("old".utf8), forKey: "key")
        // Permissions would not stop a test that runs as root. A link to itself does.
        let file = try folder.onlyFile()
        try FileManager.default.removeItem(at: file)
        try FileManager.default.createSymbolicLink(at: file, withDestinationURL: file)
        let error = try await storageError { try await disk.defaulting(to: Data()).update(forKey: "key") { $0 += [1] } }
        #expect(error?.code == .unavailable && error?.underlyingError as? POSIXError == POSIXError(.ELOOP))
        #expect(try FileManager.default.destinationOfSymbolicLink(atPath: folder.onlyFile().path) == file.path)
    }

    @Test("Temporary files are never listed, and only those of dead writers are reclaimed", arguments: diskLayouts)
    func temporaryFiles(layout: DiskLayout) async throws {
        let folder = try DiskFolder(layout)
        let writer = try folder.launch(["set", "key", "value"])
        try await writer.waitForSuccess()
        let (dead, old, live) = (".larder-\(writer.id)-1.tmp", ".larder-\(getpid())-2.tmp", ".larder-\(getpid())-3.tmp")
        for name in [dead, old, live] { try Data([1]).write(to: folder[name]) }
        try FileManager.default.setAttributes([.modificationDate: Date() - 7_200], ofItemAtPath: folder[old].path)
        let disk = folder.open()
        #expect(try await disk.diskKeys() == ["key"])
        #expect(try await disk.diskText("key") == "value")
        try await eventually { try folder.names().filter { $0.hasSuffix(".tmp") } == [live] }
        withExtendedLifetime(disk) {}
    }
}
