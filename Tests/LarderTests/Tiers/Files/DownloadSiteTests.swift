import Foundation
import TestSupport
import TestTraits
import Testing

@testable import Larder

/// A second download of a key, while the first has the turn.
@Suite(.throttled)
struct DownloadSiteTests {
    private let folder: FileFolder
    private let first: PartialFile
    private let second: DownloadSite

    init() async throws {
        folder = try FileFolder()
        let store = FileBackend(DiskBackend(directory: folder.url, layout: .files, options: DiskOptions()))
        second = DownloadSite(for: try store.disk.diskKey("a"), in: store)
        (first, _) = try await DownloadSite(for: second.key, in: store).takeTurn { _, _ in }
    }

    /// A link to itself cannot be opened, even by root.
    private func makeUnreadable(_ name: String) throws {
        try FileManager.default.createSymbolicLink(
            atPath: folder.url.appending(path: name).path, withDestinationPath: name)
    }

    /// The first download leaves something behind, and ends, once the second has seen it.
    private func takeTurn(afterFirstLeaves leave: () throws -> Void) async throws -> Entry<StoredFile>? {
        try await first.restart(source: ["tag": "1"], extensions: [])
        return try await second.takeTurn { _, _ in
            #expect(throws: Never.self, performing: leave)
            first.close()
        }.1
    }

    @Test func aDownloadThatCannotBeLookedAtIsNotTakenForAStalledOne() async throws {
        try makeUnreadable(second.owner.partial)
        #expect(try await storageError { _ = try await second.takeTurn { _, _ in } }?.code == .unavailable)
        first.close()
    }

    @Test func anEntryThatCannotBeReadIsNoMiss() async throws {
        let error = try await storageError { _ = try await takeTurn { try makeUnreadable(second.owner.record) } }
        #expect(error?.code == .unavailable)
    }

    @Test func aDamagedEntryIsDownloadedAgain() async throws {
        let record = folder.url.appending(path: second.owner.record)
        #expect(try await takeTurn { try Data("junk".utf8).write(to: record) } == nil)
    }
}
