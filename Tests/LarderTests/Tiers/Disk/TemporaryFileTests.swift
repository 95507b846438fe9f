import Foundation
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct TemporaryFileTests {
    @Test("A file that has been renamed and is still held cannot discard the next writer's")
    func lateDiscard() throws {
        let temporary = try TemporaryFolder()
        let folder = Folder(path: temporary.url.path)
        let first = try TemporaryFile(in: folder, body: Data([1]), options: DiskOptions())
        try LockedFolder(folder)?.rename(first, to: "first")
        let second = try TemporaryFile(in: folder, body: Data([2]), options: DiskOptions())
        first.discard()

        #expect(try folder.names() == ["first", second.name])
    }
}
