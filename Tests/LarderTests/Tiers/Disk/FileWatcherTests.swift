#if os(Linux)
import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct FileWatcherTests {
    @Test("A folder that comes and goes before the watcher looks is reported", arguments: ["cache", "app/cache"])
    func fleetingFolder(path: String) async throws {
        let (parent, events) = (try TemporaryFolder(), Recorder<String>())
        let watcher = FileWatcher(path: parent[path].path) { events.add("\($0)") }
        // The closure holds the watcher's thread, and by throwing leaves the watch where it is.
        #expect(throws: TestFailure.self) {
            try watcher.ignoringCreation {
                try FileManager.default.createDirectory(at: parent[path], withIntermediateDirectories: true)
                try FileManager.default.removeItem(at: parent[String(path.prefix { $0 != "/" })])
                throw TestFailure()
            }
        }
        try await eventually { events.all == ["unknown"] }
        withExtendedLifetime((watcher, parent)) {}
    }
}
#endif
